"""Terminal colours for the text forms. They add nothing that the words do not say."""

from tedd.render.theme import MARKS, WORDS
from tedd.views.prose import Emphasis, Prose

_STYLES: dict[Emphasis, str] = {
    **{kind: style.terminal for kind, style in WORDS.items()},
    **{kind: style.terminal for kind, style in MARKS.items()},
}


def coloured(text: Prose) -> str:
    return "".join(
        part if isinstance(part, str) else f"\x1b[{_STYLES[part.emphasis]}m{part.text}\x1b[0m"
        for part in text
    )

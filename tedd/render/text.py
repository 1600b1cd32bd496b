"""A view's outline as text that is safe on a terminal."""

from collections import defaultdict
from collections.abc import Sequence

from tedd.render.quoting import visible
from tedd.views.diagram import Line, Mark
from tedd.views.prose import Emphasised, Prose

_INDENT = "  "


def to_text(lines: Sequence[Line], marks: Sequence[Mark] = ()) -> Prose:
    """The indented lines, each followed by what its marks say."""
    worded: dict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        if mark.text:
            worded[mark.id].append(mark)
    parts: list[str | Emphasised] = []
    for line in lines:
        indent = _INDENT * line.depth
        text = indent + _indented(line.text, indent)
        if not line.remark:
            parts += "\n", text
        elif line.text:
            parts += "\n", text, Emphasised(f"  # {_indented(line.remark, indent)}", "remark")
        else:
            parts += "\n", Emphasised(f"{indent}# {_indented(line.remark, indent)}", "remark")
        for mark in worded.pop(line.id, ()):
            parts += "\n", indent, Emphasised(f"^ {mark.kind}: {visible(mark.text)}", mark.kind)
    return Prose(parts[1:])


def visible_parts(text: Prose) -> Prose:
    """`text` with `visible` applied to each part."""
    return Prose(
        visible(part) if isinstance(part, str) else part._replace(text=visible(part.text))
        for part in text
    )


def _indented(text: str, indent: str) -> str:
    return visible(text).replace("\n", f"\n{indent}")

"""A view's outline as text that is safe on a terminal."""

from collections import defaultdict
from collections.abc import Sequence

from tedd.render.quoting import visible
from tedd.views.diagram import Line, Mark

_INDENT = "  "


def to_text(lines: Sequence[Line], marks: Sequence[Mark] = ()) -> str:
    """The indented lines, each followed by what its marks say."""
    worded: dict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        if mark.text:
            worded[mark.id].append(mark)
    out = []
    for line in lines:
        indent = _INDENT * line.depth
        out += [indent + part for part in visible(line.text).split("\n")]
        out += [f"{indent}^ {mark.kind}: {visible(mark.text)}" for mark in worded.pop(line.id, ())]
    return "\n".join(out)

"""The four calls of `tvm.contrib.tedd`, so that changing the import is the whole migration."""

from typing import Any

from tedd.api import snapshot
from tedd.base.files import StrPath, write_whole
from tedd.base.gc_pause import gc_paused
from tedd.errors import InputTypeError
from tedd.figure import Figure
from tedd.readers.kinds import is_te_schedule
from tedd.readers.live import read_for_diagrams
from tedd.render.dot import to_dot
from tedd.snapshots.schedule import Schedule
from tedd.views.choice import view_of
from tedd.views.diagram import Options


def viz_schedule_tree(
    sch: Any, show_svg: bool = False, dot_file_path: StrPath = "", output_dot_string: bool = False
) -> str | None:
    """Draw each stage's loops, and the loop that the stage is computed at.

    `show_svg` displays the picture in a notebook; elsewhere it prints the text form and the path
    of an SVG file. `dot_file_path` names a file for the DOT text, which is returned if
    `output_dot_string` is set.

    >>> tedd.viz_schedule_tree(s, dot_file_path="tree.dot")
    """
    return _output(sch, "tree", show_svg, dot_file_path, output_dot_string)


def viz_itervar_relationship_graph(
    sch: Any, show_svg: bool = False, dot_file_path: StrPath = "", output_dot_string: bool = False
) -> str | None:
    """Draw how each stage's loops were made from its axes. Arguments as `viz_schedule_tree`.

    >>> outer, inner = s[C].split(C.op.axis[0], factor=32)
    >>> tedd.viz_itervar_relationship_graph(s, show_svg=True)
    C:
      i (1024) -> i.outer (32), i.inner (32)  # split factor=32
      loops: i.outer (32), i.inner (32)
    <BLANKLINE>
    The picture is in ...figure.svg
    """
    return _output(sch, "itervars", show_svg, dot_file_path, output_dot_string)


def viz_dataflow_graph(
    sch: Any, show_svg: bool = False, dot_file_path: StrPath = "", output_dot_string: bool = False
) -> str | None:
    """Draw which stage writes and reads each tensor. Arguments as `viz_schedule_tree`.

    >>> tedd.viz_dataflow_graph(s, output_dot_string=True).startswith("digraph")
    True
    """
    return _output(sch, "dataflow", show_svg, dot_file_path, output_dot_string)


def dump_json(sch: Any, need_range: bool = True) -> str:
    """The schedule as JSON text.

    `need_range` waits for TVM's bound inference however many stages there are; without it, a TE
    schedule's ranges are left out.

    >>> import json
    >>> json.loads(tedd.dump_json(s))["stages"][0]["name"]
    'A'
    """
    return _schedule(sch, ranges=bool(need_range)).to_json()


def _schedule(sch: Any, ranges: bool | None = None) -> Schedule:
    snap = snapshot(sch, ranges=ranges)
    if not isinstance(snap, Schedule):
        raise InputTypeError("this call takes a schedule; for a model graph, use tedd.draw")
    return snap


@gc_paused()
def _output(sch: Any, view: str, show_svg: bool, path: StrPath, return_dot: bool) -> str | None:
    # What `show` prints can hold findings in full, which need all of the snapshot.
    is_diagram = is_te_schedule(sch) and not show_svg
    snap = read_for_diagrams(sch) if is_diagram else _schedule(sch)
    shown = view_of(snap, view, Options())
    # Programs read these edges, so none is left out to make the layout quicker.
    dot = to_dot(shown.diagram()) if path or return_dot else ""
    if path:
        write_whole(path, dot)
    if show_svg:
        from tedd.render.display import show

        show(Figure(shown))
    return dot if return_dot else None

"""See what Apache TVM did to your program.

>>> import tedd
>>> print(tedd.draw(schedule))  # doctest: +SKIP
"""

__version__ = "0.1.0"

# Names load on first use, so that `import tedd` costs next to nothing; even `typing` stays out.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tedd.api import draw, load, snapshot
    from tedd.classic import (
        dump_json,
        viz_dataflow_graph,
        viz_itervar_relationship_graph,
        viz_schedule_tree,
    )
    from tedd.errors import TeddError

__all__ = [
    "TeddError",
    "draw",
    "dump_json",
    "load",
    "snapshot",
    "viz_dataflow_graph",
    "viz_itervar_relationship_graph",
    "viz_schedule_tree",
]

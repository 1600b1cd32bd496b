"""See what Apache TVM did to your program.

>>> import tedd
>>> print(tedd.draw(sch))
# function main
input A: float32[1024]
input B: float32[1024]
for i in range(1024):
  block C:  # global · float32[1024] · 4 KiB
    v_i = i
    C[v_i] = A[v_i] + B[v_i]
"""

from tedd.version import __version__ as __version__

# Names load on first use, so that `import tedd` costs next to nothing; even `typing` stays out.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tedd.api import accesses, candidates, check, diff, draw, load, snapshot, weights
    from tedd.bisection import bisect
    from tedd.classic import (
        dump_json,
        viz_dataflow_graph,
        viz_itervar_relationship_graph,
        viz_schedule_tree,
    )
    from tedd.errors import TeddError
    from tedd.profiles import profile
    from tedd.trace import Trace

__all__ = [
    "TeddError",
    "Trace",
    "accesses",
    "bisect",
    "candidates",
    "check",
    "diff",
    "draw",
    "dump_json",
    "load",
    "profile",
    "snapshot",
    "viz_dataflow_graph",
    "viz_itervar_relationship_graph",
    "viz_schedule_tree",
    "weights",
]

_HOMES = {
    "tedd.api": ("accesses", "candidates", "check", "diff", "draw", "load", "snapshot", "weights"),
    "tedd.bisection": ("bisect",),
    "tedd.classic": (
        "dump_json",
        "viz_dataflow_graph",
        "viz_itervar_relationship_graph",
        "viz_schedule_tree",
    ),
    "tedd.errors": ("TeddError",),
    "tedd.profiles": ("profile",),
    "tedd.trace": ("Trace",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(__import__(home, fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'tedd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def _get_sg_image_scraper() -> object:
    """What sphinx-gallery calls when its `image_scrapers` names "tedd"."""
    from tedd.sphinx import start_scraping

    return start_scraping()

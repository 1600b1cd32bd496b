"""Usage: python -m benchmarks [PART...]

It needs TVM 0.19, Linux, and a system `dot` for the rivals.
"""

import logging
import sys

from benchmarks import graphs, schedules, startup

PARTS = {
    "schedules": schedules.side_by_side,
    "graphs": graphs.side_by_side,
    "startup": startup.side_by_side,
    "schedule-growth": schedules.growth,
    "graph-growth": graphs.growth,
}

logging.getLogger("autotvm").setLevel(logging.ERROR)
if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"no part called {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
for name in sys.argv[1:] or PARTS:
    print(f"\n{name}")
    PARTS[name]()

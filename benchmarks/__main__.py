"""Usage: python -m benchmarks PART...

It needs Linux. The parts "llama" and "memory" are for today's TVM; the others need TVM 0.19, and a
system `dot` for the rivals.
"""

import importlib
import logging
import sys

PARTS = {
    "schedules": ("schedules", "side_by_side"),
    "graphs": ("graphs", "side_by_side"),
    "startup": ("startup", "side_by_side"),
    "stages": ("schedules", "growth"),
    "renders": ("schedules", "renders"),
    "text": ("graphs", "growth"),
    "layout": ("layout", "tangles"),
    "memory": ("memory", "notes_and_times"),
    "results": ("results", "costs"),
    "script": ("script", "growth"),
    "profile": ("running", "sums"),
    "bisect": ("running", "builds"),
    "steps": ("traces", "growth"),
    "minilm": ("traces", "minilm"),
    "mobilenet": ("traces", "mobilenet"),
    "llama": ("llama", "growth"),
}

logging.getLogger("autotvm").setLevel(logging.ERROR)
if not sys.argv[1:] or not set(sys.argv[1:]) <= set(PARTS):
    sys.exit(f"name the parts to run: {', '.join(PARTS)}")
for part in sys.argv[1:]:
    print(f"\n{part}")
    module, function = PARTS[part]
    getattr(importlib.import_module(f"benchmarks.{module}"), function)()

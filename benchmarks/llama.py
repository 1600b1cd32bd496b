"""How the work on a Relax model grows with its depth. It needs today's TVM to be quick."""

from functools import partial

import tedd
from benchmarks.measure import report_growth
from tests.cases.llama import llama


def growth() -> None:
    mods, shorter = [llama(32), llama(320)], [llama(31), llama(319)]
    steps = {
        "snapshot": lambda n: tedd.snapshot(mods[n]),
        "fold": lambda n: tedd.draw(mods[n], fold=True).dot,
        "SVG": lambda n: tedd.draw(mods[n]).svg,
        "diff": lambda n: tedd.diff(mods[n], shorter[n]).changes,
    }
    for work, step in steps.items():
        sizes = (partial(step, n) for n in (0, 1))
        report_growth(f"Llama, 32 to 320 layers, {work}", *sizes, layout=work == "SVG")

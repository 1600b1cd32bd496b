"""How long tedd takes to start, against a bare Python."""

import subprocess
import sys
from functools import partial

from benchmarks.measure import report, seconds


def side_by_side() -> None:
    commands = (["-c", "pass"], ["-c", "import tedd"], ["-m", "tedd", "--help"])
    run = partial(subprocess.run, check=True, capture_output=True)
    bare, *ours = seconds(*(partial(run, [sys.executable, *c]) for c in commands), rounds=21)
    for work, taken, target in zip(("import tedd", "tedd --help"), ours, (3, 5), strict=True):
        ratio, detail = taken / bare, f"{bare * 1e3:.0f} ms -> {taken * 1e3:.0f} ms"
        report(
            f"{work}, over a bare start", f"{ratio:.1f}x", f"<= {target}", ratio <= target, detail
        )

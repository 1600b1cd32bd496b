"""A trace as a list of its steps."""

from collections.abc import Sequence

from tedd.model.trace import Step


def listing(steps: Sequence[Step], notes: Sequence[str], unchanged: bool) -> list[str]:
    shown = [(n, s) for n, s in enumerate(steps) if unchanged or s.kind != "pass" or s.changed]
    return [*(f"{n} {'  ' * s.depth}{s.name}({s.arguments})" for n, s in shown), *notes]

"""Loops that become one variable, because they are bound to one thread tag around one stage."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tedd.analysis.checks.subject import Subject
from tedd.analysis.nest import is_launched
from tedd.analysis.wording import listed
from tedd.ir.walks import evaluated, variables
from tedd.model.finding import Finding, Setting, Witness
from tedd.model.schedule import Path


def unified(subject: Subject, stage: int) -> list[Path]:
    """Loops of one tag that the stage's indices all depend on, outermost first; or none."""
    code = subject.code.get(stage)
    if code is None:
        return []
    used = variables(*(code.resolved(e) for stmt in code.statements for e in evaluated(stmt)))
    tags = defaultdict(list)
    for path in subject.nest.outward(subject.nest.innermost(stage)):
        loop = subject.schedule.itervar(path)
        if is_launched(loop) and loop.extent != 1 and code.loops.get(path) in used:
            tags[loop.thread].append(path)
    return next((paths[::-1] for paths in tags.values() if len(paths) > 1), [])


def remedy(subject: Subject, loops: list[Path]) -> str:
    names = [subject.schedule.itervar(path).name for path in loops]
    return (
        f"{listed(names)} are bound to {subject.schedule.itervar(loops[0]).thread} together, and "
        "so become one variable. Bind only one of them to it."
    )


def lost_terms(subject: Subject) -> Iterator[Finding]:
    """Every cell is then written and every read is sound, so that no run would show it."""
    for number, stage in subject.running:
        loops = unified(subject, number) if subject.in_kernel(number) else []
        if not loops or not stage.outputs or not any(each.reduces for each in stage.itervars):
            continue
        outer, inner = map(subject.schedule.itervar, loops[-2:])
        if outer.reduces and inner.reduces:
            at = Setting(outer.name, 0), Setting(inner.name, 1)
            message = (
                f"{stage.name} never takes in the term at {outer.name}=0, {inner.name}=1 of its "
                f"reduction. {remedy(subject, loops)}"
            )
            found = subject.finding("error", "lost-terms", [number, *loops], "loses terms", message)
            yield replace(found, witness=Witness(stage.outputs[0].name, (), at))

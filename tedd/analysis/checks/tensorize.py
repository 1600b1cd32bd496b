"""Rules on the fit between a tensorized stage and its intrinsic."""

from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.wording import shape_text
from tedd.model.finding import Finding
from tedd.model.schedule import Operand, Path


def intrinsics(subject: Subject) -> Iterator[Finding]:
    for path, loop in subject.loops():
        stage = subject.stages[path[0]]
        if not loop.intrin:
            continue
        start = f"{stage.name} tensorizes {loop.name} with {loop.intrin}, but "
        if misshapen := [operand for operand in stage.operands if not _shape_fits(operand)]:
            sides = "; ".join(
                f"{o.name} is {shape_text(o.given or ())} where the intrinsic needs "
                + shape_text(o.wanted)
                for o in misshapen
            )
            yield subject.finding(
                "error",
                "tensorize-shape",
                [path],
                f"{loop.intrin} needs {shape_text(misshapen[0].wanted)}, "
                f"and gets {shape_text(misshapen[0].given or ())}",
                f"{start}{sides}. Split so that the loops from {loop.name} inward have the "
                "intrinsic's extents.",
            )
        elif guarded := _guarded_inside(subject, path):
            yield subject.finding(
                "error",
                "tensorize-shape",
                [path, guarded],
                f"{loop.intrin} cannot compute a partial tile",
                f"{start}a tail guard tests {subject.schedule.itervar(guarded).name}, and an "
                "intrinsic cannot compute a partial tile. Pad the tensor to a multiple of the "
                "intrinsic's extents.",
            )
        elif shifted := [operand for operand in stage.operands if not _offset_fits(operand)]:
            sides = "; ".join(
                f"{o.name} starts at offset {o.offset} where the intrinsic needs "
                + (f"a multiple of {o.offset_factor}" if o.offset_factor else "offset 0")
                for o in shifted
            )
            yield subject.finding(
                "error",
                "tensorize-offset",
                [path],
                f"{loop.intrin} does not accept the offset {shifted[0].offset}",
                f"{start}{sides}. Declare the intrinsic's buffers with offset_factor=1, or with "
                "another number that divides the offsets.",
            )


def _guarded_inside(subject: Subject, outermost: Path) -> Path | None:
    """The first of the loops that an intrinsic replaces which a guard tests."""
    loops = subject.nest.loops[outermost[0]]
    replaced = loops[loops.index(outermost) :] if subject.is_certain(outermost) else []
    return next((path for path in replaced if subject.schedule.itervar(path).guarded), None)


def _shape_fits(operand: Operand) -> bool:
    """Extra leading dimensions of 1 are dropped, and a symbolic extent takes any value."""
    if operand.given is None:
        return True
    extra = len(operand.given) - len(operand.wanted)
    wanted = (1,) * extra + operand.wanted
    return extra >= 0 and all(
        a == b or not isinstance(b, int) for a, b in zip(operand.given, wanted, strict=True)
    )


def _offset_fits(operand: Operand) -> bool:
    if not operand.offset_step:
        return True
    return operand.offset_factor != 0 and operand.offset_step % operand.offset_factor == 0

"""A small Schedule built with no TVM, for tests of everything after the readers."""

from tedd.ir import grammar as ir
from tedd.model.schedule import IterVar, Kind, Relation, Stage, Tensor
from tedd.snapshots.schedule import Schedule
from tests.ir.support import buffer, const, var


def schedule(name="C", loop="i"):
    """A -> B -> `name`, whose `loop` (100) is split by 32, with B computed at the outer part."""

    def tensor(called, region=(100,)):
        return (Tensor(called, (100,), "float32", "global", region, region[0] * 4),)

    def itervar(called, index, extent):
        return IterVar(called, index, Kind.DATA_PAR, 0, extent)

    def block(target, axis, op, source, number):
        read = ir.Load(source, (var(axis),), "float32")
        value = ir.Binary(op, read, ir.Float(number, "float32"), "float32")
        domain = ir.Domain(var(axis), ir.Span(const(0), const(100)), 0)
        return ir.Block(target.name, (domain,), (ir.Store(target, (var(axis),), value),))

    a, b, c = (buffer(each, 100) for each in ("A", "B", name))
    return Schedule(
        (
            Stage("A", "input", "placeholder", outputs=tensor("A")),
            Stage(
                "B",
                "at",
                attach=(2, 1),
                compute="B[b] = A[b] + 1.0",
                itervars=(itervar("b", 0, 32),),
                inputs=((0, 0),),
                outputs=tensor("B", (32,)),
            ),
            Stage(
                name,
                "root",
                compute=f"{name}[{loop}] = B[{loop}] * 2.0",
                itervars=(
                    itervar(loop, -1, 100),
                    itervar(f"{loop}.outer", 0, 4),
                    itervar(f"{loop}.inner", 1, 32),
                ),
                relations=(Relation("Split", ((2, 0),), ((2, 1), (2, 2)), factor=32, tail=4),),
                inputs=((1, 0),),
                outputs=tensor(name),
                is_output=True,
            ),
        ),
        program=ir.Function(
            (a, c), (block(b, "b", "Add", a, "1.0"), block(c, loop, "Mul", b, "2.0"))
        ),
    )


def chain(length, nested=False):
    """`length` stages that each read the one before; with `nested`, each inside the next."""
    stages = [Stage("A", "input", "placeholder", outputs=(Tensor("A", (8,), "float32"),))]
    for n in range(1, length + 1):
        inner = nested and n < length
        stages.append(
            Stage(
                f"S{n}",
                "at" if inner else "root",
                attach=(n + 1, 0) if inner else None,
                itervars=(IterVar("i", 0, Kind.DATA_PAR, 0, 1),),
                inputs=((n - 1, 0),),
                outputs=(Tensor(f"S{n}", (8,), "float32"),),
            )
        )
    return Schedule(tuple(stages))

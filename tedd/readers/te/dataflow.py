"""Which stages each stage reads, and which elements."""

from collections.abc import Iterable
from itertools import chain

from tedd.ir import grammar as ir
from tedd.ir.walks import variables
from tedd.model.schedule import Access, Path
from tedd.readers.te.axes import Axes
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref


class Dataflow:
    def __init__(self, lift: TeLifter, stages: list[Ref], ops: list[Op]) -> None:
        self.lift = lift
        self.ops = ops
        self._origins = [lift.nodes.ref(stage, "origin_op") for stage in stages]
        self._first_reads: dict[int, set[int]] = {}
        self.inputs = [self._paths(op.inputs) for op in ops]

    def path(self, tensor: ir.Buffer) -> Path | None:
        """None for a tensor that no stage makes."""
        path = self.lift.paths.get(tensor.data)
        return path if path and path[1] < len(self.ops[path[0]].outputs) else None

    def _paths(self, tensors: Iterable[ir.Buffer]) -> tuple[Path, ...]:
        return tuple(filter(None, dict.fromkeys(map(self.path, tensors))))

    def reads(self, stage: int, axes: Axes) -> tuple[Access, ...]:
        """For each input, the elements that are read, and the stage's axes that choose them."""
        op, lift = self.ops[stage], self.lift
        if op.kind != "compute":
            return ()
        places: dict[Path | None, list[tuple[ir.Expr, ...]]] = {}
        for load in op.loads:
            places.setdefault(self.path(load.buffer), []).append(load.indices)
        fields = lift.nodes.fields
        position = {int(fields[ref]["var"]): n for n, ref in enumerate(axes.refs)}
        found = []
        for each in map(places.__getitem__, self.inputs[stage]):
            used = position.keys() & map(lift.variables.get, variables(*chain(*each)))
            region = ", ".join(dict.fromkeys(map(lift.printer.subscript, each)))
            found.append(Access(region, tuple(sorted([position[v] for v in used]))))
        return tuple(found)

    def inlined_into(self, inlined: set[int]) -> dict[int, tuple[int, ...]]:
        """The former readers of stages that `normalize` has already inlined.

        A stage's first op tells what it once read, unless a cache has since taken that over.
        """
        found: dict[int, tuple[int, ...]] = {}
        for reader, origin in enumerate(self._origins if inlined else ()):
            if reader not in inlined and origin != self.ops[reader].node:
                once = self._first_read(reader)
                taken = self._read_by_caches(reader, once) if once & inlined else once
                for stage in sorted(once & inlined - taken):
                    found[stage] = (*found.get(stage, ()), reader)
        return found

    def _first_read(self, stage: int) -> set[int]:
        if stage not in self._first_reads:
            self._first_reads[stage] = self.lift.stages_read(self._origins[stage])
        return self._first_reads[stage]

    def _read_by_caches(self, reader: int, once: set[int]) -> set[int]:
        """What the stages that were put in front of `reader`, such as A.shared, first read."""
        found: set[int] = set()
        todo = [path[0] for path in self.inputs[reader] if path[0] not in once]
        bases = tuple(f"{self.ops[n].name.removesuffix('.repl')}." for n in (reader, *once))
        while todo:
            if self.ops[stage := todo.pop()].name.startswith(bases):
                read = self._first_read(stage)
                todo += read - found - once
                found |= read
        return found

"""Which stage makes each tensor. Ops are told apart by object, since their names can repeat."""

from tedd.model.schedule import Access, Path
from tedd.readers.te.axes import Axes
from tedd.readers.te.nodes import Ref
from tedd.readers.te.ops import Op, identity
from tedd.readers.te.printer import Printer


class Dataflow:
    def __init__(self, printer: Printer, stages: list[Ref], ops: list[Op]) -> None:
        self.printer = printer
        self.ops = ops
        nodes = printer.nodes
        self._origins = [nodes.ref(stage, "origin_op") for stage in stages]
        # Primitives replace a stage's op, while its readers may still hold an earlier one.
        self._stage_of = {identity(nodes, op.node): n for n, op in enumerate(ops)}
        self._stage_of.update({origin: n for n, origin in enumerate(self._origins)})
        self._stage_of.update({op.node: n for n, op in enumerate(ops)})
        self.inputs = [self._paths(op.inputs) for op in ops]

    def path(self, tensor: Ref) -> Path | None:
        """None for a tensor that no stage makes."""
        nodes = self.printer.nodes
        op, index = nodes.ref(tensor, "op"), nodes.ref(tensor, "value_index")
        stage = self._stage_of.get(op)
        if stage is None:
            stage = self._stage_of.get(identity(nodes, op))
        return None if stage is None or index >= len(self.ops[stage].outputs) else (stage, index)

    def _paths(self, tensors: list[Ref]) -> tuple[Path, ...]:
        return tuple(filter(None, dict.fromkeys(map(self.path, tensors))))

    def reads(self, stage: int, axes: Axes) -> tuple[Access, ...]:
        """For each input, the stage's axes that choose which element is read."""
        nodes = self.printer.nodes
        if self.ops[stage].kind != "compute":
            return ()
        indices: dict[Path | None, list[Ref]] = {path: [] for path in self.inputs[stage]}
        for load in self.ops[stage].loads:
            path = self.path(nodes.ref(load, "producer"))
            indices.setdefault(path, []).extend(nodes.refs(load, "indices"))
        position = {nodes.ref(ref, "var"): n for n, ref in enumerate(axes.refs)}
        used = (self.printer.variables(indices[path]) for path in self.inputs[stage])
        return tuple(
            Access(axes=tuple(sorted(position[v] for v in found if v in position)))
            for found in used
        )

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
        nodes, origin = self.printer.nodes, self._origins[stage]
        loads = self.printer.loads(nodes.refs(origin, "body"))
        tensors = nodes.refs(origin, "inputs") + [nodes.ref(load, "producer") for load in loads]
        return {path[0] for path in self._paths(tensors)}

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

"""Which stage makes each tensor. Ops are told apart by object, since their names can repeat."""

from tedd.model.schedule import Access, Path
from tedd.readers.te.axes import Axes
from tedd.readers.te.nodes import Ref
from tedd.readers.te.ops import Op, identity, read_op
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

        A stage's first op tells what it once read. It has absorbed such a stage, rather than
        been pointed at a cache of it, if it now reads all that the stage does.
        """
        sources: dict[int, set[Path]] = {}
        for stage in sorted(inlined):
            expanded = (sources.get(path[0], {path}) for path in self.inputs[stage])
            sources[stage] = set().union(*expanded)
        found: dict[int, tuple[int, ...]] = {}
        for reader, origin in enumerate(self._origins if inlined else ()):
            if reader in inlined or origin == self.ops[reader].node:
                continue
            for stage, _ in self._paths(read_op(self.printer, origin).inputs):
                if stage in inlined and sources[stage].issubset(self.inputs[reader]):
                    found[stage] = (*found.get(stage, ()), reader)
        return found

"""The serialised expressions of a TE schedule, in the IR, with its tensors as buffers."""

from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, length_of
from tedd.ir.printer import Printer
from tedd.model.schedule import Path, Size
from tedd.readers.te.nodes import Nodes
from tedd.readers.tir.expressions import Lifter
from tedd.readers.tir.table import Ref

_OUTPUT_LISTS = ("body", "outputs", "output_placeholders", "update")


class TeLifter(Lifter):
    """Ops are told apart by object, since their names can repeat."""

    def __init__(self, nodes: Nodes, stages: list[Ref]) -> None:
        super().__init__(nodes)
        self.nodes = nodes
        self.printer = Printer()
        self.paths: dict[ir.Var, Path] = {}
        """For the pointer of each tensor that a stage makes, which of its outputs it is."""
        self._pointers: dict[tuple[int, Ref, int], ir.Var] = {}
        ops = [nodes.ref(stage, "op") for stage in stages]
        # Primitives replace a stage's op, while its readers may still hold an earlier one.
        self._stage_of = {self._identity(op): n for n, op in enumerate(ops)}
        self._stage_of |= {nodes.ref(stage, "origin_op"): n for n, stage in enumerate(stages)}
        self._stage_of |= {op: n for n, op in enumerate(ops)}

    def length(self, node: Ref) -> Length | None:
        if self.nodes.types[node] == "IntImm":
            return self.nodes.number(node, "value")
        return length_of(self.expr(node)) if node else None

    def size(self, length: Length | None) -> Size:
        return self.printer.text(length) if isinstance(length, ir.Expr) else length

    def text(self, node: Ref) -> str:
        return self.printer.text(self.expr(node))

    def tensor(self, node: Ref) -> ir.Buffer:
        nodes = self.nodes
        op, index = nodes.ref(node, "op"), nodes.number(node, "value_index")
        return self.output(op, index, nodes.dtype(node), self.fields(node, "shape"))

    def output(self, op: Ref, index: int, dtype: str, shape: tuple[ir.Expr, ...]) -> ir.Buffer:
        nodes = self.nodes
        name = nodes.fields[op].get("name", "?")
        if index > 0 or any(len(nodes.refs(op, field)) > 1 for field in _OUTPUT_LISTS):
            name = f"{name}.v{index}"
        stage = self.stage_of(op)
        key = (-1, op, index) if stage is None else (stage, 0, index)
        if key not in self._pointers:
            self._pointers[key] = self.new_var(name, "handle")
            if stage is not None:
                self.paths[self._pointers[key]] = stage, index
        return ir.Buffer(name, self._pointers[key], dtype, shape)

    def stage_of(self, op: Ref) -> int | None:
        stage = self._stage_of.get(op)
        return self._stage_of.get(self._identity(op)) if stage is None else stage

    def _identity(self, op: Ref) -> Ref:
        """A node that an op shares with each copy that TVM makes to rewrite its inputs."""
        ref = self.nodes.ref
        return ref(op, "axis") or ref(op, "scan_axis") or ref(op, "output_placeholders") or op

    def unfamiliar(self, node: Ref, operands: tuple[ir.Expr, ...]) -> ir.Expr:
        """An op, as the subject of an attribute, stands for its first output."""
        if self.nodes.types[node].endswith("Op") and "name" in self.nodes.fields[node]:
            return self.output(node, 0, "", ()).data
        return super().unfamiliar(node, operands)

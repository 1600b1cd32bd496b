"""The serialised expressions of a TE schedule, in the IR, with its tensors as buffers."""

import functools
from collections.abc import Iterable
from itertools import count, repeat, starmap
from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.lengths import Length
from tedd.ir.printer import Printer
from tedd.model.schedule import Path, Size
from tedd.readers.te.nodes import Nodes
from tedd.readers.tir.expressions import Lifter
from tedd.readers.tir.table import Ref

_OUTPUT_LISTS = {"body", "outputs", "output_placeholders", "update"}
_LEAVES = {"Var", "IntImm", "FloatImm"}


class TeLifter(Lifter):
    """Ops are told apart by object, since their names can repeat."""

    def __init__(self, nodes: Nodes, stages: list[Ref]) -> None:
        super().__init__(nodes)
        self.nodes = nodes
        # A fifth of the table, with few values among them, so they are lifted in one go.
        self._exprs.update(
            zip(nodes.integers, starmap(_integer, nodes.integers.values()), strict=True)
        )
        self.printer = Printer()
        self.paths: dict[ir.Var, Path] = {}
        """For the pointer of each tensor that a stage makes, which of its outputs it is."""
        self._pointers: dict[Path, ir.Var] = {}
        self._outputs: dict[tuple[Ref, int], tuple[str, ir.Var]] = {}
        ops = [nodes.ref(stage, "op") for stage in stages]
        # Primitives replace a stage's op, while its readers may still hold an earlier one.
        self._stage_of = dict(zip(map(self._identity, ops), count()))
        self._stage_of |= {nodes.ref(stage, "origin_op"): n for n, stage in enumerate(stages)}
        self._stage_of.update(zip(ops, count()))

    def length(self, node: Ref) -> Length | None:
        expr = self._exprs.get(node) or self.expr(node)
        return expr.value if type(expr) is ir.Int else expr if node else None

    def ends(self, ranges: list[Ref]) -> tuple[list[Length | None], list[Length | None]]:
        """The min and the extent of each Range."""
        known, fields = self._exprs, list(map(self.nodes.fields.__getitem__, ranges))
        found: list[Length | None] = []
        for end in ("min", "extent"):
            for node in map(int, map(dict.get, fields, repeat(end), repeat(0))):
                expr = known.get(node)
                found.append(expr.value if type(expr) is ir.Int else self.length(node))
        return found[: len(ranges)], found[len(ranges) :]

    def domain(self, itervar: Ref, value: ir.Expr | None = None) -> ir.Domain:
        """Straight from the fields, since every axis of every op has one."""
        fields, known = self.nodes.fields, self._exprs
        axis = fields[itervar]
        ends = fields[int(axis["dom"])]
        first, rounds = int(ends.get("min", 0)), int(ends.get("extent", 0))
        var: Any = self.expr(int(axis["var"]))
        kind: Any = int(axis["iter_type"])
        start, extent = known.get(first) or self.expr(first), known.get(rounds) or self.expr(rounds)
        is_plain = type(start) is ir.Int and type(extent) is ir.Int and value is None
        return (_plain_domain if is_plain else _domain)(var, start, extent, kind, value)

    def size(self, length: Length | None) -> Size:
        return self.printer.text(length) if isinstance(length, ir.Expr) else length

    def sizes(self, lengths: Iterable[Length]) -> tuple[Size, ...]:
        found: list[Size] = []
        for each in lengths:
            if type(each) is ir.Int:
                found.append(each.value)
            else:
                found.append(each if isinstance(each, int) else self.printer.text(each))
        return tuple(found)

    def text(self, node: Ref) -> str:
        return self.printer.text(self.expr(node))

    def tensor(self, node: Ref) -> ir.Buffer:
        nodes = self.nodes
        op, index = nodes.ref(node, "op"), nodes.number(node, "value_index")
        return self.output(op, index, nodes.dtype(node), self.fields(node, "shape"))

    def output(self, op: Ref, index: int, dtype: str, shape: tuple[ir.Expr, ...]) -> ir.Buffer:
        if (op, index) not in self._outputs:
            self._outputs[op, index] = self._name_and_pointer(op, index)
        name, pointer = self._outputs[op, index]
        return ir.Buffer(name, pointer, dtype, shape)

    def _name_and_pointer(self, op: Ref, index: int) -> tuple[str, ir.Var]:
        fields = self.nodes.fields[op]
        name, lists = fields.get("name", "?"), _OUTPUT_LISTS.intersection(fields)
        if index > 0 or (lists and max([len(self.nodes.refs(op, f)) for f in lists]) > 1):
            name = f"{name}.v{index}"
        stage = self._stage(op)
        if stage is None:
            return name, self.new_var(name, "handle")
        if (stage, index) not in self._pointers:
            self._pointers[stage, index] = pointer = self.new_var(name, "handle")
            self.paths[pointer] = stage, index
        return name, self._pointers[stage, index]

    def stages_read(self, op: Ref) -> set[int]:
        """The stages whose tensors an op reads. Its body is searched, which spares lifting it."""
        nodes = self.nodes
        tensors = [*nodes.refs(op, "inputs")]
        pending, seen = [*nodes.refs(op, "body")], set()
        while pending:
            node = pending.pop()
            if node not in seen and nodes.types[node] not in _LEAVES:
                seen.add(node)
                pending += self._evaluated(node)
                if "producer" in nodes.fields[node]:
                    tensors.append(nodes.ref(node, "producer"))
        stages = (self._stage(nodes.ref(tensor, "op")) for tensor in tensors)
        return {stage for stage in stages if stage is not None}

    def _evaluated(self, node: Ref) -> list[Ref]:
        nodes = self.nodes
        if nodes.types[node] != "Reduce":
            return self._operands(node)
        spans = [nodes.ref(axis, "dom") for axis in nodes.refs(node, "axis")]
        ends = [nodes.ref(span, end) for span in spans for end in ("min", "extent")]
        values = nodes.refs(node, "source") + nodes.refs(node, "init")
        return [*ends, *values, nodes.ref(node, "condition")]

    def _stage(self, op: Ref) -> int | None:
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


def _domain(
    var: ir.Var, start: ir.Expr, extent: ir.Expr, kind: Any, value: ir.Expr | None
) -> ir.Domain:
    return ir.Domain(var, ir.Span(start, extent), kind, value)


_plain_domain = functools.lru_cache(maxsize=1024)(_domain)
"""Such as ax0 from 0 to 32, which every cache of a tensor has again."""


@functools.lru_cache(maxsize=1024)
def _integer(digits: str, dtype: str) -> ir.Expr:
    return ir.Int(int(digits), dtype)

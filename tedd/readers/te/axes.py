"""One stage's itervars: their order, their ranges, and the relations between them."""

from typing import NamedTuple

from tedd.model.schedule import NAMED_ENDS, Kind, Relation, Size
from tedd.readers import notation
from tedd.readers.te.linear import linear
from tedd.readers.te.nodes import Ref
from tedd.readers.te.ops import Op
from tedd.readers.te.printer import Printer

_THREAD = str(Kind.THREAD_INDEX.value)


class Step(NamedTuple):
    """A relation, with its ends as positions among the stage's itervars."""

    kind: str
    node: Ref
    sources: list[int]
    targets: list[int]


class Axes:
    def __init__(self, printer: Printer, stage: Ref, op: Op, bounds: dict[Ref, Ref] | None) -> None:
        """`bounds` holds the inferred ranges, or is None if no range is wanted at all."""
        self.printer = printer
        nodes = printer.nodes
        self.refs = nodes.refs(stage, "all_iter_vars")
        self.position = {ref: n for n, ref in enumerate(self.refs)}
        """Also for the copies that `normalize` rebases loops to."""
        self.steps = self._steps(stage, op)
        self.loops = [self._placed(ref) for ref in nodes.refs(stage, "leaf_iter_vars")]
        attributes = nodes.mapping(nodes.ref(stage, "iter_var_attrs"))
        self.attributes = {n: attributes[r] for r, n in self.position.items() if r in attributes}
        fields = nodes.fields
        self.threads = {n: r for n, r in enumerate(self.refs) if fields[r]["iter_type"] == _THREAD}
        """The thread axis that each bound itervar runs on."""
        for n, attribute in self.attributes.items():
            if thread := nodes.ref(attribute, "bind_thread"):
                self.threads[n] = thread
        self.ranges = [0] * len(self.refs)
        if bounds is not None:
            self.ranges = [bounds.get(ref) or nodes.ref(ref, "dom") for ref in self.refs]
        self.mins = [printer.size(int(fields[span].get("min", 0))) for span in self.ranges]
        self.extents = [printer.size(int(fields[span].get("extent", 0))) for span in self.ranges]
        self.inferred = bounds is not None and all(ref in bounds for ref in self.refs)
        if bounds is not None and not self.inferred:
            self._pass_down()

    def _placed(self, ref: Ref) -> int:
        """A fork's relation can make loops that it does not list; they are added."""
        if ref not in self.position:
            self.position[ref] = len(self.refs)
            self.refs = [*self.refs, ref]
        return self.position[ref]

    def _steps(self, stage: Ref, op: Op) -> list[Step]:
        nodes = self.printer.nodes
        maps = iter(nodes.refs(stage, "layout_transforms"))
        steps = []
        made = len(op.axes) + len(nodes.refs(op.node, "reduce_axis"))
        for node in nodes.refs(stage, "relations"):
            kind = nodes.types[node]
            if kind == "Rebase":
                self.position[nodes.ref(node, "rebased")] = self._placed(nodes.ref(node, "parent"))
                continue
            if kind in NAMED_ENDS:
                sources, targets = (
                    [self._placed(nodes.ref(node, end)) for end in ends]
                    for ends in NAMED_ENDS[kind]
                )
            elif kind == "Transform":
                # It has no readable fields. It maps the op's axes to the next new itervars.
                node = next(maps, 0)
                count = len(nodes.refs(node, "final_indices"))
                sources = [self._placed(axis) for axis in op.axes]
                targets = list(range(made, min(made + count, len(self.refs))))
            else:
                sources, targets = [], []
            made = max([made, *(n + 1 for n in targets)])
            steps.append(Step(kind, node, sources, targets))
        return steps

    def _pass_down(self) -> None:
        """Give the itervars that TVM did not bound the extents that follow from their axes."""
        on_thread = set(self.threads)
        for step in reversed(self.steps):
            if on_thread.intersection(step.targets):
                on_thread.update(step.sources)
        for step in self.steps:
            given = [self.extents[n] for n in step.sources]
            extents: list[Size] = []
            if step.kind == "Split":
                factor, nparts = self._divisors(step)
                asked, clamp = (nparts, 0) if factor is None else (factor, 1)
                extents = [_ceildiv(given[0], asked)] * 2
                # A part that is bound to a thread keeps the size asked for, even if too large.
                kept = step.targets[clamp] in on_thread or not given[0]
                extents[clamp] = asked if kept else _smaller(given[0], asked)
            elif step.kind in ("Fuse", "Singleton"):
                extents = [_product(*given) if given else 1]
            for target, extent in zip(step.targets, extents, strict=False):
                if self.extents[target] is None and extent is not None:
                    self.mins[target], self.extents[target] = 0, extent

    def _divisors(self, split: Step) -> tuple[Size, Size]:
        nodes = self.printer.nodes
        factor, nparts = nodes.ref(split.node, "factor"), nodes.ref(split.node, "nparts")
        return self.printer.size(factor), self.printer.size(nparts)

    def relation(self, step: Step, stage: int) -> Relation:
        sources = tuple([(stage, n) for n in step.sources])
        targets = tuple([(stage, n) for n in step.targets])
        if step.kind == "Split":
            factor, nparts = self._divisors(step)
            unguarded = bool(self.printer.nodes.ref(step.node, "disable_predication"))
            return Relation("Split", sources, targets, factor, nparts, self.tail(step), unguarded)
        if step.kind == "Fuse":
            return Relation("Fuse", sources, targets)
        if step.kind == "Singleton":
            return Relation("Singleton", sources, targets)
        if step.kind == "Transform":
            return Relation("Transform", sources, targets, text=map_text(self.printer, step.node))
        return Relation("Other", sources, targets, text=f"{step.kind} (unknown to tedd)")

    def tail(self, split: Step) -> Size:
        whole, outer, inner = (self.extents[n] for n in split.sources + split.targets)
        if whole is None or outer is None or inner is None:
            return None
        if isinstance(whole, int) and isinstance(outer, int) and isinstance(inner, int):
            if inner <= 0 or outer <= 0:
                return None
            return 0 if outer * inner == whole else whole % inner or inner
        nodes = self.printer.nodes
        factor, nparts = self._divisors(split)
        divisor = nparts if factor is None else factor
        step = linear(nodes, nodes.ref(self.ranges[split.sources[0]], "extent")).step
        if inner == whole or (isinstance(divisor, int) and divisor > 0 and step % divisor == 0):
            return 0
        return _operation("FloorMod", whole, inner)


def map_text(printer: Printer, index_map: Ref) -> str:
    before, after = (
        ", ".join(map(printer.text, printer.nodes.refs(index_map, field)))
        for field in ("initial_indices", "final_indices")
    )
    return f"({before}) → ({after})"


def _operation(name: str, a: int | str, b: int | str) -> str:
    return notation.binary(name, size_term(a), size_term(b), "int32")[0]


def size_term(size: int | str) -> notation.Term:
    """A size as an operand. Only its text is left, so any operator gets parentheses."""
    return str(size), 0 if " " in str(size) else notation.ATOM


def _ceildiv(whole: Size, part: Size) -> Size:
    if whole is None or part is None or (isinstance(part, int) and part <= 0):
        return None
    if isinstance(part, str):
        return f"ceildiv({whole}, {part})"
    if isinstance(whole, int):
        return -(-whole // part)
    return _operation("FloorDiv", f"{whole} + {part - 1}", part)


def _smaller(whole: Size, part: Size) -> Size:
    return min(whole, part) if isinstance(whole, int) and isinstance(part, int) else part


def _product(a: Size, b: Size) -> Size:
    if a is None or b is None:
        return None
    return a * b if isinstance(a, int) and isinstance(b, int) else _operation("Mul", a, b)

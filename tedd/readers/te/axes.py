"""One stage's itervars: their order, their ranges, and the relations between them."""

from dataclasses import dataclass
from itertools import count, repeat

from tedd.base.frozen import maker
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, combined
from tedd.ir.sums import amount, common_divisor
from tedd.model.schedule import NAMED_ENDS, Kind, Relation
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref

_THREAD = str(Kind.THREAD_INDEX.value)
_new_relation = maker(Relation)


@dataclass(slots=True)
class Derivation:
    """A relation, with its ends as positions among the stage's itervars."""

    kind: str
    node: Ref
    sources: list[int]
    targets: list[int]


class Axes:
    def __init__(self, lift: TeLifter, stage: Ref, op: Op, bounds: dict[Ref, Ref] | None) -> None:
        """`bounds` holds the inferred ranges, or is None if no range is wanted at all."""
        self.lift = lift
        nodes = lift.nodes
        self.refs = nodes.refs(stage, "all_iter_vars")
        self.position = dict(zip(self.refs, count()))
        """Also for the copies that `normalize` rebases loops to."""
        self.steps: list[Derivation] = []
        self.loops: list[int] = []
        self.attributes: dict[int, Ref] = {}
        self.threads: dict[int, Ref] = {}
        """The thread axis that each bound itervar runs on."""
        self.mins: list[Length | None] = []
        self.extents: list[Length | None] = []
        self.inferred = bounds is not None
        self.tails: dict[Ref, Length | None] = {}
        """The iterations in the last round of each split."""
        if self.refs:
            self.steps = self._steps(stage, op)
            self.loops = [*map(self._placed, nodes.refs(stage, "leaf_iter_vars"))]
            self._read_attributes(stage)
            self._read_ranges(bounds)

    def _read_attributes(self, stage: Ref) -> None:
        nodes, fields = self.lift.nodes, self.lift.nodes.fields
        self.threads = {n: r for n, r in enumerate(self.refs) if fields[r]["iter_type"] == _THREAD}
        if held := nodes.mapping(nodes.ref(stage, "iter_var_attrs")):
            self.attributes = {n: held[r] for r, n in self.position.items() if r in held}
        for n, attribute in self.attributes.items():
            if thread := nodes.ref(attribute, "bind_thread"):
                self.threads[n] = thread

    def _read_ranges(self, bounds: dict[Ref, Ref] | None) -> None:
        lift = self.lift
        ranges = [0] * len(self.refs)
        if bounds is not None:
            ranges = [bounds.get(ref) or lift.nodes.ref(ref, "dom") for ref in self.refs]
        self.mins, self.extents = lift.ends(ranges)
        self.inferred = bounds is not None and all(map(bounds.__contains__, self.refs))
        if bounds is not None and not self.inferred:
            self._pass_down()
        self.tails = {step.node: self._tail(step) for step in self.steps if step.kind == "Split"}

    def _placed(self, ref: Ref) -> int:
        """A fork's relation can make loops that it does not list; they are added."""
        if ref not in self.position:
            self.position[ref] = len(self.refs)
            self.refs = [*self.refs, ref]
        return self.position[ref]

    def _steps(self, stage: Ref, op: Op) -> list[Derivation]:
        nodes = self.lift.nodes
        maps = iter(nodes.refs(stage, "layout_transforms"))
        steps = []
        made = len(op.axes) + len(nodes.refs(op.node, "reduce_axis"))
        for node in nodes.refs(stage, "relations"):
            kind, fields = nodes.types[node], nodes.fields[node]
            if kind == "Rebase":
                self.position[int(fields["rebased"])] = self._placed(int(fields["parent"]))
                continue
            if kind in NAMED_ENDS:
                before, after = NAMED_ENDS[kind]
                ends = [*map(self._placed, map(int, map(fields.__getitem__, before + after)))]
                sources, targets = ends[: len(before)], ends[len(before) :]
            elif kind == "Transform":
                # It has no readable fields. It maps the op's axes to the next new itervars.
                node = next(maps, 0)
                results = len(nodes.refs(node, "final_indices"))
                sources = [self._placed(axis) for axis in op.axes]
                targets = list(range(made, min(made + results, len(self.refs))))
            else:
                sources, targets = [], []
            made = max(made, max(targets) + 1) if targets else made
            steps.append(Derivation(kind, node, sources, targets))
        return steps

    def _pass_down(self) -> None:
        """Give the itervars that TVM did not bound the extents that follow from their axes."""
        on_thread = set(self.threads)
        for step in reversed(self.steps):
            if on_thread.intersection(step.targets):
                on_thread.update(step.sources)
        for step in self.steps:
            given = [self.extents[n] for n in step.sources]
            extents: list[Length | None] = []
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

    def _divisors(self, split: Derivation) -> tuple[Length | None, Length | None]:
        fields, length = self.lift.nodes.fields[split.node], self.lift.length
        return length(int(fields["factor"])), length(int(fields["nparts"]))

    def relation(self, step: Derivation, stage: int) -> Relation:
        sources = tuple(zip(repeat(stage), step.sources))
        targets = tuple(zip(repeat(stage), step.targets))
        if step.kind == "Split":
            sizes = *self._divisors(step), self.tails[step.node]
            factor, nparts, tail = map(self.lift.size, sizes)
            unguarded = bool(self.lift.nodes.ref(step.node, "disable_predication"))
            return _new_relation("Split", sources, targets, factor, nparts, tail, unguarded)
        if step.kind == "Fuse":
            return _new_relation("Fuse", sources, targets)
        if step.kind == "Singleton":
            return _new_relation("Singleton", sources, targets)
        if step.kind == "Transform":
            return _new_relation("Transform", sources, targets, text=map_text(self.lift, step.node))
        return _new_relation("Other", sources, targets, text=f"{step.kind} (unknown to tedd)")

    def _tail(self, split: Derivation) -> Length | None:
        whole, outer, inner = map(self.extents.__getitem__, split.sources + split.targets)
        if whole is None or outer is None or inner is None:
            return None
        if isinstance(whole, int) and isinstance(outer, int) and isinstance(inner, int):
            if inner <= 0 or outer <= 0:
                return None
            return 0 if outer * inner == whole else whole % inner or inner
        factor, nparts = self._divisors(split)
        divisor = nparts if factor is None else factor
        step = common_divisor(amount(whole))
        if inner == whole or (isinstance(divisor, int) and divisor > 0 and step % divisor == 0):
            return 0
        return combined("FloorMod", whole, inner)


def map_text(lift: TeLifter, index_map: Ref) -> str:
    before, after = (
        ", ".join(map(lift.text, lift.nodes.refs(index_map, field)))
        for field in ("initial_indices", "final_indices")
    )
    return f"({before}) → ({after})"


def _ceildiv(whole: Length | None, part: Length | None) -> Length | None:
    if whole is None or part is None or (isinstance(part, int) and part <= 0):
        return None
    if isinstance(part, ir.Expr):
        return ir.Call("ceildiv", (as_expr(whole), part), "int32")
    return combined("FloorDiv", combined("Add", whole, part - 1), part)


def _smaller(whole: Length | None, part: Length | None) -> Length | None:
    return min(whole, part) if isinstance(whole, int) and isinstance(part, int) else part


def _product(a: Length | None, b: Length | None) -> Length | None:
    return None if a is None or b is None else combined("Mul", a, b)

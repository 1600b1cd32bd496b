"""Each stage's itervars as the model has them."""

from collections.abc import Iterable
from itertools import count
from operator import itemgetter

from tedd.base.frozen import maker
from tedd.ir import grammar as ir
from tedd.ir.walks import calls
from tedd.model.schedule import IterVar, Kind, Path, ThreadAxis
from tedd.readers.te.axes import Axes
from tedd.readers.te.guards import guarded_loops
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref

_KINDS = {str(kind.value): kind for kind in Kind}
_REDUCE, _OPAQUE = Kind.COMM_REDUCE, Kind.OPAQUE
_new_itervar = maker(IterVar)


class IterVarReader:
    """Reads stages in order, and remembers the objects that they share."""

    def __init__(self, lift: TeLifter, bounds: dict[Ref, Ref]) -> None:
        self.lift = lift
        self._first_use: dict[Ref, Path] = {}
        self._threads: dict[Ref, tuple[str, ThreadAxis]] = {}
        variables = map(itemgetter("var"), map(lift.nodes.fields.__getitem__, bounds))
        self._range_of = dict(zip(map(int, variables), bounds.values(), strict=True))

    def read(self, stage: int, op: Op, axes: Axes) -> tuple[IterVar, ...]:
        if not axes.refs:
            return ()
        nodes, size, fields = self.lift.nodes, self.lift.size, self.lift.nodes.fields
        index = dict(zip(axes.loops, count()))
        guarded = guarded_loops(axes, op.axes, self._range_of) if axes.inferred else set()
        itervars = []
        for n, (ref, start, extent) in enumerate(
            zip(axes.refs, axes.mins, axes.extents, strict=True)
        ):
            own = fields[ref]
            kind = _KINDS.get(own["iter_type"], _OPAQUE)
            reduces, intrin, alignment = kind is _REDUCE, None, None
            annotations: tuple[str, ...] = ()
            if n in axes.attributes:
                settings = fields[attributes := axes.attributes[n]]
                # 0 here means that no annotation has changed the kind.
                if settings["iter_type"] != "0":
                    kind = _KINDS.get(settings["iter_type"], _OPAQUE)
                intrin = fields[int(settings.get("tensor_intrin", 0))].get("name")
                annotations = self._annotations(attributes)
                if annotations and (factor := nodes.number(attributes, "dim_align_factor")):
                    alignment = factor, nodes.number(attributes, "dim_align_offset")
            tag, axis = self._thread(axes.threads[n]) if n in axes.threads else (None, None)
            shared = self._first_use.setdefault(ref, (stage, n)) if reduces else None
            itervars.append(
                _new_itervar(
                    nodes.text(int(own["var"]), "name"),
                    index.get(n, -1),
                    kind,
                    start if type(start) is int else size(start),
                    extent if type(extent) is int else size(extent),
                    tag,
                    intrin,
                    reduces,
                    n in guarded,
                    isinstance(extent, ir.Expr) and calls("vscale", extent),
                    annotations,
                    None,  # Only TensorIR has bindings.
                    axis,
                    shared if shared and shared != (stage, n) else None,
                    alignment,
                )
            )
        return tuple(itervars)

    def _thread(self, thread: Ref) -> tuple[str, ThreadAxis]:
        """A thread axis with its tag."""
        if thread not in self._threads:
            nodes = self.lift.nodes
            axis = ThreadAxis(len(self._threads), nodes.text(nodes.ref(thread, "var"), "name"))
            self._threads[thread] = nodes.text(thread, "thread_tag"), axis
        return self._threads[thread]

    def _setting(self, node: Ref) -> str:
        value = self.lift.expr(node)
        return repr(value.value) if isinstance(value, ir.Text) else self.lift.printer.text(value)

    def _annotations(self, attributes: Ref) -> tuple[str, ...]:
        lift, nodes = self.lift, self.lift.nodes
        lists = nodes.refs(attributes, "pragma_keys") or nodes.refs(attributes, "prefetch_data")
        if not (lists or nodes.ref(attributes, "dim_align_factor")):
            return ()

        def pairs(first: str, second: str) -> Iterable[tuple[Ref, Ref]]:
            return zip(nodes.refs(attributes, first), nodes.refs(attributes, second), strict=False)

        found = [
            f"pragma {nodes.text(key, 'value')}" + (f"={self._setting(value)}" if value else "")
            for key, value in pairs("pragma_keys", "pragma_values")
        ]
        found += [
            f"prefetch {lift.text(tensor)}, offset {lift.text(offset)}"
            for tensor, offset in pairs("prefetch_data", "prefetch_offset")
        ]
        if factor := nodes.ref(attributes, "dim_align_factor"):
            offset = nodes.ref(attributes, "dim_align_offset")
            found.append(f"storage_align factor {factor}, offset {offset}")
        return tuple(found)

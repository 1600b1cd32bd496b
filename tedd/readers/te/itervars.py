"""Each stage's itervars as the model has them."""

from collections.abc import Iterable

from tedd.ir import grammar as ir
from tedd.ir.walks import calls
from tedd.model.schedule import IterVar, Kind, Path, ThreadAxis
from tedd.readers.te.axes import Axes
from tedd.readers.te.guards import guarded_loops
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref

_KINDS = {kind.value: kind for kind in Kind}


class IterVarReader:
    """Reads stages in order, and remembers the objects that they share."""

    def __init__(self, lift: TeLifter, bounds: dict[Ref, Ref]) -> None:
        self.lift = lift
        self._first_use: dict[Ref, Path] = {}
        self._threads: dict[Ref, ThreadAxis] = {}
        fields = lift.nodes.fields
        self._range_of = {int(fields[itervar]["var"]): span for itervar, span in bounds.items()}

    def read(self, stage: int, op: Op, axes: Axes) -> tuple[IterVar, ...]:
        nodes = self.lift.nodes
        index = {position: n for n, position in enumerate(axes.loops)}
        guarded = guarded_loops(axes, op.axes, self._range_of) if axes.inferred else set()
        itervars = []
        for n, ref in enumerate(axes.refs):
            own_kind = _KINDS.get(nodes.ref(ref, "iter_type"), Kind.OPAQUE)
            kind, intrin = own_kind, None
            annotations: tuple[str, ...] = ()
            if attributes := axes.attributes.get(n):
                # 0 here means that no annotation has changed the kind.
                kind = _KINDS.get(nodes.ref(attributes, "iter_type") or kind, Kind.OPAQUE)
                intrin = nodes.fields[nodes.ref(attributes, "tensor_intrin")].get("name")
                annotations = self._annotations(attributes)
            thread, extent = axes.threads.get(n), axes.extents[n]
            shared = None
            if own_kind == Kind.COMM_REDUCE:
                shared = self._first_use.setdefault(ref, (stage, n))
            itervars.append(
                IterVar(
                    name=nodes.text(nodes.ref(ref, "var"), "name"),
                    index=index.get(n, -1),
                    kind=kind,
                    min=self.lift.size(axes.mins[n]),
                    extent=self.lift.size(extent),
                    thread=nodes.text(thread, "thread_tag") if thread else None,
                    intrin=intrin,
                    reduces=own_kind == Kind.COMM_REDUCE,
                    guarded=n in guarded,
                    scalable=isinstance(extent, ir.Expr) and calls("vscale", extent),
                    annotations=annotations,
                    axis=self._thread_axis(thread) if thread else None,
                    shared_with=None if shared == (stage, n) else shared,
                )
            )
        return tuple(itervars)

    def _thread_axis(self, thread: Ref) -> ThreadAxis:
        if thread not in self._threads:
            nodes = self.lift.nodes
            name = nodes.text(nodes.ref(thread, "var"), "name")
            self._threads[thread] = ThreadAxis(len(self._threads), name)
        return self._threads[thread]

    def _annotations(self, attributes: Ref) -> tuple[str, ...]:
        lift, nodes = self.lift, self.lift.nodes
        lists = nodes.refs(attributes, "pragma_keys") or nodes.refs(attributes, "prefetch_data")
        if not (lists or nodes.ref(attributes, "dim_align_factor")):
            return ()

        def pairs(first: str, second: str) -> Iterable[tuple[Ref, Ref]]:
            return zip(nodes.refs(attributes, first), nodes.refs(attributes, second), strict=False)

        found = [
            f"pragma {nodes.text(key, 'value')}" + (f"={lift.text(value)}" if value else "")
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

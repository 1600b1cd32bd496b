"""Where each stage is really computed, after groups, scans and later splits."""

from dataclasses import dataclass, replace

from tedd.model.schedule import Kind, LostLoop, Path, Placement
from tedd.readers.te.axes import Axes
from tedd.readers.te.dataflow import Dataflow
from tedd.readers.te.nodes import Nodes
from tedd.readers.tir.table import Ref

# TVM's AttachType.
_ROOT, INLINE, INLINED_ALREADY, _AT, _SCAN_UPDATE = range(1, 6)


@dataclass(slots=True)
class Place:
    placement: Placement
    attach: Path | None = None
    group: str | None = None
    lost: LostLoop | None = None
    inline_refused: bool = False
    in_scan: bool = False


class Placer:
    def __init__(self, nodes: Nodes, stages: list[Ref], axes: list[Axes], flow: Dataflow) -> None:
        self.nodes, self.stages, self.axes, self.flow = nodes, stages, axes, flow
        self._number = {stage: n for n, stage in enumerate(stages)}
        self._groups: dict[Ref, str] = {}
        self.already_inlined = {
            n
            for n, stage in enumerate(stages)
            if nodes.ref(stage, "attach_type") == INLINED_ALREADY
        }
        self._feeds_extern = {
            path[0]
            for n, op in enumerate(flow.ops)
            if op.kind == "extern"
            for path in flow.inputs[n]
        }
        self.scan_parts: dict[Path, tuple[str, Path]] = {
            path: (role, (n, index))
            for n, op in enumerate(flow.ops)
            if op.kind == "scan"
            for role in ("init", "update", "state_placeholder")
            for index, tensor in enumerate(nodes.refs(op.node, role))
            if (path := flow.path(flow.lift.buffer(tensor)))
        }
        """The role of each tensor that is part of a scan, and the scan's output that holds it."""

    def place(self, number: int) -> Place:
        nodes, stage = self.nodes, self.stages[number]
        if self.flow.ops[number].kind == "placeholder":
            return Place("input")
        own_type = nodes.ref(stage, "attach_type")
        refused = own_type == INLINE and number in self._feeds_extern
        role, (scan, _) = self.scan_parts.get((number, 0), ("", (0, 0)))
        if role == "init" and own_type not in (INLINE, INLINED_ALREADY):
            return self._before_time_loop(scan)
        # attach_ivar and attach_stage go stale; only the type says whether they hold.
        spec, attach_type = stage, _ROOT if refused else own_type
        while attach_type == _ROOT and nodes.ref(spec, "group"):
            spec = nodes.ref(spec, "group")
            attach_type = nodes.ref(spec, "attach_type")
        group = None if spec == stage else self._group_name(spec)
        if attach_type in (INLINE, INLINED_ALREADY):
            return Place("inline", group=group)
        if attach_type not in (_AT, _SCAN_UPDATE):
            return Place("root", group=group, inline_refused=refused)
        owner = self._number.get(nodes.ref(spec, "attach_stage"))
        itervar = nodes.ref(spec, "attach_ivar")
        loop = None if owner is None else self._loop(owner, itervar if attach_type == _AT else 0)
        lost = None
        if not loop:
            host = nodes.fields[nodes.ref(nodes.ref(spec, "attach_stage"), "op")].get("name")
            name = nodes.text(nodes.ref(itervar, "var"), "name")
            lost = LostLoop(owner, name, host if owner is None else None)
        in_scan = spec != stage and attach_type == _SCAN_UPDATE
        return Place("at", loop, group, lost, refused, in_scan)

    def _before_time_loop(self, scan: int) -> Place:
        """A scan's init runs inside the threads that the scan launches, and before its loop."""
        axes = self.axes[scan]
        kinds = {n: self.nodes.ref(axes.refs[n], "iter_type") for n in axes.loops}
        threads = [n for n, kind in kinds.items() if kind == Kind.THREAD_INDEX]
        place = Place("at", (scan, threads[-1])) if threads else self.place(scan)
        return replace(place, group=f"scan {self.flow.ops[scan].name}", in_scan=True)

    def _loop(self, owner: int, itervar: Ref) -> Path | None:
        """The loop that `itervar` has become, or the innermost one if `itervar` is 0."""
        axes = self.axes[owner]
        if not itervar:
            return (owner, axes.loops[-1]) if axes.loops else None
        position = axes.position.get(itervar)
        for step in axes.steps:
            # TVM moves an attachment to the inner part of a split, and into a fuse from inside.
            if step.kind in ("Split", "Fuse") and step.sources[-1] == position:
                position = step.targets[-1]
        return (owner, position) if position is not None and position in axes.loops else None

    def _group_name(self, group: Ref) -> str:
        if self.nodes.ref(group, "attach_type") == _SCAN_UPDATE:
            scan = self.nodes.ref(self.nodes.ref(group, "attach_stage"), "op")
            return f"scan {self.nodes.fields[scan]['name']}"
        return self._groups.setdefault(group, f"group {len(self._groups)}")

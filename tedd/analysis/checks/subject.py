"""The schedule under examination, with what several rules need to know about it."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from tedd.analysis.checks.code import StageCode, code_of, op_blocks
from tedd.analysis.kernels import Launch, launches
from tedd.analysis.lineage import Lineage
from tedd.analysis.nest import Nest
from tedd.analysis.wording import loop_name
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.lengths import constant
from tedd.ir.walks import calls, descend, evaluated
from tedd.model.device import GPU_DEFAULTS, Device
from tedd.model.finding import Finding, Severity
from tedd.model.schedule import IterVar, Path, ScheduleData, itervar_id, stage_id

_KERNEL_LAUNCH = 2
"""The calling convention of a kernel that has been split from its host code."""


class Subject:
    def __init__(self, nest: Nest, device: Device | None) -> None:
        self.nest = nest
        self.schedule: ScheduleData = nest.schedule
        self.stages = nest.schedule.stages
        program = nest.schedule.program
        stated = program.attributes if program else ()
        self._attributes = {entry.key.rpartition(".")[2]: entry.value for entry in stated}
        self.device = self._own_device(device)
        self.running = [(n, s) for n, s in enumerate(self.stages) if s.placement in ("root", "at")]
        """The stages that become code of their own."""
        self._loops = [(at, s.itervars[at[1]]) for n, s in self.running for at in nest.loops[n]]

    def _own_device(self, given: Device | None) -> Device | None:
        """A function's own target holds, whatever the module is built for."""
        match self._attributes.get("target"):
            case ir.Opaque(text=kind) if kind and (given is None or given.kind != kind):
                return Device(kind, gpu=kind in GPU_DEFAULTS, may_scale=kind == "llvm")
        is_host = given and given.gpu and constant(self._attributes.get("is_host_func", 0))
        return Device("llvm", gpu=False) if is_host else given

    @cached_property
    def _statements(self) -> list[ir.Stmt]:
        program = self.schedule.program
        return [stmt for stmt, _ in descend(program.body)] if program else []

    @cached_property
    def unknown(self) -> list[str]:
        """The kinds of statement in it that tedd does not know."""
        return sorted({s.what.kind for s in self._statements if isinstance(s, ir.Unknown)})

    @cached_property
    def tile_ops(self) -> dict[int, ir.TileOp]:
        """By stage, in program order."""
        numbers = (n for n, stage in enumerate(self.stages) if stage.op == "tile")
        ops = (stmt for stmt in self._statements if isinstance(stmt, ir.TileOp))
        return dict(zip(numbers, ops, strict=False))

    @cached_property
    def opaque(self) -> list[str]:
        """The tile operations in it whose effects tedd does not know."""
        return sorted({op.name for op in self.tile_ops.values() if tiles.effects_of(op) is None})

    @cached_property
    def _marks(self) -> set[str]:
        """The keys of its attribute statements."""
        return {stmt.key for stmt in self._statements if isinstance(stmt, ir.Attr)}

    @cached_property
    def chooses(self) -> bool:
        """Whether it calls `if_then_else` anywhere."""
        return calls("if_then_else", *(e for stmt in self._statements for e in evaluated(stmt)))

    @property
    def has_its_barriers(self) -> bool:
        """Whether TVM adds no more: it is told not to, or lowering has already placed them."""
        called = (stmt.value for stmt in self._statements if isinstance(stmt, ir.Evaluate))
        is_lowered = "target" in self._attributes and calls("tvm_storage_sync", *called)
        return is_lowered or "hand_threaded" in self._marks

    @property
    def names_devices(self) -> bool:
        """Whether it says itself what runs on a device, so that its threads do not tell."""
        is_kernel = constant(self._attributes.get("calling_conv", 0)) == _KERNEL_LAUNCH
        return is_kernel or not self._marks.isdisjoint(("target", "device_scope"))

    @cached_property
    def code(self) -> dict[int, StageCode]:
        return code_of(self.nest, self.lineage, range(len(self.stages)))

    @cached_property
    def op_blocks(self) -> dict[int, ir.Block]:
        """The op of each TE stage that has a body."""
        return op_blocks(self.nest, self.schedule.program) if self.schedule.program else {}

    def code_in(self, loops: set[Path]) -> dict[int, StageCode]:
        """The `code` of the stages in these loops, and perhaps of others."""
        if self.schedule.dialect != "te":
            return self.code
        around = ((n, self.nest.outward(self.nest.innermost(n))) for n, _ in self.running)
        wanted = [number for number, outer in around if not loops.isdisjoint(outer)]
        return code_of(self.nest, self.lineage, wanted)

    @cached_property
    def stages_under(self) -> dict[Path, list[int]]:
        """The stages of `code` in each loop."""
        found: dict[Path, list[int]] = {}
        for number, code in self.code.items():
            for path in code.loops:
                found.setdefault(path, []).append(number)
        return found

    def in_kernel(self, stage: int) -> bool:
        return self.nest.innermost(stage) in self.nest.launch

    def pragmas(self, loop: Path, key: str) -> list[ir.Expr]:
        """The values of a pragma that may hold for a loop. TE shows them only once lowered."""
        if self.schedule.dialect == "te":
            return [stmt.value for stmt in self._lowered_attributes if stmt.key == key]
        found = [s.value for s in self._statements if isinstance(s, ir.Attr) and s.key == key]
        for number in self.stages_under.get(loop, [])[:1]:
            site = self.code[number].site
            for around in site.loops if site else ():
                found += [entry.value for entry in around.stmt.annotations if entry.key == key]
        return found

    @cached_property
    def _lowered_attributes(self) -> list[ir.Attr]:
        body = self.schedule.realized.body if self.schedule.realized else ()
        return [stmt for stmt, _ in descend(body) if isinstance(stmt, ir.Attr)]

    def is_hinted(self, loop: Path) -> bool:
        """Whether TVM is asked to give the rounds that need no guard a loop of their own."""
        return any(map(constant, self.pragmas(loop, "pragma_loop_partition_hint")))

    def may_partition(self, loop: Path) -> bool:
        """TE does so unasked for a loop whose extent is symbolic."""
        around = map(self.schedule.itervar, self.nest.outward(loop))
        is_symbolic = any(not isinstance(each.extent, int) for each in around)
        return self.is_hinted(loop) or (self.schedule.dialect == "te" and is_symbolic)

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.schedule)

    @cached_property
    def launches(self) -> list[Launch]:
        return launches(self.nest)

    @property
    def on_gpu(self) -> bool:
        """With no target, thread bindings imply a GPU."""
        return self.device.gpu if self.device else bool(self.launches)

    def loops(self) -> Iterator[tuple[Path, IterVar]]:
        return iter(self._loops)

    def name(self, loop: Path) -> str:
        return loop_name(self.schedule, loop)

    def is_certain(self, path: Path) -> bool:
        """Whether an extent is the one that TVM uses, even where only declared ones are known."""
        if self.schedule.ranges != "declared":
            return self.schedule.ranges == "exact"
        itervar, made_by = self.schedule.itervar(path), self.lineage.made_by.get(path)
        if self.stages[path[0]].is_output or itervar.reduces:
            return True
        if made_by is None or made_by.kind != "Split" or not itervar.thread:
            return False
        return path == made_by.targets[0 if made_by.factor is None else -1]

    def finding(
        self,
        severity: Severity,
        code: str,
        at: Iterable[int | Path],
        summary: str,
        message: str,
    ) -> Finding:
        """`at` holds stages and itervars, the main one first; an itervar brings its stage."""
        ids = []
        for place in at:
            if isinstance(place, int):
                ids.append(stage_id(place))
            else:
                ids += [stage_id(place[0]), itervar_id(place)]
        unique = tuple(dict.fromkeys(ids))
        return Finding(severity, code, message, unique, self.schedule.function, summary)

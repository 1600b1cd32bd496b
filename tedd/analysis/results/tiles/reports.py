"""Each hazard of a run as a finding, in the names of the program as it is written."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from tedd.analysis.checks.subject import Subject
from tedd.analysis.memory.layouts import placed
from tedd.analysis.results.tiles.events import Event, Hazard, Party
from tedd.analysis.results.told import spoken
from tedd.analysis.tile_figures import GROUP_THREADS, allocated, views
from tedd.analysis.wording import shape_text
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.dtypes import bits_of
from tedd.ir.layouts import is_row_major
from tedd.ir.values import Values
from tedd.ir.walks import descend, walk
from tedd.model.finding import Finding, Setting, Severity, Witness

_BARRIERS = {"tirx": "T.cuda.cta_sync()", "tilelang": "T.sync_threads()", None: "a barrier"}
GUARD = "Guard the access, or make the grid, the tile and the shape agree."
_PAD = "Its layout reaches further than what is allocated. Put the padding in the shape."


class HazardReporter:
    def __init__(self, subject: Subject, sizes: Mapping[ir.Var, int]) -> None:
        self._subject, self._sizes, schedule = subject, sizes, subject.schedule
        assert schedule.program
        body, parameters = schedule.program.body, schedule.program.parameters
        buffers = (*views(body), *allocated(body), *parameters)
        self._buffers = {each.name: each for each in buffers if isinstance(each, ir.Buffer)}
        self._loops = {loop.name for _, loop in subject.loops()}
        self._barrier = _BARRIERS[schedule.language]

    def finding(self, hazard: Hazard) -> Finding:
        party, name = hazard.party, hazard.party.event.buffer
        element = self._element(hazard)
        what = name + shape_text(element) if element else f"a part of {name}"
        access = self._told(party, what)
        access = "T" + access[1:] if access.startswith("the ") else access
        reaches = f" The value reaches {hazard.reaches}." if hazard.reaches else ""
        severity: Severity = "error"
        match hazard.kind:
            case "deadlock":
                code, summary = "deadlock", "waits for ever"
                message = (
                    f"The kernel waits for ever at {spoken(self._settings(party))}: every thread "
                    "that is left is at a barrier that none will open. Make each barrier's count "
                    "that of the threads which arrive, and flip the phase at each use."
                )
            case "apart":
                code, summary, severity = "barrier-in-condition", "a warp is split", "warning"
                message = (
                    f"The kernel comes to a barrier at {spoken(self._settings(party))}, while "
                    "other lanes of that warp wait at another. CUDA does not say what happens "
                    "then. Take the barrier out of the branch or loop that only some lanes run."
                )
            case "absent":
                code, summary, severity = "unwritten-read", "shuffles with an idle lane", "warning"
                message = (
                    f"The kernel shuffles at {spoken(self._settings(party))} with a lane that does "
                    f"not run that statement, so CUDA does not say what it gets.{reaches} Let "
                    "whole warps shuffle, with a neutral value in the lanes that have no work."
                )
            case "overrun":
                code, summary = "out-of-bounds", f"{_verb(party.event)} outside {name}"
                is_idle = not (party.event.writes or hazard.reaches or self._is_global(name))
                severity = "warning" if is_idle else "error"
                message = (
                    f"{access}, but {self._extent(name, hazard.size)}.{reaches}"
                    f"{' The value was not seen to be used.' * is_idle} "
                    f"{_PAD if self._is_declared(name, element) else GUARD}"
                )
            case "misaligned":
                code, summary = "misaligned", f"misaligned access to {name}"
                message = (
                    f"{access} with {hazard.size} bytes at once, from byte {hazard.byte:,}: the "
                    "device faults on that address. Start each row and tile at a multiple of that."
                )
            case "unwritten":
                code, summary = "unwritten-read", f"reads {name} unwritten"
                message = (
                    f"{access}, which nothing has written.{reaches} Fill or copy all of {name} "
                    "that is read, before it is."
                )
            case _:
                code, summary = "race", f"race on {name}"
                severity = "warning" if hazard.is_within_warp else "error"
                message = f"{access}, {self._clash(hazard)}"
        others = [hazard.other] if hazard.other else []
        stages = [n for each in (party, *others) for n in self._stages(each.event)]
        kernels = [each.stage[0] for each in self._subject.schedule.kernels]
        sizes = tuple(Setting(var.name, value) for var, value in self._sizes.items())
        message = f"With {spoken(sizes)}: {message}" if sizes else message
        found = self._subject.finding(severity, code, stages or kernels[:1], summary, message)
        other = self._settings(hazard.other) if hazard.other else ()
        witness = Witness(name, element, self._settings(party), other, sizes)
        return replace(found, witness=witness if name else None)

    def _clash(self, hazard: Hazard) -> str:
        assert hazard.other
        own, other = hazard.party.event, hazard.other.event
        if hazard.kind == "in flight":
            return (
                f"while the asynchronous copy that {self._who(other)} began at "
                f"{spoken(self._settings(hazard.other))} may still be on its way. Wait for that "
                "copy first (commit its group and wait for it, or wait for its mbarrier), and then "
                "for the other threads."
            )
        what = "it" if other.buffer == own.buffer else f"that storage as {other.buffer}"
        clash = f"while {self._told(hazard.other, what)}"
        if other.block != own.block:
            return (
                f"{clash}, and nothing orders two blocks. Give each block its own part of "
                f"{own.buffer}, or update it atomically."
            )
        if own.writes and other is own:
            return f"{clash}, with another value. Give each thread its own part of {own.buffer}."
        stages = self._stages(own)
        is_one = len(stages) == 1 and stages == self._stages(other)
        stage = self._subject.stages[stages[0]] if is_one else None
        if stage and stage.level == "thread":
            return (
                f"{clash}: each thread runs all of that operation. Let the warp or the block run "
                "it together, or only one thread."
            )
        if stage and own.rounds == other.rounds:
            group, (one, another) = stage.level, (hazard.party.thread, hazard.other.thread)
            if group and (size := GROUP_THREADS.get(group)) and one // size != another // size:
                return (
                    f"{clash}: each {group} runs all of that operation. Give each its own part of "
                    f"{own.buffer}, or let the block run it together."
                )
            if stage.op == "store":
                return (
                    f"{clash}, in one statement. Update it atomically or by a reduction, or read "
                    f"into a register and put {self._barrier} before the store."
                )
        if hazard.is_within_warp:
            return (
                f"{clash}, with no barrier between them. They are lanes of one warp, which mostly "
                "go in step, but need not: put a barrier for the warp between the two."
            )
        if any(stage.op == "signal" for stage in self._subject.stages):
            return f"{clash}, and nothing orders them. Put a barrier, or a wait, between the two."
        pairs = zip(own.rounds, other.rounds, strict=False)
        is_next_round = any(a[0] is b[0] and a[1] != b[1] for a, b in pairs)
        place = "at the end of the round" if is_next_round else "between the two"
        return f"{clash}, with no barrier between them. Put {self._barrier} {place}."

    def _told(self, party: Party, what: str) -> str:
        event = party.event
        return f"{self._who(event)} {_verb(event)} {what} at {spoken(self._settings(party))}"

    def _who(self, event: Event) -> str:
        stages = self._stages(event)
        if len(stages) != 1:
            return "the kernel"
        stage = self._subject.stages[stages[0]]
        if stage.op == "evaluate":
            return f"the call of {(stage.compute or '').partition('(')[0]}"
        return f"the store to {stage.name}" if stage.op == "store" else stage.name

    def _stages(self, event: Event) -> list[int]:
        """Those that it may be the code of. tirx's operations are marked, and so are certain."""
        subject, schedule = self._subject, self._subject.schedule
        if event.operation is not None:
            return list(subject.tile_ops)[event.operation : event.operation + 1]
        loops, found = {each.name for each in self._rounds(event)}, []
        for number, (reads, writes) in self._touched.items():
            around = subject.nest.outward(subject.nest.innermost(number))
            is_inside = loops <= {schedule.itervar(path).name for path in around}
            if is_inside and event.buffer in (writes if event.writes else reads):
                found.append(number)
        return found

    @cached_property
    def _touched(self) -> dict[int, tuple[set[str], set[str]]]:
        """The buffers that each stage reads and writes, but for tirx's operations."""
        subject, schedule = self._subject, self._subject.schedule
        found = {
            number: (
                {schedule.tensor(at).name for at in stage.inputs},
                {t.name for t in stage.outputs},
            )
            for number, stage in subject.running
            if stage.op not in ("tile", "allocate")
        }
        # A stage's inputs lack what nothing has written.
        statements = (s for s, _ in descend(schedule.program.body if schedule.program else ()))
        stores = (n for n, stage in subject.running if stage.op == "store")
        for number, store in zip(
            stores, (s for s in statements if type(s) is ir.Store), strict=False
        ):
            found[number][1].add(store.buffer.name)
            found[number][0].update(e.buffer.name for e in walk(store.value) if type(e) is ir.Load)
        for number, op in subject.tile_ops.items() if schedule.language != "tirx" else ():
            reads, writes = (
                {r.buffer.name for r in side(op)} for side in (tiles.reads, tiles.writes)
            )
            found[number] = reads, writes
        return dict(sorted(found.items()))

    def _rounds(self, event: Event) -> list[Setting]:
        """TileLang's own loops are unrolled, and may have the names of the user's."""
        is_marked = self._subject.schedule.language == "tirx"
        return [
            Setting(loop.var.name, value)
            for loop, value in event.rounds
            if loop.var.name in self._loops and (is_marked or loop.style != "unrolled")
        ]

    def _settings(self, party: Party) -> tuple[Setting, ...]:
        kernels = self._subject.schedule.kernels
        grid = [any(kernel.grid[n] != 1 for kernel in kernels) for n in range(3)]
        blocks = zip("xyz", party.event.block, grid, strict=False)
        is_flat = all(kernel.block[1:] == (1, 1) for kernel in kernels)
        return (
            *(Setting(f"blockIdx.{axis}", index) for axis, index, counts in blocks if counts),
            *self._rounds(party.event),
            Setting("threadIdx.x" if is_flat else "thread", party.thread),
        )

    def _is_global(self, name: str) -> bool:
        return name in self._buffers and self._buffers[name].scope.startswith("global")

    def _is_declared(self, name: str, element: tuple[int, ...]) -> bool:
        """Whether a layout puts it where it is, and it is inside the shape."""
        if not element or is_row_major(self._buffers[name]):
            return False
        return all(0 <= i < n for i, n in zip(element, self._shape(name), strict=False))

    def _shape(self, name: str) -> list[int]:
        """Empty if it is not known."""
        values = Values(self._sizes)
        extents = [values.of(each) for each in self._buffers[name].shape]
        known = [int(each) for each in extents if each is not None]
        return known if len(known) == len(extents) else []

    def _extent(self, name: str, size: int) -> str:
        if self._is_global(name) and (shape := self._shape(name)):
            return f"{name} has the shape {shape_text(shape)}"
        return f"its memory has {size:,} bytes"

    def _element(self, hazard: Hazard) -> tuple[int, ...]:
        """As declared; empty if that is not known. An overrun's first index is outside too."""
        event, schedule = hazard.party.event, self._subject.schedule
        if event.buffer not in self._buffers:
            return ()
        buffer = self._buffers[event.buffer]
        cell = (hazard.byte - event.base) * 8 // bits_of(buffer.dtype)
        layout = next((each for each in schedule.layouts if each.buffer.name == buffer.name), None)
        if layout and (table := placed(layout)) and not table.is_plain:
            return table.element_at(cell, hazard.party.thread)[-len(buffer.shape) :]
        shape, indices = self._shape(buffer.name), []
        if not (shape and is_row_major(buffer)) or buffer.scope == "local.fragment":
            return ()
        for extent in reversed(shape[1:]):
            cell, index = divmod(cell, max(extent, 1))
            indices.append(index)
        # TileLang gives a buffer a copy for each stage of a pipeline.
        is_staged = schedule.language == "tilelang" and hazard.kind != "overrun"
        return cell % max(shape[0], 1) if is_staged else cell, *reversed(indices)


def _verb(event: Event) -> str:
    return "writes" if event.writes else "reads"

"""Each mishap as a finding: its witness in the user's own names, and a remedy that fits it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tedd.analysis.checks.subject import Subject
from tedd.analysis.nest import is_launched
from tedd.analysis.results import diagonals
from tedd.analysis.results.actions import Dimension, Holder
from tedd.analysis.results.cells import UNMARKED, Runs
from tedd.analysis.results.execution import Execution, Mishap
from tedd.analysis.results.names import Names, settings
from tedd.analysis.results.outputs import Promise
from tedd.analysis.results.reductions import reducing_loops
from tedd.analysis.results.told import Told, spoken
from tedd.analysis.wording import listed, shape_text
from tedd.base.phrases import counted
from tedd.model.finding import Finding, Setting, Severity, Witness
from tedd.model.schedule import Kind, Path


class Reporter:
    def __init__(self, subject: Subject, execution: Execution, sizes: Mapping[str, int]) -> None:
        self._subject, self._execution = subject, execution
        self._names = Names(subject, sizes)
        self._sizes = tuple(Setting(*pair) for pair in sizes.items())

    def finding(self, mishap: Mishap) -> Finding:
        access = self._access(mishap.batch)
        match mishap.kind:
            case "overrun":
                return self._overrun(mishap, access)
            case "race":
                return self._race(mishap, access)
            case "misaligned":
                return self._misaligned(access)
            case "unfinished" | "restarted" | "repeated":
                return self._misordered(mishap, access)
        return self._bad_read(mishap, access)

    def _access(self, batch: Runs) -> Told:
        return Told(batch, self._subject, self._names)

    def _write(self, memory: Holder, places: Sequence[int] | None) -> Told | None:
        cells = self._execution.followed[memory]
        return None if places is None or not len(places) else self._access(cells.one(places[0]))

    def _made(
        self,
        code: str,
        access: Told,
        summary: str,
        message: str,
        *,
        also: Iterable[int | Path | None] = (),
        other: Told | None = None,
        severity: Severity = "error",
    ) -> Finding:
        others = settings(other.rounds) if other else ()
        witness = Witness(access.name, access.element, settings(access.rounds), others)
        return self._witnessed(severity, code, [access.stage, *also], summary, message, witness)

    def _witnessed(
        self,
        severity: Severity,
        code: str,
        at: Iterable[int | Path | None],
        summary: str,
        message: str,
        witness: Witness,
    ) -> Finding:
        message = f"With {spoken(self._sizes)}: {message}" if self._sizes else message
        places = (each for each in at if each is not None)
        found = self._subject.finding(severity, code, places, summary, message)
        return replace(found, witness=replace(witness, sizes=self._sizes))

    def _outcome(self, mishap: Mishap) -> str:
        if mishap.end is None or (mishap.end.touch is mishap.batch.touch and mishap.batch.writes):
            return ""
        if mishap.end.touch.decides:
            return f" The value decides {mishap.end.touch.decides}."
        return f" The value reaches {self._access(mishap.end).what}."

    def _overrun(self, mishap: Mishap, access: Told) -> Finding:
        memory, size = access.memory, access.memory.size or 0
        if not memory.is_argument and not memory.shape:
            told = (
                f"{access}, which is cell {access.address} of the {size:,} that lowering gives "
                f"{access.name}."
            )
        elif len(memory.shape) > 1:
            told = (
                f"{access.who} {access.verb} element {access.address:,} of {memory.name}"
                f"{access.when}, but {memory.name}, of shape {shape_text(memory.shape)}, has "
                f"{counted(size, 'element')}."
            )
        else:
            told = f"{access}, but {memory.name} has {counted(size, 'element')}."
        is_idle = not (memory.is_argument or access.batch.writes or mishap.end)
        outcome = " The value was not seen to be used." if is_idle else self._outcome(mishap)
        summary = f"{access.verb} outside {access.name}"
        severity: Severity = "warning" if is_idle else "error"
        message = f"{told}{outcome} {self._for_overrun(access)}"
        return self._made("out-of-bounds", access, summary, message, severity=severity)

    def _for_overrun(self, access: Told) -> str:
        subject, nest = self._subject, self._subject.nest
        loops = [] if access.stage is None else [*nest.outward(nest.innermost(access.stage))]
        for owner in dict.fromkeys(path[0] for path in loops):
            tails = [each for each in subject.stages[owner].relations if each.tail]
            is_bare = subject.schedule.dialect != "te" and not self._is_guarded(owner)
            if any(each.unguarded or is_bare for each in tails):
                return "Keep the guard of the split, or choose a factor that divides the extent."
        is_across = any(i.reduces and is_launched(i) for i in map(subject.schedule.itervar, loops))
        if is_across and access.batch.writes and self._is_guarded(access.stage):
            return (
                "TVM drops the block's guard from the store that ends a reduction across threads: "
                "choose factors that divide the extent, or reduce into a cache_write."
            )
        return "Guard the access, or make its index and the shape agree."

    def _is_guarded(self, stage: int | None) -> bool:
        code = None if stage is None else self._subject.code.get(stage)
        block = code.site.block if code and code.site else None
        return bool(code and block and (code.guards or block.predicate))

    def _misaligned(self, access: Told) -> Finding:
        lanes, count = access.batch.action.dimensions[-1], access.batch.touch.vector
        loops = self._names.loops(access.stage, lanes)[:1]
        size = access.memory.bits // 8
        message = (
            f"{access} as a vector of {count * size} bytes, which starts at byte "
            f"{access.address * size:,} of {access.name}: the device faults on that address. "
            f"Keep the start of every row a multiple of {count} elements, also where storage_align "
            f"pads it, or do not vectorize {self._loop_names(loops, 'this loop')}."
        )
        return self._made("misaligned", access, "misaligned vector store", message, also=loops)

    def _misordered(self, mishap: Mishap, access: Told) -> Finding:
        update = self._write(access.memory, mishap.others)
        assert update is not None
        reducing = reducing_loops(update.batch.action)
        if mishap.kind == "unfinished":
            at = [each for each in reducing if each in access.batch.action.dimensions]
            code, summary = "unwritten-read", f"reads {access.name} unfinished"
            told = f"{access}, before {update.who} has finished it: it goes on{update.when}."
            remedy = f"Compute {access.who} outside {at[0].name}, a loop of that reduction."
        elif mishap.kind == "restarted":
            at, code, summary = reducing, "clobbered", f"{access.name} is started over"
            told = (
                f"{access.who} gives {access.what} its first value{access.when}, which wipes out "
                f"the term that it took in{update.when}."
            )
            remedy = "Do not reorder the parts of a loop that fuses a spatial and a reduction axis."
        else:
            at = [d for d, value in access.rounds.items() if update.rounds[d] != value]
            code, summary = "clobbered", f"{access.name} takes a term twice"
            told = (
                f"{access.who} takes a term into {access.what}{access.when} that it took in"
                f"{update.when}, and has not started it afresh."
            )
            remedy = f"Keep its init inside {at[0].name}, whose rounds compute that element again."
        also = [update.stage, *self._names.loops(update.stage, at[0])[:1]] if at else []
        message = f"{told}{self._outcome(mishap)} {remedy}"
        return self._made(code, access, summary, message, also=also, other=update)

    def _loop_names(self, loops: Sequence[Path], otherwise: str) -> str:
        names = [self._subject.schedule.itervar(path).name for path in reversed(loops)]
        return listed(names) if names else otherwise

    def _bad_read(self, mishap: Mishap, read: Told) -> Finding:
        memory, cells = read.memory, self._execution.followed[read.memory]
        holder = self._write(memory, mishap.others)
        place = int(read.batch.places[0])
        is_lost = holder is not None and cells.meant[place] >= 0
        is_alike = (cells.element == cells.element[place]) & (cells.element != UNMARKED)
        maker = self._write(memory, np.flatnonzero(is_alike & cells.is_write))
        outcome = self._outcome(mishap)
        if holder and (is_lost or (len(cells.gaps) and holder.name == read.name)):
            why = f"Lowering gives {read.name} only {counted(memory.size or 0, 'cell')}."
            if holder.name != read.name:
                why = f"TVM has {holder.name} reuse the storage of {read.name}."
            remedy = f"Compute {holder.who} and its readers at the same loop, or further out."
            message = (
                f"{read}, but its cell then holds {holder.what}, which {holder.who} wrote"
                f"{holder.when}. {why}{outcome} {self._out_of_vector(holder) or remedy}"
            )
            summary = f"{read.name} is overwritten"
            return self._made(
                "clobbered", read, summary, message, also=[holder.stage], other=holder
            )
        told = f"{read}, which nothing has written{' to its cell' * bool(maker)}."
        remedy, also = self._for_unwritten(read, maker)
        summary = f"reads {read.name} unwritten"
        return self._made("unwritten-read", read, summary, f"{told}{outcome} {remedy}", also=also)

    def _for_unwritten(self, read: Told, maker: Told | None) -> tuple[str, list[int | Path | None]]:
        name, owners = read.name, read.memory.owners or ()
        if read.batch.touch is read.batch.action.updated:
            return "Give the reduction its first value before its first update.", []
        apart = [d for d in owners if maker and maker.rounds.get(d) != read.rounds.get(d)]
        if maker and apart:
            kind, loops = apart[0].spread, self._names.loops(maker.stage, apart[0])
            agent = "parallel round" if kind == "parallel" else kind
            mended = 'Give it the scope "shared", or let' if kind == "thread" else "Let"
            return (
                f"Each {agent} has its own {name}, and that element is written at "
                f"{spoken(settings({d: maker.rounds[d] for d in apart}))}. {mended} each "
                f"{agent} compute all that it reads."
            ), [maker.stage, *loops[:1]]
        times = self._execution.followed[read.memory].time
        if maker and times[maker.batch.places[0]] < times[read.batch.places[0]]:
            return (
                f"{maker.who} wrote that element to another cell{maker.when}. Compute {maker.who} "
                f"and {read.who} at the same loop, or further out."
            ), [maker.stage]
        if maker:
            return (
                f"{maker.who} writes that element only{maker.when or ' later'}. Compute "
                f"{read.who} further out, after the loops in which {maker.who} writes it."
            ), [maker.stage]
        return f"Let a stage write all of {name} that {read.who} reads, before it does.", []

    def _race(self, mishap: Mishap, access: Told) -> Finding:
        memory = access.memory
        write, second = self._write(memory, mishap.others), self._write(memory, mishap.between)
        assert write is not None
        rival = second or access
        apart = [
            each
            for each in write.batch.action.dimensions
            if each.spread == mishap.spread and write.rounds.get(each) != rival.rounds.get(each)
        ]
        loops = [path for each in apart for path in self._names.loops(write.stage, each)[:1]]
        if mishap.spread == "lane":
            lanes = f"lanes of {self._loop_names(loops, 'a vector')}"
            clash = f"but the {lanes} {'wrote' if second else 'write'} different values to one cell"
        else:
            where = spoken(settings({each: write.rounds[each] for each in apart}))
            unordered = "no barrier" if mishap.spread == "thread" else "nothing"
            clash = f"while {write.who} writes that cell at {where}, with {unordered} between them"
            if second:
                also = spoken(settings({d: second.rounds[d] for d in apart if d in second.rounds}))
                clash = f"but {where} and {also} write different values to that cell at once"
        remedy = self._for_race(write, apart, loops)
        if write.name != access.name:
            clash += f": TVM has {write.name} reuse the storage of {access.name}"
        message = f"{access}, {clash}.{self._outcome(mishap)} {remedy}"
        places = [write.stage, *loops]
        return self._made(
            "race", access, f"race on {access.name}", message, also=places, other=write
        )

    def _for_race(self, write: Told, apart: Sequence[Dimension], loops: Sequence[Path]) -> str:
        subject, name = self._subject, write.name
        if not apart:
            return f"Give each of them cells of its own in {name}."
        spread, tags = apart[0].spread, listed(each.name for each in apart)
        named = self._loop_names(loops, tags)
        if write.batch.action.updated and any(subject.schedule.itervar(p).reduces for p in loops):
            return f"{named} runs over a reduction: keep it serial, or rfactor it first."
        is_guest = bool(loops) and loops[0][0] != write.stage and not write.memory.is_argument
        if spread == "lane" and (remedy := self._out_of_vector(write)):
            return remedy
        if spread == "thread" and not write.memory.is_argument and (is_guest or not loops):
            return (
                f"Every {tags} repeats {write.who} in one {name}: bind one of its own loops to "
                f'{tags}, or give it the scope "local".'
            )
        undone = {"lane": "vectorize", "parallel": "parallelize"}.get(spread, "bind")
        return f"Give each round of {named} cells of its own in {name}, or do not {undone} it."

    def _out_of_vector(self, write: Told) -> str:
        """The remedy for a buffer that is written and read in each lane of one loop."""
        nest, itervar = self._subject.nest, self._subject.schedule.itervar
        if write.stage is None or write.memory.is_argument:
            return ""
        readers = nest.running_consumers(write.stage)
        theirs = {loop for reader in readers for loop in nest.outward(nest.innermost(reader))}
        for loop in nest.outward(nest.innermost(write.stage)):
            if itervar(loop).kind == Kind.VECTORIZED and loop in theirs:
                outer = nest.parent[loop]
                return (
                    f"{write.who} is computed inside the vectorized loop {itervar(loop).name}; "
                    f"compute it at {itervar(outer).name if outer else 'the root'}."
                )
        return ""

    def hole(self, promise: Promise, memory: Holder, element: tuple[int, ...]) -> Finding:
        who, loops = (
            self._subject.stages[promise.stage].name,
            diagonals.unified(self._subject, promise.stage),
        )
        remedy = "Let its loops, and the conditions around it, reach every value of its axes."
        remedy = diagonals.remedy(self._subject, loops) if loops else remedy
        message = (
            f"{who} never writes {memory.name}{shape_text(element)}, which its axes cover, so the "
            f"output keeps what it held. {remedy}"
        )
        at: list[int | Path] = [promise.stage, *loops]
        summary = f"leaves part of {memory.name} unwritten"
        witness = Witness(memory.name, element)
        return self._witnessed("error", "unwritten-read", at, summary, message, witness)

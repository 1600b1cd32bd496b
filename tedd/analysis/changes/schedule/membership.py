"""Stages that came or went, and what for: caches, factored reductions, inlining and the like."""

from collections.abc import Sequence
from typing import NamedTuple

from tedd.analysis.changes.arrows import quoted
from tedd.analysis.changes.schedule.log import ChangeLog
from tedd.analysis.changes.schedule.stages import StagePairs, copy_of
from tedd.analysis.wording import loop_name, shape_text, tensor_bytes
from tedd.base.groups import grouped
from tedd.base.phrases import some
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData, Stage, stage_id

_LONGEST_STATEMENT = 60


def buffer_size(schedule: ScheduleData, stage: Stage) -> str:
    holders = (schedule.tensor(t.same_buffer) if t.same_buffer else t for t in stage.outputs)
    return " + ".join(filter(None, map(tensor_bytes, holders)))


def names(schedule: ScheduleData, numbers: list[int]) -> str:
    return some([schedule.stages[number].name for number in numbers])


def _title(stage: Stage) -> str:
    """A statement has no name of its own, so it is quoted."""
    if stage.placement == "input":
        return f"input {stage.name}"
    if stage.op in ("compute", "block") or (stage.name and not stage.compute):
        return stage.name
    line = (stage.compute or stage.op).partition("\n")[0]
    return f"`{line[:_LONGEST_STATEMENT]}{'…' * (len(line) > _LONGEST_STATEMENT)}`"


class _Purpose(NamedTuple):
    """Why a stage was added."""

    kind: str
    message: str
    rewritten: Sequence[int] = ()
    """The stages whose bodies it changed."""
    takes_loops: bool = False
    """It also took some of their loops."""


def tell_added(log: ChangeLog) -> None:
    arrivals = _Arrivals(log.stages)
    for number in log.stages.added:
        kind, message, rewritten, takes_loops = arrivals.purpose(number)
        log.rewritten.update(rewritten)
        log.relooped.update(rewritten if takes_loops else ())
        before = tuple(stage_id(log.stages.was[n]) for n in rewritten)
        after = tuple(map(stage_id, (number, *rewritten)))
        log.add(Change(kind, message, before, after), number, *rewritten)


def tell_new_bodies(log: ChangeLog, edited: set[int]) -> None:
    """An edit may be in the part of a stage's work that a new one has taken over."""
    for number in log.stages.added:
        stage = log.stages.new.stages[number]
        if number in edited and stage.compute and stage.copy != "plain":
            message = f"{stage.name}: body {quoted(stage.compute)}"
            log.add(Change("body", message, (), (stage_id(number),)), number)


class _Arrivals:
    def __init__(self, stages: StagePairs) -> None:
        self.stages, self.new = stages, stages.new
        self.held = grouped(sorted(stages.was), lambda n: self.new.stages[n].inside)

    def purpose(self, number: int) -> _Purpose:
        stage = self.new.stages[number]
        if stage.op == "block" and (held := self.held.get(number)):
            message = f"{names(self.new, held)} wrapped in a block {stage.name}"
            return _Purpose("blockized", message, held)
        readers = [n for n in self.stages.new_nest.consumers[number] if n in self.stages.was]
        shares = (self.share_of(reader, stage) for reader in readers if stage.outputs)
        return (
            next(filter(None, shares), None)
            or self.copy(number, readers)
            or _Purpose("added", f"{_title(stage)} added{self.where(stage, stage)}")
        )

    def where(self, stage: Stage, writer: Stage) -> str:
        """Such as " at C.k.outer: 4 KiB"."""
        if stage.placement == "inline":
            return ", inlined"
        place = f" at {loop_name(self.new, stage.attach)}" if stage.attach else ""
        size = buffer_size(self.new, writer) if stage.op in ("compute", "block") else ""
        return f"{place}: {size}" if size else place

    def share_of(self, reader: int, stage: Stage) -> _Purpose | None:
        """TVM names a stage after the reader from which it takes over some of the work."""
        was, now = self.stages.old.stages[self.stages.was[reader]], self.new.stages[reader]
        if was.init and not now.init and stage.name.startswith(f"{was.name}_init"):
            under = f" under {self.new.itervar(stage.attach).name}" if stage.attach else ""
            message = f"{was.name} decomposed into {stage.name} and {now.name}{under}"
            return _Purpose("decomposed", message, [reader])
        if stage.name in (f"{was.name}.rf", f"{was.name}_rf"):
            made = f"{stage.name} {shape_text(stage.outputs[0].shape)}{self.where(stage, stage)}"
            return _Purpose(
                "rfactor", f"{was.name}: reduction factored into {made}", [reader], True
            )
        if stage.name == f"{was.name}.{stage.scope}" and copy_of(now):
            text = f"caches the writes of {was.name} in {stage.scope}{self.where(stage, stage)}"
            return _Purpose("cache", f"{stage.name} added, which {text}", [reader], True)
        return None

    def copy(self, number: int, readers: list[int]) -> _Purpose | None:
        stage = self.new.stages[number]
        if not copy_of(stage):
            return None
        is_plain = stage.copy == "plain"
        start = f"{stage.name} added, which {'caches' if is_plain else 'reindexes'}"
        source, former = stage.inputs[0], self.stages.former_tensor((number, 0))
        read, written = self.new.tensor(source).name, stage.outputs[0].name
        if former and self.stages.old.tensor(former).name == written != read:
            writer = self.new.stages[source[0]]
            text = f"the writes of {writer.name} in {writer.scope}{self.where(stage, writer)}"
            return _Purpose("cache", f"{start} {text}", [self.stages.became[former[0]]])
        users = names(self.new, self.stages.new_nest.consumers[number])
        text = f"{read} in {stage.scope}" + f" for {users}" * bool(users) + self.where(stage, stage)
        return _Purpose("cache", f"{start} {text}", () if is_plain else readers)


def tell_removed(log: ChangeLog) -> None:
    stages = log.stages
    old, heirs, place = stages.old, _heirs(stages), 0
    for number, stage in enumerate(old.stages):
        place = stages.became.get(number, place)
        if number in stages.became:
            continue
        into = heirs.get(number, [])
        log.rewritten.update(into)
        if into:
            kind, message = "inlined", f"{stage.name} inlined into {names(stages.new, into)}"
        else:
            kind, message = "removed", f"{_title(stage)} removed"
        after = tuple(map(stage_id, into))
        log.add(Change(kind, message, (stage_id(number),), after), *into, place=place)


def _heirs(stages: StagePairs) -> dict[int, list[int]]:
    """For each block that is gone, those that now read what it read or write what it wrote."""
    old, new = stages.old, stages.new
    found: dict[int, list[int]] = {}
    gone = [n for n in stages.removed if old.stages[n].op == "block" and old.stages[n].outputs]
    for number in gone:
        written = {tensor.name for tensor in old.stages[number].outputs}
        producers = [
            heir
            for source, _ in old.stages[number].inputs
            for heir in ([stages.became[source]] if source in stages.became else [])
            if written.isdisjoint(t.name for t in old.stages[source].outputs)
        ]
        found[number] = [n for n in producers if written & {t.name for t in new.stages[n].outputs}]
    for number in reversed(gone):
        stage = old.stages[number]
        if not found[number]:
            for reader in stages.old_nest.consumers[number]:
                if reader not in stages.became:
                    found[number] += found.get(reader, [])
                elif _absorbed(stages, stage, reader):
                    found[number].append(stages.became[reader])
        found[number] = list(dict.fromkeys(found[number]))
    return found


def _absorbed(stages: StagePairs, producer: Stage, reader: int) -> bool:
    """Whether a stage now reads, in place of a producer's buffer, all that the producer read."""
    now = stages.new.stages[stages.became[reader]]
    read = {stages.former_tensor(path) for path in now.inputs}
    touched = {tensor.name for tensor in (*now.outputs, *map(stages.new.tensor, now.inputs))}
    return touched.isdisjoint(tensor.name for tensor in producer.outputs) and read.issuperset(
        path for path in producer.inputs if path[0] in stages.became
    )

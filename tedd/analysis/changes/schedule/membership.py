"""Stages that came or went, and what for: caches, factored reductions, inlining and the like."""

from tedd.analysis.changes.phrases import some
from tedd.analysis.changes.schedule.log import Log
from tedd.analysis.changes.schedule.stages import StagePairs, copy_indices
from tedd.analysis.changes.sequences import grouped
from tedd.analysis.wording import loop_name, shape_text, tensor_bytes
from tedd.model.change import Change
from tedd.model.schedule import Schedule, Stage, stage_id

_LONGEST_STATEMENT = 60


def buffer_size(schedule: Schedule, stage: Stage) -> str:
    holders = (schedule.tensor(t.same_buffer) if t.same_buffer else t for t in stage.outputs)
    return " + ".join(filter(None, map(tensor_bytes, holders)))


def names(schedule: Schedule, numbers: list[int]) -> str:
    return some([schedule.stages[number].name for number in numbers])


def _title(stage: Stage) -> str:
    """A statement has no name of its own, so it is quoted."""
    if stage.placement == "input":
        return f"input {stage.name}"
    if stage.op in ("compute", "block") or (stage.name and not stage.compute):
        return stage.name
    line = (stage.compute or stage.op).partition("\n")[0]
    return f"`{line[:_LONGEST_STATEMENT]}{'…' * (len(line) > _LONGEST_STATEMENT)}`"


def tell_added(log: Log) -> None:
    arrivals = _Arrivals(log)
    for number in log.stages.added:
        arrivals.tell(number)


class _Arrivals:
    def __init__(self, log: Log) -> None:
        self.log, self.stages, self.new = log, log.stages, log.stages.new
        self.held = grouped(self.stages.was, lambda n: self.new.stages[n].inside)

    def old(self, number: int) -> Stage:
        return self.stages.old.stages[self.stages.was[number]]

    def tell(self, number: int) -> None:
        stage = self.new.stages[number]
        readers = [n for n in self.stages.new_nest.consumers[number] if n in self.stages.was]
        kind, message, rewritten = (
            self.wrapper(number)
            or self.copy(number, readers)
            or self.part_of_reader(number, readers)
            or ("added", f"{_title(stage)} added{self.where(stage, stage)}", [])
        )
        self.log.rewritten.update(rewritten)
        before = tuple(stage_id(self.stages.was[n]) for n in rewritten)
        after = tuple(map(stage_id, (number, *rewritten)))
        self.log.add(Change(kind, message, before, after), number, *rewritten)

    def where(self, stage: Stage, writer: Stage) -> str:
        """Such as " at C.k.outer: 4 KiB"."""
        place = f" at {loop_name(self.new, stage.attach)}" if stage.attach else ""
        if stage.placement == "inline":
            return ", inlined"
        size = buffer_size(self.new, writer) if stage.op in ("compute", "block") else ""
        return f"{place}: {size}" if size else place

    def wrapper(self, number: int) -> tuple[str, str, list[int]] | None:
        stage, held = self.new.stages[number], sorted(self.held.get(number, []))
        if stage.op == "block" and held:
            return "blockized", f"{names(self.new, held)} wrapped in a block {stage.name}", held
        return None

    def copy(self, number: int, readers: list[int]) -> tuple[str, str, list[int]] | None:
        stage = self.new.stages[number]
        indices = copy_indices(self.new, stage)
        if not indices:
            return None
        reindexed = indices[0] != indices[1]
        verb = "reindexes" if reindexed else "caches"
        source, former = stage.inputs[0], self.stages.former_tensor((number, 0))
        if former and self.stages.old.tensor(former).name == stage.outputs[0].name != (
            self.new.tensor(source).name
        ):
            writer = self.new.stages[source[0]]
            text = (
                f"{verb} the writes of {writer.name} in {writer.scope}{self.where(stage, writer)}"
            )
            rewritten = [self.stages.became[former[0]]]
        else:
            users = self.stages.new_nest.consumers[number]
            text = f"{verb} {self.new.tensor(source).name} in {stage.scope}"
            text += f" for {names(self.new, users)}" * bool(users) + self.where(stage, stage)
            rewritten = readers if reindexed else []
        return "cache", f"{stage.name} added: {text}", rewritten

    def part_of_reader(self, number: int, readers: list[int]) -> tuple[str, str, list[int]] | None:
        """A stage that took over some of the work of the stage that reads it."""
        stage = self.new.stages[number]
        for reader in readers:
            was, now = self.old(reader), self.new.stages[reader]
            if not stage.name.startswith(was.name) or not stage.outputs:
                continue
            where = self.where(stage, stage)
            if was.init and not now.init and stage.name.startswith(f"{was.name}_init"):
                where = where.partition(":")[0]
                return (
                    "decomposed",
                    f"{was.name} decomposed into {stage.name}{where} and {now.name}",
                    [reader],
                )
            if stage.name in (f"{was.name}.rf", f"{was.name}_rf"):
                shape = shape_text(stage.outputs[0].shape)
                return (
                    "rfactor",
                    f"{was.name}: reduction factored into {stage.name} {shape}{where}",
                    [reader],
                )
            if self.new.dialect == "te" and stage.name == f"{was.name}.{stage.scope}":
                text = f"caches the writes of {was.name} in {stage.scope}{where}"
                return "cache", f"{stage.name} added: {text}", [reader]
        return None


def tell_removed(log: Log) -> None:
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

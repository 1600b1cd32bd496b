"""What happened to loops: splits, fusions, their order, their extents and their annotations."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.schedule.log import ChangeLog
from tedd.analysis.changes.schedule.loops import LoopChange, LoopPairs, rounds
from tedd.analysis.changes.sequences import equal_tokens
from tedd.analysis.wording import size_text
from tedd.base.phrases import some
from tedd.model.schedule import IterVar, Kind, Path, Relation, ScheduleData

_MOST_LOOPS = 24
_STYLES = {
    Kind.UNROLLED: "unrolled",
    Kind.VECTORIZED: "vectorized",
    Kind.PARALLELIZED: "parallel",
    Kind.TENSORIZED: "tensorized",
}
_PLAIN = IterVar("", 0, Kind.DATA_PAR)


def tell_loops(log: ChangeLog, loops: LoopPairs) -> None:
    for step in loops.steps:
        is_consequence = step.stage in log.relooped or (
            loops.share_loops and step.stage in loops.moved
        )
        if step.kind != "Other" or not is_consequence:
            log.of_loops(step.stage, *_told(loops.new, step), step.gone, step.targets)
    _tell_order(log, loops)
    if loops.share_loops:
        _tell_extents(log, loops)
    else:
        for number in loops.nests:
            _tell_axes(log, loops, number)
    _tell_settings(log, loops)


def sized(loops: Iterable[IterVar]) -> list[str]:
    return [loop.name + ("" if loop.extent is None else f" ({loop.extent})") for loop in loops]


def _told(schedule: ScheduleData, step: LoopChange) -> tuple[str, str]:
    parts = list(map(schedule.itervar, step.targets))
    sources, targets = (some(sized(ends), _MOST_LOOPS) for ends in (step.sources, parts))
    if step.kind == "Split":
        return (
            "split",
            f"{sources} split into {' x '.join(sized(parts))}{_tail(schedule, step, parts)}",
        )
    if step.kind == "Fuse":
        return "fused", f"{' x '.join(sized(step.sources))} fused into {targets}"
    if step.kind == "Transform" and step.relation:
        return "layout", f"{sources} laid out as {targets} by {step.relation.text}"
    noun = "loops" if len(step.sources or parts) > 1 else "loop"
    if sources and targets:
        return "replaced", f"{noun} {sources} replaced by {targets}"
    kind = "added" if targets else "removed"
    return kind, f"{noun} {sources}{targets} {kind}"


def _tail(schedule: ScheduleData, step: LoopChange, parts: list[IterVar]) -> str:
    whole, inner = rounds(step.sources), rounds(parts[1:])
    tail = step.relation.tail if step.relation else whole and inner and whole % inner
    unguarded = step.relation and step.relation.unguarded
    if tail and schedule.dialect == "tensorir":
        unguarded = unguarded or not any(stage.predicate for stage in schedule.stages)
    return f", tail {tail}" * bool(tail) + ", unguarded" * bool(unguarded)


def _tell_order(log: ChangeLog, loops: LoopPairs) -> None:
    told: set[Path] = set()
    for number, (old, new) in loops.nests.items():
        position = {loop: n for n, loop in enumerate(old)}
        ranks = {
            loop: (position[descent.first], descent.place)
            for loop in new
            if (descent := loops.descent.get(loop)) and descent.first in position
        }
        expected = sorted(ranks, key=ranks.__getitem__)
        displaced = [now for now, was in zip(ranks, expected, strict=True) if now != was]
        if not told.issuperset(displaced) and not (loops.share_loops and number in loops.moved):
            told.update(displaced)
            text = some([loops.new.itervar(loop).name for loop in new], _MOST_LOOPS)
            before = [loops.was[loop] for loop in displaced if loop in loops.was]
            log.of_loops(number, "reordered", f"loops reordered to {text}", before, displaced)


def _range_change(was: IterVar, now: IterVar) -> str:
    texts = [
        f"{what} {arrow(size_text(old), size_text(new))}"
        for what, old, new in (("extent", was.extent, now.extent), ("start", was.min, now.min))
        if old != new and old is not None and new is not None
    ]
    return f"{now.name} {', '.join(texts)}" if texts else ""


def _tell_ranges(
    log: ChangeLog, loops: LoopPairs, number: int, pairs: list[tuple[Path, Path]]
) -> None:
    texts = {
        (old, new): text
        for old, new in pairs
        if (text := _range_change(loops.old.itervar(old), loops.new.itervar(new)))
    }
    if texts:
        before, after = zip(*texts, strict=True)
        log.of_loops(number, "extent", some(list(texts.values())), before, after)


def _tell_extents(log: ChangeLog, loops: LoopPairs) -> None:
    """A block's extents are as written. One that is an expression may only name other loops now."""
    seen: set[Path] = set()
    for number, (_, new) in loops.nests.items():
        if number not in loops.moved:
            respelled = loops.respelled(number)
            pairs = [
                (loops.was[loop], loop)
                for loop in new
                if loop in loops.was and loop not in seen
                if not (respelled and isinstance(loops.new.itervar(loop).extent, str))
            ]
            seen.update(new)
            _tell_ranges(log, loops, number, pairs)


def _axes(loops: LoopPairs, number: int) -> list[tuple[Path, Path]]:
    """The itervars that a TE stage has on both sides, loops or not."""
    was = loops.stages.was[number]
    old = [itervar.name for itervar in loops.old.stages[was].itervars]
    new = [itervar.name for itervar in loops.new.stages[number].itervars]
    return [((was, i), (number, j)) for i, j in equal_tokens(old, new)]


def _tell_axes(log: ChangeLog, loops: LoopPairs, number: int) -> None:
    """TE infers extents. What its author chose is the ranges of reductions, and each relation."""
    old = {t: r for r in loops.old.stages[loops.stages.was[number]].relations for t in r.targets}
    new = {t: r for r in loops.new.stages[number].relations for t in r.targets}
    pairs = _axes(loops, number)
    roots = [(a, b) for a, b in pairs if b not in new and loops.new.itervar(b).reduces]
    _tell_ranges(log, loops, number, roots)
    for was, now in pairs:
        if was in old and now in new and now == new[now].targets[0]:
            before, after = _recipe(loops.old, old[was]), _recipe(loops.new, new[now])
            if before != after:
                kind = {"Split": "split", "Fuse": "fused"}.get(new[now].kind, "layout")
                text = f"{arrow(before, after)}, giving "
                text += " x ".join(sized(map(loops.new.itervar, new[now].targets)))
                log.of_loops(number, kind, text, old[was].targets, new[now].targets)


def _recipe(schedule: ScheduleData, relation: Relation) -> str:
    sources = ", ".join(schedule.itervar(path).name for path in relation.sources)
    words = [f"{relation.kind.lower()} of {sources}", relation.text]
    words += [f"by factor {relation.factor}"] * (relation.factor is not None)
    words += [f"in {relation.nparts} parts"] * (relation.nparts is not None)
    return " ".join(filter(None, words)) + ", unguarded" * relation.unguarded


def _tell_settings(log: ChangeLog, loops: LoopPairs) -> None:
    was = dict(loops.was)
    if loops.share_loops:
        for step in loops.steps:
            successors = _successors(loops, step)
            was |= successors
            _tell_lost_settings(log, loops, step, set(successors.values()))
    else:
        was |= {now: old for number in loops.nests for old, now in _axes(loops, number)}
    for number, stage in enumerate(loops.new.stages):
        for n, now in enumerate(stage.itervars):
            path = (number, n)
            if path in was or (now.index >= 0 and (path in loops.descent or _is_new(log, number))):
                before = [was[path]] if path in was else []
                old = loops.old.itervar(was[path]) if before else _PLAIN
                for kind, text in _settings(old, now):
                    log.of_loops(number, kind, f"{now.name} {text}", before, [path])


def _successors(loops: LoopPairs, step: LoopChange) -> dict[Path, Path]:
    """For the loops that simply took the place of another, that one."""
    if len(step.gone) == len(step.targets):
        return dict(zip(step.targets, step.gone, strict=True))
    found = {}
    for target in step.targets:
        name = loops.new.itervar(target).name
        for loop in step.gone:
            former = loops.old.itervar(loop).name
            if name.removesuffix("_fused") == former or former.removesuffix("_fused") == name:
                found[target] = loop
    return found


def _tell_lost_settings(
    log: ChangeLog, loops: LoopPairs, step: LoopChange, kept: set[Path]
) -> None:
    """What a loop had, and none of those that replace it has."""
    heirs = list(map(loops.new.itervar, step.targets))
    for path in step.gone:
        if heirs and path not in kept:
            was = loops.old.itervar(path)
            rest = replace(
                was,
                kind=was.kind if any(heir.kind == was.kind for heir in heirs) else Kind.DATA_PAR,
                thread=was.thread if any(heir.thread == was.thread for heir in heirs) else None,
                annotations=tuple(
                    a for a in was.annotations if any(a in h.annotations for h in heirs)
                ),
            )
            for kind, text in _settings(was, rest):
                log.of_loops(step.stage, kind, f"{was.name} {text}", [path], ())


def _is_new(log: ChangeLog, number: int) -> bool:
    """Whether a stage's loops are its author's, and not copies that a primitive made."""
    copied = ("decomposed", "rfactor")
    return number in log.stages.was or log.changes[log.causes[number]].kind not in copied


def _settings(was: IterVar, now: IterVar) -> Iterator[tuple[str, str]]:
    if was.thread != now.thread:
        previous = f" instead of {was.thread}" if was.thread else ""
        yield (
            "bound",
            f"bound to {now.thread}{previous}" if now.thread else f"unbound from {was.thread}",
        )
    old, new = _style(was), _style(now)
    if old != new:
        kind = _STYLES[now.kind if new else was.kind]
        old = old.removeprefix("made ")
        yield kind, f"no longer {old}" if not new else new + f" instead of {old}" * bool(old)
    if text := annotation_change(was.annotations, now.annotations):
        yield "annotation", text


def _style(loop: IterVar) -> str:
    style = "made parallel" if loop.kind == Kind.PARALLELIZED else _STYLES.get(loop.kind, "")
    return f"{style} with {loop.intrin}" if style and loop.intrin else style


def annotation_change(old: Iterable[str], new: Iterable[str]) -> str:
    lost = ", ".join(text for text in old if text not in new)
    gained = ", ".join(text for text in new if text not in old)
    if lost and gained:
        return arrow(lost, gained)
    return f"gains {gained}" if gained else f"loses {lost}" if lost else ""

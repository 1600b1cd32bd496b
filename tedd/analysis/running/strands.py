"""The programs of a trace, each as the line of versions that its steps made of it."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from tedd.analysis.trace.outline import Outline
from tedd.model.trace import State

_MOST_PROBES = 4
"""Versions that are tried in a stretch whose two ends cannot be built."""


@dataclass(eq=False)
class Rendition:
    """One version of a program."""

    state: State
    parent: "Rendition | None"
    number: int
    """The step that made it, or else the first that was given it."""
    is_made: bool
    """False at the start, and after an edit that nothing recorded."""


def _key(state: State) -> Hashable:
    return tuple(state.digests.items()), state.attributes


def strands_of(
    outline: Outline, around: int | None, start: Rendition | None
) -> list[list[Rendition]]:
    """From each first version to each last one, among the steps that ran directly in `around`.

    A step goes on from whichever version it was given, so two pipelines over one model share only
    their start, and a schedule continues the module that it was made from.
    """
    known = {_key(start.state): start} if start else {}
    latest = {outline.steps[around].subject: start} if start and around is not None else {}
    made: list[Rendition] = []
    for number in _flattened(outline, around):
        step = outline.steps[number]
        given = step.before or step.after
        if step.kind == "codegen" or not given.digests:
            continue
        if step.kind == "primitive" and step.subject in outline.dropped:
            continue
        if (edition := known.get(_key(given))) is None:
            edition = Rendition(given, latest.get(step.subject), number, False)
        if step.before and step.changed and step.after.digests:
            known[_key(given)] = edition
            if step.name != "InferType":  # Relay's importers run it on hundreds of fragments.
                made.append(edition := Rendition(step.after, edition, number, True))
            given = step.after
        known[_key(given)] = latest[step.subject] = edition
    lines = [_line_to(each) for each in made]
    inner = {id(each) for line in lines for each in line[:-1]}
    return sorted(
        (line for line in lines if id(line[-1]) not in inner),
        key=lambda line: [each.number for each in line],
    )


def _flattened(outline: Outline, around: int | None) -> Iterator[int]:
    """A pass that only runs others, as a Sequential does, gives way to those."""
    number, end = (0, len(outline.steps)) if around is None else (around + 1, outline.ends[around])
    while number < end:
        if outline.only_runs_others(number):
            number += 1
        else:
            yield number
            number = outline.ends[number]


def _line_to(edition: Rendition) -> list[Rendition]:
    line = [edition]
    while line[-1].parent:
        line.append(line[-1].parent)
    return line[::-1]


def narrowed(count: int, is_same: Callable[[int], bool | None]) -> tuple[int, int | None]:
    """The last of `count` versions that is known to agree with the first, and the first not to.

    `is_same` is None for one that cannot be built. Only such ones, or untried ones among them, are
    left between the two.
    """
    good, bad, probes = 0, count, 0
    skipped: set[int] = set()
    while runs := _runs(n for n in range(good + 1, bad) if n not in skipped):
        beside = [run for run in runs if run[0] == good + 1 or run[-1] == bad - 1]
        if (probes := probes + (not beside)) > _MOST_PROBES:
            break
        run = max(beside or runs, key=len)
        tried = run[-1] if run[-1] == count - 1 else run[len(run) // 2]
        verdict = is_same(tried)
        if verdict is None:
            skipped.add(tried)
        else:
            good, bad = (tried, bad) if verdict else (good, tried)
    return good, bad if bad < count else None


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    """The stretches of neighbours."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in group] for _, group in groups]

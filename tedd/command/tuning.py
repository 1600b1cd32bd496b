"""What the commands make of a meta_schedule folder, or of its saved candidates."""

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from tedd.analysis.tuning import traits_of
from tedd.api import candidates
from tedd.base.phrases import counted
from tedd.command import traces
from tedd.command.inputs import open_input
from tedd.command.output import Answer, as_json
from tedd.errors import InputError
from tedd.formats.kinds import is_database
from tedd.loading.inputs import Opened
from tedd.trace import Trace
from tedd.tuning import Candidate, Candidates


def chosen(paths: Sequence[str], options: Namespace) -> list[Opened]:
    """The candidates that --candidate names: of one input, or one of each."""
    numbers, wanted = options.candidate, 2 if options.command == "diff" else 1
    if len(numbers) != wanted:
        raise InputError(f"give --candidate {'twice' if wanted == 2 else 'once'}")
    held = [_candidates_in(path, options) for path in paths]
    return [
        Opened(_numbered(found, number).snapshot, options.function)
        for found, number in zip((held * 2)[:wanted], numbers, strict=True)
    ]


def about(found: Candidates) -> str:
    return counted(len(found), "candidate")


def summarise(found: Candidates) -> Answer:
    return Answer(found, lambda: as_json(_data(found))(), about=about(found))


def summarise_folder(path: str) -> Answer:
    """The JSON also has the summary of the best records' steps, as that of a trace does."""
    found = candidates(path)

    def data() -> str:
        has_best = any(each.seconds is not None for each in found)
        steps = json.loads(traces.summarise(Trace.replay(path)).json()) if has_best else {}
        return as_json({**_data(found), **steps})()

    return Answer(found, data, about=about(found))


def _candidates_in(path: str, options: Namespace) -> Candidates:
    found = candidates(path) if is_database(path) else open_input(path, options).content
    if not isinstance(found, Candidates):
        raise InputError(f"--candidate is for a meta_schedule folder, and {path} is none")
    return found


def _numbered(found: Candidates, number: int) -> Candidate:
    for each in found:
        if each.number == number:
            return each
    raise InputError(f"there is no candidate {number}; `tedd inspect` lists their numbers")


def _data(found: Candidates) -> dict[str, Any]:
    return {"candidates": list(map(_row, found))}


def _row(candidate: Candidate) -> dict[str, Any]:
    row = {key: getattr(candidate, key) for key in ("number", "workload", "seconds", "failed")}
    if isinstance(candidate.content, str):
        return {**row, "problem": candidate.content}
    traits = traits_of(candidate.content)
    tiles = {each.name: each.values for each in traits if each.unit == "tile"}
    others = {each.name: each.values[0] for each in traits if each.unit != "tile"}
    return {**row, "tiles": tiles, "figures": others}

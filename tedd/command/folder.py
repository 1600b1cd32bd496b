"""A command on every file of a folder. One bad file does not stop the rest."""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tedd.base.files import format_of, path_text, write_whole
from tedd.base.progress import progress
from tedd.command import commands, terminal
from tedd.command.arguments import FIGURE_FORMATS
from tedd.command.inputs import is_plain_folder
from tedd.command.output import (
    Answer,
    as_json,
    check_destination,
    check_folder,
    deliver,
    protect,
    requested_format,
)
from tedd.command.pairs import pairs_among
from tedd.command.status import BAD_INPUT, OK
from tedd.errors import FileError, InputError, TeddError
from tedd.figure import Figure
from tedd.trace import Trace
from tedd.views.prose import Emphasised, Prose, joined

_PICTURES = ("html", "svg", "png", "pdf", "dot")
_INDEX = "index.html"
_LONGEST_NAME = 200
"""Bytes, which leaves room for a counter and a suffix within a file system's 255."""

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    title: str
    stem: str
    """What its output file is called, less the suffix."""
    command: commands.Command
    paths: Sequence[str]


def run_on_folder(options: Namespace) -> int:
    jobs = _jobs(options)
    inputs = [path for job in jobs for path in job.paths]
    if options.output is not None and options.formats == FIGURE_FORMATS:
        options.format = options.format or "html"
        return _save_each(jobs, inputs, options)
    if options.format is not None:
        raise InputError("--format is for the files that are saved; add -o FOLDER")
    if options.output is not None:
        check_destination(options.output, options.formats, inputs)
    return deliver(_joined(jobs, options), options)


def _jobs(options: Namespace) -> list[Job]:
    if len(options.inputs) == 2:
        return _across(*options.inputs)
    (folder,) = options.inputs
    files = _files(folder)
    command = commands.COMMANDS[options.command]
    singles = [Job(name, name, command, [path]) for name, path in files.items()]
    pairs = [
        Job(f"{old} → {new}", f"{old}.diff", commands.diff_command, [files[old], files[new]])
        for old, new in pairs_among(list(files))
    ]
    if options.command == "diff" and not pairs:
        raise InputError(
            f"{folder} has no pairs; name them *_bp and *_ap, or *before* and *after*, "
            "or pass two files"
        )
    return {"draw": singles + pairs, "diff": pairs}.get(options.command, singles)


def _across(before: str, after: str) -> list[Job]:
    """The files of two folders, by name. One that is missing on a side is reported in its turn."""
    if not (is_plain_folder(before) and is_plain_folder(after)):
        raise InputError("cannot compare a folder with a file; pass two files, or two folders")
    return [
        Job(
            name,
            name,
            commands.diff_command,
            [os.path.join(side, name) for side in (before, after)],
        )
        for name in sorted({*_files(before), *_files(after)})
    ]


def _files(folder: str) -> dict[str, str]:
    """The path of each input by name: not hidden files, pictures, pipes or plain subfolders."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}; check the path") from error
    paths = {name: os.path.join(folder, name) for name in names if not name.startswith(".")}
    files = {name: path for name, path in paths.items() if _is_input(path)}
    if not files:
        raise InputError(f"{folder} has no files to read; subfolders are not searched")
    return files


def _is_input(path: str) -> bool:
    if os.path.isdir(path):
        return not is_plain_folder(path)
    return format_of(path) not in _PICTURES and (os.path.isfile(path) or not os.path.exists(path))


def _attempts(jobs: list[Job], work: Callable[[Job], T]) -> Iterator[tuple[Job, T | None, str]]:
    """Each job with what `work` gives for it, or else with None and the reason."""
    for done, job in enumerate(jobs):
        try:
            with progress(terminal.bar(done, len(jobs), job.title), at_once=True):
                result = work(job)
        except (TeddError, MemoryError) as error:
            problem = terminal.error_line(error)
            named = len(job.paths) == 1 and job.paths[0] in problem
            terminal.say(problem if named else f"{job.title}: {problem}")
            yield job, None, problem
        except Exception:  # A bug of ours, which must not pass for a fault of this file.
            terminal.say(f"stopped at {job.title}")
            raise
        else:
            yield job, result, ""


def _joined(jobs: list[Job], options: Namespace) -> Answer:
    """The answers as one: text under a heading for each, or a JSON object by title."""
    wants_json = requested_format(options) == "json"

    def work(job: Job) -> tuple[str | Prose, int]:
        answer = job.command(job.paths, options)
        return answer.json() if wants_json else answer.text(), answer.status

    sections, data, status = [], {}, OK
    for job, result, problem in _attempts(jobs, work):
        text, code = result or ("", BAD_INPUT)
        status = max(status, code)
        if wants_json:
            data[job.title] = json.loads(str(text)) if result else {"error": problem}
        else:
            body = text if result else f"Not read: {terminal.one_line(problem)}"
            heading = Emphasised(f"==> {terminal.one_line(job.title)} <==", "heading")
            sections.append(joined("\n", [heading, body]))
    return Answer(joined("\n\n", sections), as_json(data), status)


def _save_each(jobs: list[Job], inputs: list[str], options: Namespace) -> int:
    from tedd.render.page.documents import IndexEntry, index_page
    from tedd.render.page.embedding import with_index_link
    from tedd.tuning import Candidates

    names = dict(zip(map(id, jobs), _file_names(jobs, options.format), strict=True))
    protect(inputs, [os.path.join(options.output, name) for name in (*names.values(), _INDEX)])
    _make_folder(options.output, options.inputs)

    def work(job: Job) -> str:
        answer = job.command(job.paths, options)
        path = os.path.join(options.output, names[id(job)])
        if options.format == "html" and isinstance(answer.shown, Figure | Trace | Candidates):
            write_whole(path, with_index_link(answer.shown.html, _INDEX))
        else:
            answer.save(path)
        return answer.about

    entries = [
        IndexEntry(job.title, None if problem else names[id(job)], about or "", problem or None)
        for job, about, problem in _attempts(jobs, work)
    ]
    title = " → ".join(os.path.basename(os.path.abspath(path)) for path in options.inputs)
    index = os.path.join(options.output, _INDEX)
    write_whole(index, index_page(title, entries))
    saved = sum(entry.error is None for entry in entries)
    terminal.show(f"Saved {saved} of {len(entries)}; open {terminal.one_line(index)}")
    return OK if saved == len(entries) else BAD_INPUT


def _file_names(jobs: list[Job], suffix: str) -> Iterator[str]:
    """A name for each job's file that no other has, even on a disk that ignores case."""
    taken = {_INDEX}
    for job in jobs:
        stem = job.stem
        while len(os.fsencode(stem)) > _LONGEST_NAME:
            stem = stem[:-1]
        name, counter = f"{stem}.{suffix}", 1
        while name.casefold() in taken:
            counter += 1
            name = f"{stem}-{counter}.{suffix}"
        taken.add(name.casefold())
        yield name


def _make_folder(folder: str, inputs: Sequence[str]) -> None:
    if not os.path.isdir(path_text(folder)) and format_of(folder) in FIGURE_FORMATS:
        raise InputError(
            f"a folder gives many files, so -o names a folder and not {folder}; "
            f"use -o FOLDER --format {format_of(folder)}"
        )
    protect(inputs, [folder])
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make {folder}: {error.strerror}; choose another folder") from error
    check_folder(folder, folder)

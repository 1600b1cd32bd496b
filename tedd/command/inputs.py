"""From a name on the command line to what it holds."""

import os
import sys
from argparse import Namespace
from fnmatch import fnmatchcase

from tedd.base.files import format_of, read_stream
from tedd.command.pairs import pairs_among
from tedd.errors import FileError
from tedd.formats.kinds import is_database, numbered_files
from tedd.loading.inputs import Opened, open_path, open_text
from tedd.loading.objects import take_snapshot
from tedd.model.candidates import CandidatesData
from tedd.model.trace import TraceData
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule
from tedd.trace import public_trace
from tedd.tuning import public_candidates


def is_plain_folder(path: str) -> bool:
    """Whether `path` is a folder of separate inputs. A meta_schedule database is one input."""
    return path != "-" and os.path.isdir(path) and not is_database(path)


def is_series(options: Namespace) -> bool:
    """Whether the input is numbered dumps: one trace, unless -o asks for a file of each."""
    names = [os.path.basename(path) for _, path in numbered_files(options.inputs[0])]
    is_whole = options.output is None or format_of(options.output) in options.formats
    return len(options.inputs) == 1 and bool(names) and is_whole and not pairs_among(names)


def open_input(path: str, options: Namespace) -> Opened:
    """Open a path or, for "-", standard input. A trace comes as a `Trace`."""
    if path == "-":
        found = open_text(
            _standard_input(), "standard input", options.function, execute=options.exec
        )
    else:
        found = open_path(path, options.function, execute=options.exec)
    if isinstance(found.content, TraceData):
        return found._replace(content=public_trace(found.content))
    if isinstance(found.content, CandidatesData):
        return found._replace(content=public_candidates(found.content))
    return found


def snapshot_of(source: Opened, params: list[str] | None) -> Schedule | Graph:
    """The input's snapshot. In a model, the inputs that match `params` are weights."""
    snapshot = take_snapshot(*source)
    if not params or isinstance(snapshot, Schedule):
        return snapshot
    names = [node.name for node in snapshot.nodes if node.kind == "input"]
    matched = [name for name in names if any(fnmatchcase(name, each) for each in params)]
    return take_snapshot(snapshot, params=[*params, *matched])


def _standard_input() -> str:
    if sys.stdin is None:
        raise FileError("standard input is closed; name a file")
    try:
        return read_stream(sys.stdin.buffer, "standard input")
    except OSError as error:
        raise FileError(f"cannot read standard input: {error.strerror}; name a file") from error

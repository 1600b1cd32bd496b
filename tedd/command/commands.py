"""draw, diff, check, accesses and inspect, each on inputs that are not folders of files."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from tedd.api import NOT_BUILT, accesses, check, draw
from tedd.base.phrases import counted
from tedd.command import summary, traces, tuning
from tedd.command.arguments import TRACE_FORMATS
from tedd.command.inputs import open_input, snapshot_of
from tedd.command.output import Answer, as_json, requested_format
from tedd.command.status import FOUND_ERROR, OK
from tedd.errors import InputError
from tedd.figure import Diff
from tedd.formats.kinds import is_database
from tedd.loading.comparison import compare
from tedd.loading.inputs import Opened
from tedd.loading.objects import is_profile
from tedd.model.culprit import CulpritData
from tedd.model.memory import MemoryFigures
from tedd.model.schedule import ScheduleData
from tedd.readers.digests import comparing
from tedd.readers.kinds import is_live
from tedd.readers.target import aimed_at, read_device
from tedd.render.quoting import visible
from tedd.report import Report
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule
from tedd.trace import Trace
from tedd.tuning import Candidates
from tedd.views.diagram import Options
from tedd.views.diff.view import DiffView
from tedd.views.prose import Prose

if TYPE_CHECKING:
    from tedd.model.profile import ProfileData

Command = Callable[[Sequence[str], Namespace], Answer]

_DIFFERS = "The module did change, in names or beyond this function; `tedd draw` lists how."


def draw_command(paths: Sequence[str], options: Namespace) -> Answer:
    (source,) = _open(paths, options)
    if isinstance(source.content, MemoryFigures):
        return _figures(source, options.target)
    if isinstance(source.content, CulpritData):
        return _culprit(source.content)
    if is_profile(timed := source.content):
        figure = draw(timed, focus=options.focus, function=source.function, **_picture(options))
        return replace(_timings(timed), shown=figure)
    if isinstance(source.content, Candidates):
        return Answer(source.content, source.content.to_json, about=tuning.about(source.content))
    if isinstance(trace := source.content, Trace) and not _wants_one_picture(options):
        as_text = requested_format(options) == "txt"
        shown = trace._prose(unchanged=True) if options.unchanged and as_text else trace
        return Answer(shown, trace.to_json, about=f"trace of {counted(len(trace.steps), 'step')}")
    only_a_step = isinstance(trace, Trace) and _wants_only_a_step(options)
    if only_a_step and (code := traces.generated_code(trace, options.step)):
        return Answer(Prose([visible(code.expandtabs().rstrip())]), as_json({"code": code}))
    snapshot = _snapshot(source, options)
    # Only TVM's own schedule can be lowered, to mark its wrong results.
    is_own = is_live(source.content) and isinstance(snapshot, ScheduleData)
    drawn, function = source if is_own else (snapshot, None)
    figure = draw(drawn, focus=options.focus, function=function, **_picture(options))
    return Answer(figure, snapshot.to_json, about=_about(snapshot))


def diff_command(paths: Sequence[str], options: Namespace) -> Answer:
    with comparing():
        sources = _open(paths, options)
    if len(sources) == 2 and any(is_profile(each.content) for each in sources):
        from tedd.profiles import ProfileDiff

        compared = ProfileDiff(sources[0].content, sources[1].content)
        return Answer(compared, compared.to_json, about=counted(len(compared.changes), "change"))
    differs = False
    if len(sources) == 2:
        old, new = sources
    elif isinstance(trace := sources[0].content, Trace):
        before, after, differs = traces.snapshots_around(trace, options.step, options.function)
        old, new = Opened(before), Opened(after)
    else:
        raise InputError(f"there is nothing to compare {paths[0]} with; name a second input")
    found = compare(old, new, lambda source: _snapshot(source, options), options.function)
    left_out = (*found.left_out, *[_DIFFERS] * differs)
    shown = Options(
        fold=options.fold,
        shapes=options.shapes,
        bookkeeping=options.bookkeeping,
        device=read_device(options.target),
    )
    files = [path if path != "-" and len(paths) == 2 else "" for path in (paths[0], paths[-1])]
    view = DiffView(found.before, found.after, options.view, shown, found.changes, left_out, files)
    figure = Diff(view, options.timeout)
    keys = ("kind", "message", "before", "after")
    told = {"changes": figure.changes} | ({"figures": figure.figures} if figure.figures else {})
    data = {name: [{k: getattr(c, k) for k in keys} for c in each] for name, each in told.items()}
    return Answer(figure, as_json(data), about=counted(len(figure.changes), "change"))


def check_command(paths: Sequence[str], options: Namespace) -> Answer:
    (source,) = _open(paths, options)
    if isinstance(source.content, Trace):
        found = traces.findings(source.content, options.step, options.function, options.target)
        report = Report([*found, NOT_BUILT] if options.build else found)
    else:
        report = check(
            source.content, options.target, function=source.function, build=options.build
        )
    text = report._prose()
    if isinstance(source.content, Trace) and not source.content.steps and not report:
        text = Prose(["Nothing to check: the trace has no steps."])
    status = FOUND_ERROR if any(finding.severity == "error" for finding in report) else OK
    data = {"findings": [asdict(each) for each in report]}
    if report.usage:
        data["usage"] = [asdict(each) for each in report.usage]
    return Answer(text, as_json(data), status)


def accesses_command(paths: Sequence[str], options: Namespace) -> Answer:
    (source,) = _open(paths, options)
    if isinstance(source.content, Trace):
        source = Opened(_snapshot(source, options))
    return _figures(source, options.target)


def _figures(source: Opened, target: str | None = None) -> Answer:
    figures = accesses(source.content, target, function=source.function)
    return Answer(figures, figures.to_json, about=counted(len(figures), "access"))


def _timings(data: "ProfileData") -> Answer:
    from tedd.profiles import public_profile

    timed = public_profile(data)
    return Answer(timed, timed.to_json, about=f"profile of {counted(len(timed.calls), 'call')}")


def _culprit(data: CulpritData) -> Answer:
    from tedd.bisection import public_culprit

    culprit = public_culprit(data)
    return Answer(culprit, culprit.to_json, about="the step that changes a result")


def inspect_command(paths: Sequence[str], options: Namespace) -> Answer:
    is_whole = options.step is None and options.function is None
    if is_whole and not (options.candidate or options.follow) and is_database(paths[0]):
        return tuning.summarise_folder(paths[0])
    (source,) = _open(paths, options)
    if isinstance(source.content, Candidates):
        return tuning.summarise(source.content)
    if requested_format(options) == "html":
        raise InputError("only tuning candidates are listed as a page; use `tedd draw` for others")
    if isinstance(source.content, MemoryFigures):
        return _figures(source)
    if isinstance(source.content, CulpritData):
        return _culprit(source.content)
    if is_profile(source.content):
        return _timings(source.content)
    if isinstance(source.content, Trace) and is_whole:
        return traces.summarise(source.content)
    return summary.summarise(_snapshot(source, options))


COMMANDS: dict[str, Command] = {
    "draw": draw_command,
    "diff": diff_command,
    "check": check_command,
    "accesses": accesses_command,
    "inspect": inspect_command,
}


def _open(paths: Sequence[str], options: Namespace) -> list[Opened]:
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once; name a file for one side")
    if options.candidate:
        sources = tuning.chosen(paths, options)
    else:
        sources = [open_input(path, options) for path in paths]
    if options.step is not None and not any(isinstance(s.content, Trace) for s in sources):
        raise InputError("--step is for a trace; leave it out")
    if options.follow is not None:
        if not all(isinstance(each.content, Trace) for each in sources):
            raise InputError("--follow is for a trace; leave it out, or for a graph use --focus")
        sources = [each._replace(content=each.content.follow(options.follow)) for each in sources]
    return sources


def _snapshot(source: Opened, options: Namespace) -> Schedule | Graph:
    if isinstance(source.content, Trace):
        source = Opened(traces.snapshot_at(source.content, options.step, options.function))
    with aimed_at(vars(options).get("target")):
        return snapshot_of(source, options.params)


def _wants_one_picture(options: Namespace) -> bool:
    """Whether the options make sense only for a single step of a trace."""
    asked = (options.step, options.function, options.view, options.focus)
    return any(each is not None for each in asked) or requested_format(options) not in TRACE_FORMATS


def _wants_only_a_step(options: Namespace) -> bool:
    """Whether the options ask for a step as text, and for no one picture of it."""
    asked = (options.function, options.view, options.focus)
    return all(each is None for each in asked) and requested_format(options) == "txt"


def _picture(options: Namespace) -> dict[str, Any]:
    names = ("view", "target", "fold", "shapes", "bookkeeping", "timeout")
    return {name: getattr(options, name) for name in names}


def _about(snapshot: Schedule | Graph) -> str:
    if isinstance(snapshot, Schedule):
        return f"schedule of {counted(len(snapshot.stages), 'stage')}"
    return f"{snapshot.dialect.capitalize()} graph of {counted(len(snapshot.nodes), 'node')}"

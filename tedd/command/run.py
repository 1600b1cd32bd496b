"""`tedd run`: an unmodified script under a Trace."""

import os
import sys
import types
from argparse import Namespace

from tedd.base.phrases import counted
from tedd.bisection import check_tolerances, search
from tedd.command import terminal
from tedd.command.arguments import TRACE_FORMATS
from tedd.command.output import check_destination
from tedd.command.status import BAD_INPUT, CLOSED_PIPE, FOUND_ERROR, INTERRUPTED, OK
from tedd.errors import FileError, InputError
from tedd.profiles import time_limit
from tedd.render.quoting import visible
from tedd.trace import Trace

_SCRIPT_RAISED = 1


def run_script(options: Namespace) -> int:
    source = _read(options.script)
    if options.output is not None:
        _check_output(options)
    check_tolerances(options.rtol, options.atol)
    time_limit(options.timeout)
    # The script may change folder, replace the standard streams, and fork.
    output = options.output and os.path.abspath(options.output)
    streams, process = (sys.stdout, sys.stderr), os.getpid()
    trace = Trace()
    status = _run_as_main(source, options.script, options.arguments, trace)
    if os.getpid() != process:
        return status
    sys.stdout, sys.stderr = streams
    try:
        shown = trace
        if options.follow is not None:
            shown, status = _followed(trace, options.follow, status)
        if output is not None:
            shown.save(output)
            terminal.say(
                f"saved the trace to {options.output} ({counted(len(shown.steps), 'step')})"
            )
        elif shown is not trace or not options.bisect:
            terminal.show(shown._prose())
        if options.bisect and status != INTERRUPTED:
            found = _bisect(trace, options)
            status = status or found
    except BrokenPipeError:
        return status or CLOSED_PIPE
    except Exception as error:  # Whatever ours is, the script's failure is the one to pass on.
        terminal.say(terminal.error_line(error))
        return status or BAD_INPUT
    return status


def _followed(trace: Trace, name: str, status: int) -> tuple[Trace, int]:
    """A wrong name must not cost the run."""
    try:
        return trace.follow(name), status
    except InputError as error:
        terminal.say(f"{error}. Here is the whole trace.")
        return trace, status or BAD_INPUT


def _bisect(trace: Trace, options: Namespace) -> int:
    given = {name: getattr(options, name) for name in ("sizes", "rtol", "atol", "timeout")}
    found = search(trace, **given)
    if found.culprit:
        terminal.show(found.culprit._prose())
        return FOUND_ERROR
    work = f"{counted(found.compared, 'step')} compared, in {counted(found.builds, 'build')}"
    which = "that was compared " * bool(found.left_out)
    lines = [f"No step {which}changes the result ({work}).", *found.left_out]
    terminal.show(visible("\n".join(lines)))
    return OK


def _read(script: str) -> bytes:
    """Bytes, since Python knows best how a script states its encoding."""
    try:
        with open(0 if script == "-" else script, "rb", closefd=script != "-") as stream:
            return stream.read()
    except OSError as error:
        raise FileError(f"cannot read {script}: {error.strerror}; name a Python file") from error


def _check_output(options: Namespace) -> None:
    named = [word.partition("=")[2] or word for word in options.arguments if word != "-"]
    try:
        check_destination(options.output, TRACE_FORMATS, [options.script, *named])
    except InputError as error:
        raise InputError(f"{error}, or if that -o is the script's, put -- before it") from error


def _run_as_main(source: bytes, script: str, arguments: list[str], trace: Trace) -> int:
    """Do as `python script arguments` would, and return its exit code."""
    path = "<stdin>" if script == "-" else os.path.abspath(script)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        with trace:
            exec(compile(source, path, "exec"), vars(module))
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or OK
        print(ending.code, file=sys.stderr)
    except KeyboardInterrupt:
        terminal.say("interrupted")
        return INTERRUPTED
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # Without this function's.
        sys.excepthook(type(error), error.with_traceback(frames), frames)
    else:
        return OK
    return _SCRIPT_RAISED

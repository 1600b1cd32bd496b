"""Doing work that may crash or hang the process in a child, where that is only a result.

The child is a fork, so it has the caller's objects for nothing, and what it does to them is lost.
Its answers and its output go to files, not pipes: a pipe would be held open by any child that
another thread forks meanwhile. It keeps its own time, so it ends even if its parent is killed.
"""

import contextlib
import faulthandler
import gc
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, Generic, NoReturn, TypeVar

T = TypeVar("T")

SECONDS = 60.0
"""How long a child may take over one result, unless told otherwise."""
_LONGEST_LOG = 1 << 16
_FATAL = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGALRM", "SIGINT", "SIGTERM")

_log: IO[bytes] | None = None
"""In a child, where its output goes."""
_answers: IO[bytes] | None = None
"""In a child, where its results go."""


@dataclass(frozen=True)
class Crash:
    cause: str
    """Such as "Segmentation fault"."""
    stopped: bool = False
    """It ran out of time, was killed or never began, which says little about the work."""
    log: str = field(default="", compare=False)
    """The last that it printed."""


@dataclass(frozen=True)
class Yielded(Generic[T]):
    results: list[T]
    crash: Crash | None = None
    """What ended the work early."""


def in_child(
    work: Callable[[], T], seconds: float = SECONDS, *, or_here: bool = False
) -> T | Crash:
    """What `work` returns or raises in a copy of this process."""
    done = yielded_in_child(lambda: [work()], seconds, or_here=or_here)
    return done.crash or done.results[0]


def yielded_in_child(
    work: Callable[[], Iterable[T]], seconds: float = SECONDS, *, or_here: bool = False
) -> Yielded[T]:
    """What `work` yields in a copy of this process, each result within `seconds`, up to a crash.

    Where no copy can be made, as on Windows, `or_here` has it done in this process. That is for
    work which changes nothing.
    """
    with scratch() as log, scratch() as answers:
        began = time.monotonic()
        child = forked(lambda: _serve(work, seconds, answers), log)
        if child is None and or_here:
            return Yielded(list(work()))
        if child is None:
            return Yielded([], Crash("no child process can be made here", stopped=True))
        code = exit_code(child)
        results: list[T] = []
        for kind, value in _records(answers):
            if kind == "raised":
                raise value
            if kind == "finished":
                return Yielded(results)
            if kind == "allowed":
                seconds = value
            else:
                results.append(value)
        if code == -signal.SIGALRM or (code is None and time.monotonic() - began >= seconds):
            return Yielded(results, Crash(f"no answer in {seconds:g} s", stopped=True))
        return Yielded(results, Crash(_cause(code), code == -signal.SIGKILL, _drained(log)))


def printed() -> str:
    """In a child, what it has printed since this was last asked, C++ included."""
    return _drained(_log) if _log else ""


def tell(result: object) -> None:
    """In a child, hand over a result from any thread. Unlike a yield, it gains no time."""
    _send("result", result)


def allow(seconds: float) -> None:
    """In a child, give the next result so long, from now."""
    _send("allowed", seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def start_afresh(pickled: bytes, seconds: float) -> NoReturn:
    """In a child, go on with that work as a new Python, which a GPU's driver needs after a fork."""
    assert _answers
    with scratch() as work:
        work.write(pickled)
        work.seek(0)
        descriptors = work.fileno(), _answers.fileno()
        for each in descriptors:
            os.set_inheritable(each, True)
        code = (
            f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
            f"from tedd.base.child import _resume; _resume(*{descriptors}, {float(seconds)})"
        )
        os.execv(sys.executable, [sys.executable, "-c", code])


def _resume(work: int, answers: int, seconds: float) -> None:
    with open(work, "rb") as given, open(answers, "ab") as sent:
        _serve(lambda: pickle.load(given)(), seconds, sent)
    os._exit(0)


def scratch() -> IO[bytes]:
    """A file with no name."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("tedd"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def forked(life: Callable[[], None], log: IO[bytes]) -> int | None:
    """The id of a child that runs `life` and prints to `log`; None if none can be made."""
    if not hasattr(os, "fork"):
        return None
    try:
        with warnings.catch_warnings():
            # Python warns that another thread may hold a lock. The time limit ends that wait.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
    except OSError:
        return None
    if child:
        return child
    try:
        _detach(log)
        # A notebook's streams write to its own sockets, not to the descriptors.
        with (
            open(log.fileno(), "w", 1, "utf-8", "replace", closefd=False) as text,
            contextlib.redirect_stdout(text),
            contextlib.redirect_stderr(text),
        ):
            life()
    finally:
        os._exit(0)


def _serve(work: Callable[[], Iterable[object]], seconds: float, answers: IO[bytes]) -> None:
    def send(kind: str, value: object = None) -> None:
        _send(kind, value)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    global _answers
    _answers = answers
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        for result in work():
            send("result", result)
    except Exception as error:  # The parent raises it.
        send("raised", _portable(error))
    else:
        send("finished")


def _send(kind: str, value: object) -> None:
    assert _answers
    _answers.write(pickle.dumps((kind, value)))
    _answers.flush()


def _detach(log: IO[bytes]) -> None:
    """Leave the parent's terminal, signal handlers and garbage alone, and dump no core."""
    import resource

    global _log
    _log = log
    gc.freeze()
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.set_wakeup_fd(-1)
    for name in (*_FATAL, "SIGCHLD"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)


def _portable(error: Exception) -> Exception:
    """An exception that survives pickling, which drops its traceback."""
    import traceback

    told = "".join(traceback.format_exception(error))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:  # Whatever its class raises.
        return RuntimeError(told)
    if sys.version_info >= (3, 11):
        error.add_note(f"In a child process:\n{told}")
    return error


def exit_code(child: int) -> int | None:
    """Wait for it. None where SIGCHLD is ignored, or a handler of it has taken the code."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except ChildProcessError:
        return None
    except BaseException:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        raise


def _records(answers: IO[bytes]) -> Iterator[tuple[str, Any]]:
    answers.seek(0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # The end, or a record cut short.
        while True:
            yield pickle.load(answers)


def _cause(code: int | None) -> str:
    if code is None:
        return "the process ended"
    return (code < 0 and signal.strsignal(-code)) or f"exit code {code}"


def _drained(log: IO[bytes]) -> str:
    descriptor = log.fileno()
    start = max(0, os.fstat(descriptor).st_size - _LONGEST_LOG)
    text = os.pread(descriptor, _LONGEST_LOG, start).decode(errors="replace")
    os.ftruncate(descriptor, 0)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return text

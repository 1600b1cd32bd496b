"""Laying out DOT: with the embedded Graphviz in a worker process, else with a system `dot`."""

import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import IO, cast

from tedd.base import limits
from tedd.errors import InputError, Keyword, LayoutError
from tedd.render import worker

_LAYOUTS_PER_WORKER = 200
"""Graphviz leaks a little with each layout, so a worker is replaced after this many."""
_START_SECONDS = 60.0


def layout(dot: str, image_format: str, timeout: float | None = None) -> bytes:
    """`dot` drawn as "svg", "png" or "pdf"."""
    seconds = layout_seconds(timeout)
    with _engine.lock:
        process = _engine.running_worker()
        if process:
            return process.layout(dot, image_format, seconds)
    return _run_system_dot([f"-T{image_format}"], dot, seconds).stdout


def describe() -> str:
    """The layout engine that would be used, or why there is none."""
    with _engine.lock:
        process = _engine.running_worker()
    if process:
        return f"Graphviz {process.version} (embedded in pygraphviz)"
    try:
        return _run_system_dot(["-V"], "", _START_SECONDS).stderr.decode(errors="replace").strip()
    except LayoutError as error:
        return f"none: {error}"


def layout_seconds(timeout: float | None) -> float:
    """The time limit in force: the caller's, else the environment's, else the default."""
    default = os.environ.get("TEDD_LAYOUT_TIMEOUT") or limits.LAYOUT_SECONDS
    given = default if timeout is None else timeout
    with contextlib.suppress(TypeError, ValueError):
        if float(given) > 0:
            return min(float(given), 1e6)
    raise InputError(f"the layout timeout is {given!r}; give a number of seconds above zero")


def timed_out(seconds: float) -> LayoutError:
    return LayoutError(
        f"layout took more than {seconds:g} s; narrow the picture with ",
        Keyword("focus"),
        " or ",
        Keyword("function"),
        ", use the text form, or allow longer with ",
        Keyword("timeout"),
        " or TEDD_LAYOUT_TIMEOUT",
    )


def _failed(reason: str) -> LayoutError:
    failed = f"Graphviz failed: {' '.join(reason.split())[:400]}; "
    if "[Errno" in reason:  # pygraphviz reads its input through a temporary file.
        return LayoutError(
            failed, "check that the temporary folder (TMPDIR) is writable and has room"
        )
    return LayoutError(
        failed, "try again, narrow the picture with ", Keyword("focus"), ", or use the text form"
    )


def _run_system_dot(
    arguments: list[str], dot: str, seconds: float
) -> subprocess.CompletedProcess[bytes]:
    program = shutil.which("dot")
    if program is None:
        raise LayoutError(
            f"no layout engine: pygraphviz cannot load ({_engine.unavailable}) and there is no "
            "`dot` on PATH; run `pip install 'pygraphviz>=2'` or install Graphviz (such as "
            "`apt install graphviz`). DOT and text output need neither"
        )
    try:
        result = subprocess.run(
            [program, *arguments], input=dot.encode(), capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise timed_out(seconds) from None
    except OSError as error:
        raise _failed(str(error)) from error
    if result.returncode:
        raise _failed(result.stderr.decode(errors="replace") or f"exit code {result.returncode}")
    return result


@contextlib.contextmanager
def _standard_numbers_taken() -> Iterator[None]:
    """Where a standard stream is closed, a new pipe would get its number, and be taken for it."""
    with contextlib.ExitStack() as held:
        while held.enter_context(open(os.devnull, "rb")).fileno() <= 2:
            pass
        yield


class _Worker:
    """One layout process. Whatever interrupts a request ends it, so no reply is ever stale."""

    def __init__(self) -> None:
        lifeline, self._lifeline = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", worker.__file__, str(lifeline), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                pass_fds=[lifeline] if os.name == "posix" else [],
                start_new_session=True,  # Ctrl-C reaches us, and we decide.
            )
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._layouts = 0
        with self._deadline(_START_SECONDS):
            word, payload = worker.receive(self._replies)
            if word != "ready":
                raise ImportError(payload.decode())
        self.version = payload.decode()

    @property
    def usable(self) -> bool:
        return self._layouts < _LAYOUTS_PER_WORKER and self._process.poll() is None

    def layout(self, dot: str, image_format: str, seconds: float) -> bytes:
        self._layouts += 1
        with self._deadline(seconds):
            worker.send(self._requests, image_format, dot.encode())
            word, payload = worker.receive(self._replies)
            if word != "done":
                raise _failed(payload.decode())
        return payload

    @contextlib.contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        try:
            timer.start()
            yield
        except BaseException as error:
            self.stop()
            if not isinstance(error, EOFError | BrokenPipeError):
                raise
            ended = _failed(f"the layout process ended with code {self._process.returncode}")
            raise (timed_out(seconds) if expired.is_set() else ended) from None
        finally:
            timer.cancel()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Close our ends of the pipes, and leave the process to whoever else holds them."""
        if not self._requests.closed:
            self._requests.close()
            self._replies.close()
            os.close(self._lifeline)
            self._process.poll()  # After a fork, this settles that it is no child of ours.


class _Engine:
    """The process's one worker, started on first use."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.unavailable = ""
        self._worker: _Worker | None = None

    def running_worker(self) -> _Worker | None:
        if self._worker and not self._worker.usable:
            self.stop()
        if self._worker is None and not self.unavailable:
            try:
                with _standard_numbers_taken():
                    self._worker = _Worker()
            except ImportError as error:
                self.unavailable = str(error)
            except (OSError, LayoutError) as error:
                if not shutil.which("dot"):
                    raise _failed(f"the layout process did not start ({error})") from error
        return self._worker

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def after_fork(self) -> None:
        if self._worker:
            self._worker.disown()
        self.lock = threading.Lock()
        self._worker = None


_engine = _Engine()
atexit.register(_engine.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_engine.after_fork)

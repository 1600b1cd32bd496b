"""A child that answers many questions, since forking a large process for each is slow."""

import contextlib
import os
import pickle
import signal
import socket
import threading
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar, cast

from tedd.base.child import SECONDS, exit_code, forked, scratch

Q = TypeVar("Q")
A = TypeVar("A")

_IDLE_SECONDS = 2.0
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


class Standby(Generic[Q, A]):
    """It knows only what this process held when it was made, and ends once it is left idle."""

    def __init__(self, answer: Callable[[Q], A]) -> None:
        self._line, far = socket.socketpair()
        self._line.settimeout(None)
        self._turn, self._owner = threading.Lock(), os.getpid()
        with far, scratch() as log:
            self._child = forked(lambda: _attend(answer, far), log)
        reaper = None
        if self._child:
            # Or one that has ended by itself would stay as a zombie for as long as this is held.
            reaper = threading.Thread(target=exit_code, args=(self._child,), daemon=True)
            reaper.start()
        self._dismiss = weakref.finalize(self, _dismiss, self._line, reaper, self._owner)

    @property
    def is_alive(self) -> bool:
        return self._dismiss.alive and self._owner == os.getpid()

    def ask(self, question: Q) -> A | None:
        """None if it crashed, raised or has ended. To learn which, ask again with `in_child`."""
        if not self.is_alive:
            return None
        with self._turn:
            try:
                self._line.sendall(pickle.dumps(question), _NO_SIGPIPE)
                with self._line.makefile("rb") as answers:
                    return cast(A, pickle.load(answers))
            except (OSError, EOFError, pickle.UnpicklingError):
                self._dismiss()
                return None
            except BaseException:
                if self._child:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(self._child, signal.SIGKILL)
                self._dismiss()
                raise


def _attend(answer: Callable[[Q], A], line: socket.socket) -> None:
    line.settimeout(None)
    with line.makefile("rb") as questions:
        while True:
            signal.setitimer(signal.ITIMER_REAL, _IDLE_SECONDS)
            question = pickle.load(questions)
            signal.setitimer(signal.ITIMER_REAL, SECONDS)
            line.sendall(pickle.dumps(answer(question)))


def _dismiss(line: socket.socket, reaper: threading.Thread | None, owner: int) -> None:
    with line:
        if reaper and owner == os.getpid():
            with contextlib.suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)  # Closing would leave the copies that forks hold.
            if reaper is not threading.current_thread():
                reaper.join()

"""Doing work that may crash the process in a child, where a crash is only a result."""

import faulthandler
import os
import pickle
import signal
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

T = TypeVar("T")


@dataclass(frozen=True)
class Crash:
    cause: str
    """Such as "Segmentation fault"."""


def in_child(work: Callable[[], T]) -> T | Crash:
    """What `work` returns or raises in a copy of this process. Where none can be made, in this."""
    if not hasattr(os, "fork"):
        return work()
    reading, writing = os.pipe()
    with open(reading, "rb") as answers, open(writing, "wb") as channel:
        with warnings.catch_warnings():
            # Python warns of other threads' locks, which this work does not take.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if not child:
            try:
                faulthandler.disable()
                channel.write(_outcome(work))
                channel.flush()
            finally:
                os._exit(0)
        channel.close()
        try:
            answer = answers.read()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code or not answer:
        return Crash((code < 0 and signal.strsignal(-code)) or f"exit code {code}")
    value, error = pickle.loads(answer)
    if error is not None:
        raise error
    return cast(T, value)


def _outcome(work: Callable[[], object]) -> bytes:
    try:
        return pickle.dumps((work(), None))
    except Exception as error:  # The parent raises it.
        return pickle.dumps((None, error))

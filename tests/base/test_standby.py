import os
import signal
import time

import psutil
import pytest

from tedd.base import standby
from tedd.base.child import in_child
from tedd.base.standby import Standby


def answer(question):
    return os.abort() if question == "crash" else (os.getpid(), 1 // question)


def test_one_child_answers_all_and_is_gone_when_dropped():
    child = Standby(answer)
    (pid,) = {child.ask(n)[0] for n in (1, 2, 3)}
    assert pid != os.getpid()
    assert in_child(lambda asked=child: asked.ask(1)) is None
    assert child.ask(1) == (pid, 1)
    del child
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("question", ["crash", 0])
def test_a_crash_or_an_exception_is_no_answer(question, handler):
    before = signal.signal(signal.SIGCHLD, handler)
    try:
        child = Standby(answer)
        assert child.ask(1) and child.ask(question) is None and not child.is_alive
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_it_ends_when_left_idle_and_leaves_no_zombie(monkeypatch):
    monkeypatch.setattr(standby, "_IDLE_SECONDS", 0.01)
    child = Standby(answer)
    for _ in range(600):
        if not psutil.pid_exists(child._child):
            break
        time.sleep(0.05)
    assert not psutil.pid_exists(child._child)
    assert child.ask(1) is None

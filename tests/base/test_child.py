import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tedd.base.child import Crash, in_child, printed, yielded_in_child


def test_a_result_comes_back_however_large():
    assert in_child(lambda: "x" * 10**6) == "x" * 10**6


def test_a_crash_is_a_result():
    assert in_child(os.abort) == Crash("Aborted")
    assert in_child(lambda: os._exit(3)) == Crash("exit code 3")


def test_an_exception_stays_one():
    with pytest.raises(ZeroDivisionError):
        in_child(lambda: 1 // 0)


def test_what_came_before_a_crash_is_kept():
    def work():
        yield from (1, 2)
        os.write(2, b"last words")
        os.abort()

    done = yielded_in_child(work)
    assert (done.results, done.crash, done.crash.log) == ([1, 2], Crash("Aborted"), "last words")


def test_a_child_prints_nothing_and_can_read_what_it_printed(capfd):
    assert in_child(lambda: (print("a"), os.write(2, b"b"), printed(), printed())[2:]) == (
        "a\nb",
        "",
    )
    assert capfd.readouterr() == ("", "")


def test_a_child_that_waits_for_ever_is_stopped():
    held = threading.Lock()
    with held:
        assert in_child(held.acquire, 0.05) == Crash("no answer in 0.05 s", stopped=True)


def test_an_ignored_sigchld_loses_only_the_cause():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert in_child(lambda: 7) == 7
        assert in_child(os.abort) == Crash("the process ended")
        assert in_child(signal.pause, 0.05).stopped
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: in_child(lambda: n if n % 2 else os.abort()), range(8))
        assert list(found) == [n if n % 2 else Crash("Aborted") for n in range(8)]


def test_with_no_fork_work_is_done_here_only_if_it_may_be(monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert in_child(os.getpid).stopped
    assert in_child(os.getpid, or_here=True) == os.getpid()

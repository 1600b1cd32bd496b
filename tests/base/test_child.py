import os

import pytest

from tedd.base.child import Crash, in_child


def test_a_result_comes_back_however_large():
    assert in_child(lambda: "x" * 10**6) == "x" * 10**6


def test_a_crash_is_a_result():
    assert in_child(os.abort) == Crash("Aborted")
    assert in_child(lambda: os._exit(3)) == Crash("exit code 3")


def test_an_exception_stays_one():
    with pytest.raises(ZeroDivisionError):
        in_child(lambda: 1 // 0)

"""Long work says what it is doing, only where a person is watching."""

import contextlib
import io
import sys
import time

import pytest

import tedd
from tedd.base import progress as module
from tedd.base.progress import progress
from tests.cases import handmade

WIPE = "\r\x1b[K"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def a_capable_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_short_work_shows_nothing():
    with contextlib.redirect_stderr(Terminal()) as screen, progress("Checking"):
        pass
    assert screen.getvalue() == ""


def test_long_work_names_its_part_as_text_and_is_wiped_though_it_fails(monkeypatch):
    monkeypatch.setattr(module, "PATIENCE", 0)
    screen, deadline = Terminal(), time.monotonic() + 30
    with pytest.raises(KeyError), contextlib.redirect_stderr(screen), progress("Checking"):
        with progress("f\x1b[2J"):
            while ": f" not in screen.getvalue() and time.monotonic() < deadline:
                time.sleep(0.01)
        raise KeyError
    assert "Checking: f?[2J (" in screen.getvalue()
    assert screen.getvalue().endswith(WIPE)


def test_a_trace_counts_its_steps_and_functions():
    seen, trace = set(), tedd.Trace()
    for length in (2, 3):
        trace.add(handmade.chain(length), "longer")

    def note(*_):
        seen.add(": ".join(vars(module._local).get("labels", ())))

    sys.setprofile(note)
    try:
        assert trace.html
    finally:
        sys.setprofile(None)
    assert {
        "Writing the page: Checking: step 2 of 2",
        "Writing the page: Listing the steps: comparing step 2 of 2",
        "Writing the page: function 2 of 2",
        "Writing the page: drawing pictures",
    } <= seen


def test_a_pipe_gets_none():
    with contextlib.redirect_stderr(io.StringIO()) as pipe, progress("Checking", at_once=True):
        pass
    assert pipe.getvalue() == ""

"""What the tests of recording share."""

import contextlib

import tedd


@contextlib.contextmanager
def recording(target=None):
    """A trace in which a failure of tedd's own, which only leaves a note, fails the test."""
    trace = tedd.Trace(target)
    try:
        with trace:
            yield trace
    finally:
        assert trace.notes == []


def names(trace):
    return [step.name for step in trace.steps]


def messages(step):
    return [change.message for change in step.changes]


def only(trace, name):
    (step,) = [step for step in trace.steps if step.name == name]
    return step

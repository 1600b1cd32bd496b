"""A long function is read only where a primitive changed it, and the answers are the same."""

import contextlib
import math
import random

import pytest

import tedd

pytestmark = pytest.mark.tvm


def chain(count, axis="k"):
    """Maps, stencils and sums, each of the one before it."""
    from tvm import te

    from tedd.readers.versions import s_tir

    def stage(x, n):
        k = te.reduce_axis((0, 6), name=axis)
        bodies = [
            lambda i, j: x[i, j] + 1,
            lambda i, j: x[j, i] * 2,
            lambda i, j: te.sum(x[i, (j + k) % 200], axis=k),
        ]
        return te.compute((200, 200), bodies[n % 3], name=f"B{n}")

    first = last = te.placeholder((200, 200), name="A")
    for n in range(count):
        last = stage(last, n)
    sch = s_tir.Schedule(te.create_prim_func([first, last]))
    return sch, getattr(sch, "get_sblock", None) or sch.get_block


def random_trace(seed, target):
    rng = random.Random(seed)
    sch, block = chain(12)
    moves = [
        lambda loops: sch.split(rng.choice(loops), [None, rng.choice([4, 7, 40])]),
        lambda loops: sch.split(rng.choice(loops), [3, None]),
        lambda loops: sch.fuse(*loops[:2]),
        lambda loops: sch.reorder(loops[-1], loops[0]),
        lambda loops: sch.vectorize(loops[-1]),
        lambda loops: sch.unroll(loops[-1]),
        lambda loops: sch.parallel(rng.choice(loops)),
        lambda loops: sch.annotate(loops[0], "pragma_auto_unroll_max_step", 64),
    ]
    if seed % 2:
        moves[-2] = lambda loops: sch.bind(
            rng.choice(loops), rng.choice(["blockIdx.x", "threadIdx.x"])
        )
    with tedd.Trace(target) as trace:
        for number in range(24):
            at = f"B{rng.choice([0, 1, 4, 5, 6, 11])}"
            with contextlib.suppress(Exception):  # TVM refuses some, which are steps too.
                if number == 9:
                    sch.compute_at(
                        sch.cache_read(block(at), 0, "local"), sch.get_loops(block(at))[0]
                    )
                else:
                    rng.choice(moves)(sch.get_loops(block(at)))
    return trace


@pytest.fixture
def lengths(monkeypatch):
    """The number of stages of each snapshot that is made."""
    from tedd.readers.tensorir import tracked

    found, real = [], tracked.schedule_of

    def counted(history, *rest):
        found.append(len(history.layout.sites))
        return real(history, *rest)

    monkeypatch.setattr(tracked, "schedule_of", counted)
    return found


def answers(trace):
    return trace.text(), [step.findings for step in trace.steps], trace.steps[-1].snapshot


@pytest.mark.parametrize(("seed", "target"), [(0, "llvm"), (1, None), (3, "cuda")])
def test_close_ups_tell_what_the_whole_does(seed, target, lengths, monkeypatch):
    from tedd.recording import scheduled_states

    near = answers(random_trace(seed, target))
    assert sum(length < 12 for length in lengths) > 10
    assert any(near[1])
    monkeypatch.setattr(scheduled_states, "LONG", math.inf)
    assert near == answers(random_trace(seed, target))


def test_the_whole_is_read_at_the_ends_of_a_run_of_primitives(lengths):
    sch, block = chain(12)
    with tedd.Trace() as trace:
        for n in range(12):
            sch.split(sch.get_loops(block(f"B{n}"))[1], [None, 7])
    assert trace.text().count("note [tail]") == 12
    assert lengths.count(12) == 2


def test_the_last_version_is_reached_without_lifting_each_one_before_it(monkeypatch):
    from tedd.recording import scheduled_states

    sch, block = chain(12)
    with tedd.Trace() as trace:
        for n in range(12):
            sch.split(sch.get_loops(block(f"B{n}"))[1], [None, 7])
    followed, real = [], scheduled_states.Tracked.after

    def counted(tracked, *rest):
        followed.append(len(tracked.history.layout.sites))
        return real(tracked, *rest)

    monkeypatch.setattr(scheduled_states.Tracked, "after", counted)
    assert "B11" in tedd.draw(trace.steps[-1].snapshot).text
    assert followed
    assert max(followed) < 12


def test_a_fault_is_followed_into_a_copy_that_was_taken_on_the_way():
    sch, block = chain(12)
    with tedd.Trace() as trace:
        copies = []
        for n in range(4):
            sch.split(sch.get_loops(block(f"B{n}"))[1], [None, 7])
            copies.append(sch.copy())
        copy = copies[1]
        copy.unroll(copy.get_loops(getattr(copy, block.__name__)("B9"))[-1])
    faults = trace._blame.current().faults
    assert [(fault.step, fault.given) for fault in faults] == [(n, False) for n in range(4)]


def test_a_long_function_is_changed_by_a_new_name_and_not_by_a_copy():
    trace = tedd.Trace()
    for axis in "kkr":
        trace.add(chain(12, axis)[0].mod, axis)
    assert [step.changed for step in trace.steps] == [True, False, True]

"""What tedd has TVM do is never taken for a step of the user's."""

import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

import inspect
import threading

import tedd
from tedd.readers.own_work import is_own_work, own_work
from tests.cases import tensorir
from tests.recording.hooks.support import names, recording


def run_pass(name):
    tvm.ir.transform.module_pass(lambda mod, _: mod, opt_level=0, name=name)(tvm.IRModule({}))


def test_reading_and_replaying_add_no_steps():
    seen = []
    with recording() as earlier:
        sch = tensorir.split_with_tail(seen)
    with recording() as trace:
        tedd.snapshot(sch, initial=seen[0])
        tedd.check(sch.mod)
        str(tedd.Trace.replay(sch, seen[0]))
        str(earlier)
    assert trace.steps == []


def test_work_is_ours_by_the_mark_wherever_its_code_is():
    with recording() as trace:
        with own_work():
            with own_work():
                run_pass("Inner")
            run_pass("Outer")
        with pytest.raises(KeyError), own_work():
            raise KeyError
        run_pass("Theirs")
    assert names(trace) == ["Theirs"]


def test_the_mark_holds_for_one_thread():
    seen = []
    with own_work():
        thread = threading.Thread(target=lambda: seen.append(is_own_work()))
        thread.start()
        thread.join()
    assert seen == [False]


def test_a_primitive_names_the_line_that_called_it():
    sch = tensorir.Schedule(tensorir.split_with_tail().mod)
    with recording() as trace:
        line = inspect.currentframe().f_lineno + 1
        sch.parallel(sch.get_loops("B")[0])
    assert str(trace.steps[0].source) == f"{__file__}:{line}"

"""Reading survives whatever TVM's passes do, and calls a program broken only if TVM does."""

import os

import pytest

from tests.readers.tensorir.support import lowered, script

pytestmark = pytest.mark.tvm

import tvm

import tedd
from tedd.readers.lowering import passes
from tests.cases import tensorir


def copying():
    return script("""
        def main(A: T.Buffer((64, 64), "float32"), B: T.Buffer((64, 64), "float32")):
            for b in T.thread_binding(1, thread="blockIdx.x"):
                for t in T.thread_binding(32, thread="threadIdx.x"):
                    with T.block("both"):
                        X = T.alloc_buffer((64, 64), "float32", scope="shared")
                        with T.block("X"):
                            T.block_attr({"auto_copy": 1, "vector_bytes": 16})
                            for i, j in T.grid(64, 64):
                                X[i, j] = A[i, j]
                        with T.block("B"):
                            T.block_attr({"auto_copy": 1, "vector_bytes": 16})
                            for i, j in T.grid(64, 64):
                                B[i, j] = X[i, j]
        """)


def test_a_pass_that_fails_on_its_own_result_is_no_error_of_a_build():
    with tedd.Trace() as trace:
        lowered(tvm.IRModule({"main": copying()}))
    assert any("LowerAutoCopy" in step.name for step in trace.steps)
    assert [f for step in trace.steps for f in step.findings if f.code == "tvm-error"] == []


@pytest.mark.parametrize("stretch", ["CompactBufferAllocation", "InjectVirtualThread"])
def test_a_crash_that_tvms_pipeline_does_not_have_is_only_a_note(monkeypatch, stretch):
    real = passes.find_pass
    monkeypatch.setattr(passes, "find_pass", lambda n: os.abort() if n == stretch else real(n))
    (found,) = tedd.check(tvm.IRModule({"main": copying()}))
    assert (found.severity, found.code) == ("note", "partly-checked")
    assert "crashes the process (Aborted)" in found.message


def test_the_kernels_of_a_module_or_a_trace_share_one_child(monkeypatch):
    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(None) or fork())
    monkeypatch.setattr("tedd.base.standby._IDLE_SECONDS", 600)
    module = tvm.IRModule({"a": copying(), "b": tensorir.gpu_matmul().mod["main"]})
    tedd.check(module)
    assert len(forks) == 2  # One for sizes, and one for verdicts.
    with tedd.Trace() as trace:
        sch = tensorir.gpu_matmul()
    trace.to_json()
    assert len(forks) == 3
    assert trace.steps[-1].snapshot.kernels == tedd.snapshot(sch).kernels

"""The code view of TE and TensorIR schedules."""

import re
from dataclasses import replace

import numpy as np
import pytest

import tedd
from tedd.views.code.generated import GeneratedCode
from tests.support import OTHER_TVM

pytestmark = pytest.mark.tvm
tvm = pytest.importorskip("tvm", reason=OTHER_TVM)

from tvm import te

from tests.analysis.memory import schedules
from tests.analysis.memory.schedules import DIALECTS
from tests.cases import dlight, tensorir
from tests.views.code.running import run


def listed(schedule, **options):
    return tedd.draw(schedule, "code", **options).text


def line_with(text, part):
    (line,) = (line for line in text.splitlines() if part in line)
    return line


def test_a_listing_in_full():
    assert listed(tensorir.split_with_tail()).splitlines()[:7] == [
        "# function main",
        "input A: float32[10]         # 40 B",
        "output B: float32[10]        # 40 B",
        "for i_0 in range(3):",
        "  for i_1 in vectorized(4):  # tail 2",
        "    block B:",
        "    ^ warning [vectorize-guard] a guard makes i_1 a scalar loop",
    ]


def test_bindings_are_simplified_and_use_thread_names():
    code = [line.partition("#")[0].strip() for line in listed(dlight.matmul()).splitlines()]
    assert "v1 = blockIdx.x * 32 + threadIdx.y * 2 + threadIdx.x // 4" in code
    assert "v2 = ax3_0 * 16 + threadIdx.x % 4 * 4 + fused_2 * 2 + fused_3" in code
    assert not [line for line in code if "ax0_ax1" in line]


@pytest.mark.parametrize(
    "case",
    [dlight.matmul, dlight.gemv, dlight.general_reduction, tensorir.tensorized_dot][
        : 4 - tensorir.TENSORIZE_CRASHES
    ],
)
def test_every_block_and_loop_of_a_real_kernel_has_its_line(case):
    schedule = tedd.snapshot(case())
    lines = tedd.draw(schedule, "code")._view.listing().lines
    first = {line.id: line for line in reversed(lines)}
    for number, stage in enumerate(schedule.stages):
        assert stage.name in first[f"Stage_{number}"].text
        for n in stage.loops:
            line, loop = first[f"IterVar_{number}_{n}"], stage.itervars[n]
            assert line.text.endswith(f"({loop.extent}):")
            assert loop.name in line.text or loop.name == line.margin[0].text
            assert (loop.thread or "") in line.text


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", range(12))
def test_running_the_listing_gives_what_the_program_computes(dialect, seed):
    rng = np.random.default_rng(seed)
    s = schedules.scheduled(dialect, schedules.matmul(4, 8, depth=4))
    copy = s.cache(int(rng.integers(2)), "shared")
    if seed % 3 == 0:
        schedules.fetch(s, copy, s.attach(copy, schedules.tiled(s, 2, 4)), 2, 4)
    else:
        i, j, k = s.loops(s.out)
        spatial = [s.fuse(s.out, i, j)] if seed % 3 == 1 else [i, j]
        for loop in (*spatial, k):
            s.split(s.out, loop, int(rng.choice([2, 3])))
        loops = s.loops(s.out)
        s.reorder(s.out, *(loops[n] for n in rng.permutation(len(loops))))
        s.attach(copy, s.loops(s.out)[rng.integers(len(loops))])
    a, b = rng.random((4, 4)), rng.random((4, 8))
    np.testing.assert_allclose(run(listed(s.sch), {"A": a, "B": b})["C"], a @ b)


@pytest.mark.te
@pytest.mark.parametrize(
    ("rows", "guards"),
    [(8, []), (10, ["where v_ax0 < 12", "where i < 10"])],
)
def test_a_te_stage_has_the_guards_that_lowering_adds(rows, guards):
    s = schedules.scheduled("te", schedules.stencil(rows, 4, "float32"))
    copy = s.cache(0, "local")
    s.attach(copy, s.split(s.out, s.loops(s.out)[0], 4)[0])
    assert re.findall("where .*", listed(s.sch)) == guards
    assert str(tvm.lower(s.sch, s.args)).count(" if ") == len(guards)
    a = np.arange((rows + 2) * 9.0).reshape(-1, 9)
    np.testing.assert_array_equal(run(listed(s.sch), {"A": a})["B"], a[:-2, :-1:2] + a[2:, 1::2])


@pytest.mark.te
def test_virtual_threads_of_one_name_are_told_apart():
    a, b = schedules.transpose(8, 8)
    s = te.create_schedule(b.op)
    local = s.cache_read(a, "local", [b])
    io, jo, _, _ = s[b].tile(*b.op.axis, 4, 2)
    for loop in (io, jo):
        s[b].bind(loop, te.thread_axis("vthread"))
    s[local].compute_at(s[b], jo)
    given = np.arange(64.0).reshape(8, 8)
    np.testing.assert_array_equal(run(listed(s), {"A": given})["B"], given.T)


@pytest.mark.te
def test_namesakes_get_primes():
    a = te.placeholder((4,), name="A")
    first = te.compute((4,), lambda i: a[i] + 1)
    second = te.compute((4,), lambda i: first[3 - i] * a[i])
    assert "compute'[i] = compute[3 - i] * A[i]" in listed(te.create_schedule(second.op))


def test_buffers_of_one_name_get_primes():
    assert line_with(listed(dlight.gemv()), "C[0, v0] + ").count("rf_local'[threadIdx.x") == 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_margin_has_strides_sectors_and_conflicts(dialect):
    plain = schedules.scheduled(dialect, schedules.transpose())
    schedules.tiled(plain)
    margin = line_with(listed(plain.sch), "sectors for").partition("# ")[2]
    assert margin == "B: stride 1, 4 sectors · A: stride 256, 32 sectors for 4"
    assert "stride 32, 32-way conflict" in listed(schedules.shared_transpose(dialect).sch)
    padded = listed(schedules.shared_transpose(dialect, padding=(32, 1)).sch)
    assert "stride 33, no conflict" in padded
    assert "B: stride 256" in listed(schedules.ordered_matmul(dialect, "ijk").sch)


def test_findings_follow_the_target():
    schedule = tensorir.split_with_tail()
    assert "^ error [unbound-stage]" in listed(schedule, target="cuda")
    assert "^ error" not in listed(schedule, target="llvm")


def test_a_focus_keeps_the_loops_around():
    text = listed(dlight.matmul(), focus="C_init")
    assert re.findall(r"block (\w+):", text) == ["C_init", "C_update"]
    assert "for blockIdx.y in range(2):" in text


def test_a_lowered_kernel_has_a_line_for_each_statement():
    schedule = tedd.snapshot(tensorir.gpu_matmul(), lower=True)
    with tedd.Trace() as trace:
        (getattr(tvm, "compile", None) or tvm.build)(tensorir.gpu_matmul().mod, target="opencl")
    (step,) = (step for step in trace.steps if step.code and "__kernel" in step.code)
    (kernel,) = step.functions.values()
    lines = tedd.draw(kernel, "code")._view.listing().lines
    assert {f"Stage_{n}" for n, s in enumerate(kernel.stages) if s.placement != "input"} <= {
        line.id for line in lines
    }
    assert "for threadIdx.x in range(16):" in [line.text for line in lines]
    assert "C: 4 sectors" in listed(kernel) and "C: 4 sectors" in listed(schedule)


def test_a_snapshot_without_its_program_lists_its_stages():
    text = listed(replace(tedd.snapshot(tensorir.gpu_matmul()), program=None))
    assert "for i_1 in threadIdx.y(16):" in text
    assert "v_i = i_0 * 16 + i_1" in text


@pytest.mark.te
def test_every_awkward_te_schedule_is_listed():
    from tests.cases.te_schedules import CASES

    for name in (name for name in CASES if not name.startswith("topi_")):
        schedule = tedd.snapshot(CASES[name]())
        ids = {line.id for line in tedd.draw(schedule, "code")._view.listing().lines}
        assert {f"Stage_{n}" for n in range(len(schedule.stages))} <= ids, name


@pytest.mark.current
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_a_kernel_is_found_behind_the_preamble_of_real_cuda(dtype):
    s = schedules.shared_transpose("tensorir", dtype=dtype)
    with tedd.Trace() as trace:
        tvm.compile(s.sch.mod, target=dlight.CUDA)
    step = next(step for step in trace.steps if step.code)
    (name,) = step.functions
    lines = [line.text for line in GeneratedCode(step.code).of(name).lines]
    assert lines[0].startswith('extern "C" __global__') and "__syncthreads();" in lines

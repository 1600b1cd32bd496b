"""With one fault among random sound primitives, that call and no other is blamed."""

import contextlib
import random

import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)

from tvm import te

import tedd
from tedd.readers.versions import find_pass
from tests.analysis.trace.support import blamed, checked, matmul, reloaded, staying
from tests.cases.tensorir import Schedule

FAULTS = {"nested-parallel": "llvm", "nested-vectorize": "llvm", "too-many-threads": "cuda"}
SEEDS = range(4)


class TensorIr:
    def __init__(self):
        self.sch = Schedule(te.create_prim_func(list(matmul())))
        self.block = (getattr(self.sch, "get_sblock", None) or self.sch.get_block)("C")
        self.loops = self.sch.get_loops(self.block)

    def __getattr__(self, name):
        return getattr(self.sch, name)

    def split(self, loop, factor):
        return self.sch.split(loop, [None, factor])

    def restructure(self, rng, tile, reduction):
        """Steps that give loops other owners, rename blocks, and copy loops."""
        if rng.random() < 0.6:
            self.sch.reverse_compute_at(self.sch.cache_write(self.block, 0, "local"), tile)
        if rng.random() < 0.6:
            self.sch.compute_at(self.sch.cache_read(self.block, 0, "local"), reduction)
        self.sch.decompose_reduction(self.block, reduction)

    def lower(self):
        passes = [find_pass(name) for name in LOWERING]
        tvm.transform.Sequential(passes)(self.sch.mod)


LOWERING = (
    "LowerInitBlock",
    "PlanAndUpdateBufferAllocationLocation",
    "ConvertBlocksToOpaque",
    "CompactBufferAllocation",
    "LowerOpaqueBlock",
    "FlattenBuffer",
    "UnrollLoop",
)


class Te:
    def __init__(self):
        self.tensors = matmul()
        C = self.tensors[-1]
        self.sch = te.create_schedule(C.op)
        self.stage, self.loops = self.sch[C], [*C.op.axis, *C.op.reduce_axis]

    def __getattr__(self, name):
        return getattr(self.stage, name)

    def bind(self, loop, tag):
        self.stage.bind(loop, te.thread_axis(tag))

    def restructure(self, rng, _tile, reduction):
        for tensor in rng.sample(self.tensors[:2], rng.randint(1, 2)):
            cache = self.sch.cache_read(tensor, "local", [self.tensors[-1]])
            self.sch[cache].compute_at(self.stage, reduction)

    def lower(self):
        tvm.lower(self.sch, list(self.tensors))


def planted(sch, code, rng, trace):
    """Schedule a matmul at random, and return the step that breaks it."""
    i, j, k = sch.loops
    factors = (64, 32) if code == "too-many-threads" else rng.choices([2, 4, 8], k=2)
    (io, ii), (jo, ji) = sch.split(i, factors[0]), sch.split(j, factors[1])
    ko, ki = sch.split(k, rng.choice([2, 4]))
    if code == "too-many-threads":
        sch.reorder(io, jo, ii, ji, ko, ki)
        pair = [lambda: sch.bind(ii, "threadIdx.y"), lambda: sch.bind(ji, "threadIdx.x")]
        sound = [lambda: sch.bind(io, "blockIdx.y"), lambda: sch.bind(jo, "blockIdx.x")]
        tile = ji
    else:
        sch.reorder(io, jo, ko, ki, ii, ji)
        tile = jo
        if code == "nested-parallel":
            inner = rng.choice([jo, ii])
            pair = [lambda: sch.parallel(io), lambda: sch.parallel(inner)]
            sound = [lambda: sch.vectorize(ji)]
        else:
            pair = [lambda: sch.vectorize(ii), lambda: sch.vectorize(ji)]
            sound = [lambda: sch.parallel(io)]
    calls = [*pair, *sound, lambda: sch.unroll(ki)]
    rng.shuffle(calls)
    for call in calls:
        call()
        if call in pair:  # Either is sound alone, so the later one is at fault.
            culprit = len(trace.steps) - 1
    sch.restructure(rng, tile, ko)
    return culprit


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("code", FAULTS)
@pytest.mark.parametrize(
    "dialect",
    [pytest.param(TensorIr, marks=pytest.mark.tvm), pytest.param(Te, marks=pytest.mark.te)],
)
def test_the_planted_call_and_no_other_is_blamed(dialect, code, seed):
    with tedd.Trace(FAULTS[code]) as trace:
        sch = dialect()
        number = planted(sch, code, random.Random(f"{code} {seed}"), trace)
        if not seed:
            with contextlib.suppress(RuntimeError):  # TVM may refuse the fault on the way.
                sch.lower()
    for each in [trace] if seed else [trace, reloaded(trace)]:
        culprit = each.steps[number]
        assert blamed(each, code) == staying(each) == [culprit]
    (error,) = checked(trace)
    assert (error.code, f"after step {number} (" in error.message) == (code, True)

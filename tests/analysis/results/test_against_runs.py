"""Random schedules get an error exactly when running them shows a fault."""

import shutil
from collections import Counter

import pytest

pytestmark = pytest.mark.tvm

import tedd
from tests.analysis.results import oracle, random_schedules

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind-kernel"), reason="needs Oclgrind")
# A run cannot be relied on to show these: a write may land in padding, and threads may not meet.
LATENT = {"out-of-bounds", "race"}


def outcomes(dialect, gpu, seeds):
    found, moves = Counter(), set()
    for seed in seeds:
        case = random_schedules.schedule(seed, dialect, gpu)
        truth = (oracle.on_gpu if gpu else oracle.on_cpu)(case)
        if truth == "refused":
            continue
        report = tedd.check(tedd.snapshot(case.sch, lower=True), "opencl" if gpu else "llvm")
        errors = {finding.code for finding in report if finding.severity == "error"}
        assert errors or truth != "wrong", seed
        assert errors <= LATENT or truth != "right", (seed, report)
        assert "partly-checked" not in [finding.code for finding in report], (seed, report)
        found[truth, bool(errors)] += 1
        moves |= set(case.used)
    assert found["right", True] <= found["right", False] // 8
    return found["right", False], found["wrong", True], moves


@pytest.mark.current
def test_tensorir_on_a_cpu():
    sound, wrong, moves = outcomes("tensorir", False, range(8, 60))
    assert sound >= 25
    assert wrong >= 6
    assert moves >= {"split", "fuse", "reorder", "vectorize", "parallel", "at", "reverse_at"}
    assert moves >= {"cache_read", "cache_write", "scope", "rfactor"}


@pytest.mark.te
def test_te_on_a_cpu():
    sound, wrong, moves = outcomes("te", False, range(30))
    assert sound >= 12
    assert wrong >= 2
    assert moves >= {"split", "fuse", "reorder", "vectorize", "parallel", "at", "cache_read"}


@needs_oclgrind
@pytest.mark.parametrize(
    "dialect",
    [pytest.param("tensorir", marks=pytest.mark.current), pytest.param("te", marks=pytest.mark.te)],
)
def test_on_a_gpu(dialect):
    sound, wrong, moves = outcomes(dialect, True, range(30))
    assert min(sound, wrong) >= 5
    assert moves >= {"bind", "vectorize", "at", "cache_read", "scope"}

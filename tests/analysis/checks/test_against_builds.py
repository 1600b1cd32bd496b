"""Over random schedules, `check` gives an error exactly where the built program cannot run."""

from collections import Counter

import pytest

from tests.support import HAS_TVM, OTHER_TVM

if not HAS_TVM:
    pytest.skip(OTHER_TVM, allow_module_level=True)

pytestmark = pytest.mark.tvm

import tvm

import tedd
from tedd.ir import grammar as ir
from tests.analysis.checks import oracle, random_kernels

DIALECT = "tensorir" if hasattr(tvm, "s_tir") else "te"
SEEDS = range(16)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_an_error_exactly_where_it_cannot_run(kind):
    verdicts = Counter()
    for seed in SEEDS:
        made = random_kernels.schedule(seed, DIALECT, kind)
        # A live object also has TVM's verdict, which would hide the faults of the rules.
        checked = made.sch if seed % 4 == 0 else tedd.snapshot(made.sch, lower=DIALECT == "te")
        report = tedd.check(checked, oracle.TARGETS[kind])
        outcome = oracle.outcome(made.program, kind, made.args)
        errors = [finding for finding in report if finding.severity == "error"]
        assert bool(errors) == bool(outcome.fault), (seed, outcome.fault, str(report))
        assert all(finding.ids for finding in errors)
        verdicts[bool(errors)] += 1
        if not errors and any(finding.code == "tail" for finding in report):
            assert any(isinstance(stmt, ir.If) for stmt in outcome.statements), seed
    assert min(verdicts[True], verdicts[False]) >= 3, verdicts

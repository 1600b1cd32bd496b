"""Reductions that TVM lets a schedule put out of order, each judged by running it."""

from types import SimpleNamespace

import pytest

from tests.readers.tensorir.support import block

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

from tedd.readers.versions import s_tir
from tests.analysis.results import oracle
from tests.analysis.results.test_kinds import wrong


def row_sums(source, name):
    k = te.reduce_axis((0, source.shape[1]), name="k")
    return te.compute(source.shape[:1], lambda i: te.sum(source[i, k], axis=k), name=name)


def centred(rows, columns):
    src = te.placeholder((rows, columns), name="src")
    twice = te.compute(src.shape, lambda i, j: src[i, j] * 2, name="twice")
    total = row_sums(twice, "total")
    return [src, te.compute(src.shape, lambda i, j: twice[i, j] - total[i], name="out")]


def neighbours(rows, columns):
    src = te.placeholder((rows + 1, columns), name="src")
    total = row_sums(src, "total")
    return [src, te.compute((rows,), lambda i: total[i] + total[i + 1], name="out")]


def read_early(sch, is_sound):
    rows, columns = sch.get_loops(block(sch, "twice"))
    tiles, _ = sch.split(columns, [None, 2])
    sch.reverse_compute_at(block(sch, "total"), tiles)
    sch.reverse_compute_at(block(sch, "out"), rows if is_sound else tiles)


def added_twice(sch, is_sound):
    (rows,) = sch.get_loops(block(sch, "out"))
    total = block(sch, "total")
    sch.compute_at(total, rows)
    sch.decompose_reduction(total, sch.get_loops(total)[1] if is_sound else rows)


def started_late(sch, is_sound):
    outer, inner = sch.split(sch.fuse(*sch.get_loops(block(sch, "total"))), [None, 5])
    if not is_sound:
        sch.reorder(inner, outer)


CASES = [
    (centred, read_early, "unwritten-read", "Compute out outside j_0"),
    (neighbours, added_twice, "clobbered", "Keep its init inside i"),
    (neighbours, started_late, "clobbered", "wipes out the term"),
]


def scheduled(workload, moves, shape, is_sound):
    sch = s_tir.Schedule(te.create_prim_func(workload(*shape)))
    moves(sch, is_sound)
    return sch


@pytest.mark.parametrize("is_sound", [True, False])
@pytest.mark.parametrize(("workload", "moves", "code", "words"), CASES)
def test_it_is_an_error_exactly_if_it_runs_wrongly(workload, moves, code, words, is_sound):
    shape = 6, 8
    sch = scheduled(workload, moves, shape, is_sound)
    case = SimpleNamespace(
        key=(workload, shape),
        args=workload(*shape),
        built=lambda target: getattr(tvm, "tirx", tvm).build(sch.mod, target=target),
    )
    assert oracle.on_cpu(case) == ("right" if is_sound else "wrong")
    assert [(f.code, words in f.message) for f in wrong(sch)] == [(code, True)] * (not is_sound)


@pytest.mark.parametrize("is_sound", [True, False])
@pytest.mark.parametrize(("workload", "moves", "code"), [case[:3] for case in CASES])
def test_a_sample_shows_it_too(workload, moves, code, is_sound):
    found = wrong(scheduled(workload, moves, (120_000, 4), is_sound))
    assert [each.code for each in found] == [code] * (not is_sound)

"""Every figure of random schedules, against all the addresses of TVM's own flat program.

TEDD_SEEDS=1000 tries more of them.
"""

import os
from collections import Counter, defaultdict

import pytest

pytest.importorskip("tvm")

import tedd
from tests.analysis.memory import enumeration
from tests.analysis.memory.schedules import (
    DIALECTS,
    fetch,
    matmul,
    random_cpu,
    random_gpu,
    scheduled,
)

pytestmark = pytest.mark.tvm
SEEDS = range(int(os.environ.get("TEDD_SEEDS", 12)))


def by_buffer(pairs):
    found = defaultdict(set)
    for key, figures in pairs:
        found[key].add(figures)
    return dict(found)


def flat_name(name):
    return name.replace(".", "_")


def assert_counts(figures, every):
    ours = Counter()
    for each in figures.accesses:
        ours[flat_name(each.buffer), each.kind] += each.count
    theirs = {(flat_name(name), kind): n for (name, kind), n in enumeration.counts(every).items()}
    assert +ours == theirs


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", SEEDS)
def test_warps(seed, dialect):
    s = random_gpu(seed, dialect)
    figures = tedd.accesses(s.sch)
    every = enumeration.enumerated(enumeration.flattened(s.sch, s.args, vectorize=True))
    theirs = by_buffer(
        ((flat_name(each.buffer.name), each.kind), found)
        for each in every
        if (found := enumeration.warp_figures(each))
    )
    ours = by_buffer(
        (
            (flat_name(a.buffer), a.kind),
            (a.stride, a.sectors, a.least_sectors)
            if a.scope == "global"
            else (a.stride, a.conflict_ways),
        )
        for a in figures.accesses
        if a.count
    )
    assert ours == theirs
    assert not any(each.sampled for each in figures.accesses)
    plain = enumeration.enumerated(enumeration.flattened(s.sch, s.args, vectorize=False))
    assert_counts(figures, plain)
    assert_tiles(figures, plain, "A")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", SEEDS)
def test_loops(seed, dialect):
    s = random_cpu(seed, dialect)
    figures = tedd.accesses(s.sch)
    every = enumeration.enumerated(enumeration.flattened(s.sch, s.args, vectorize=False))
    theirs = by_buffer(
        ((flat_name(each.buffer.name), each.kind), enumeration.loop_stride(each)) for each in every
    )
    assert by_buffer(((flat_name(a.buffer), a.kind), a.stride) for a in figures.accesses) == theirs
    assert_counts(figures, every)
    assert_tiles(figures, every, "A")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_what_virtual_threads_do_alike_is_done_once(dialect):
    s = scheduled(dialect, matmul(8, 16, depth=4))
    tile, row = s.cache(0, "shared"), s.cache(1, "local")
    i, j, k = s.loops(s.out)
    (vi, y), (vj, x) = s.split(s.out, i, 4), s.split(s.out, j, 8)
    s.reorder(s.out, vi, vj, y, x)
    virtual = ["vthread"] * 2 if dialect == "te" else ["vthread.y", "vthread.x"]
    for loop, tag in zip((vi, vj, y, x), [*virtual, "threadIdx.y", "threadIdx.x"], strict=True):
        s.bind(s.out, loop, tag)
    fetch(s, tile, s.attach(tile, x), 4, 8)
    s.attach(row, k)
    every = enumeration.enumerated(enumeration.flattened(s.sch, s.args, vectorize=False))
    assert_counts(tedd.accesses(s.sch), every)


def assert_tiles(figures, every, name):
    """Lowering drops loops of one round, and renames and moves those of threads."""
    theirs = {
        (flat_name(loop.var.name), *tile)
        for loop, tile in enumeration.first_rounds(every, name).items()
        if not loop.thread and loop.span.extent.value > 1
    }
    ours = {
        (flat_name(loop.loop), tile.bytes, tile.reuse)
        for loop in figures.loops
        for tile in loop.tiles
        if tile.buffer == name and not loop.thread and loop.extent > 1
    }
    assert ours == theirs

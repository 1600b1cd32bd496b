"""Whole schedules, TVM's own and random ones, against what TVM says of each block."""

import random
import re
from collections import Counter

import pytest

from tests.readers.tensorir.support import block, nest, s_tir

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.readers.tir.expressions import live_size
from tests.cases import dlight, tensorir


def blocks_in(sch, parent):
    for child in sch.get_child_blocks(parent):
        yield child
        yield from blocks_in(sch, child)


def assert_agrees_with_tvm(sch, initial):
    inferred, exact = tedd.snapshot(sch), tedd.snapshot(sch, initial=initial)
    assert not any("not exact" in note for note in exact.notes)
    sch = s_tir.Schedule(sch.mod)
    blocks = list(blocks_in(sch, block(sch, "root")))
    for snap in (inferred, exact):
        assert snap.failure is None
        stages = [s for s in snap.stages if s.placement != "input" and not _in_init(snap, s)]
        assert [s.name for s in stages] == [sch.get(b).name_hint for b in blocks]
        for stage, rv in zip(stages, blocks, strict=True):
            outside = 0 if stage.inside is None else len(nest(snap, snap.stages[stage.inside]))
            loops = map(sch.get, sch.get_loops(rv))
            assert [(it.name, it.extent, it.thread) for it in nest(snap, stage)[outside:]] == [
                (loop.loop_var.name, live_size(loop.extent), _tag(loop)) for loop in loops
            ]
            for relation in stage.relations:
                _assert_adds_up(snap, relation)
    return inferred, exact


def _in_init(snap, stage):
    """TVM leaves the blocks of an init out of `get_child_blocks`."""
    marked = any(text.startswith("init of") for text in stage.annotations)
    return marked or (stage.inside is not None and _in_init(snap, snap.stages[stage.inside]))


def _tag(loop):
    return None if loop.thread_binding is None else loop.thread_binding.thread_tag


def _assert_adds_up(snap, relation):
    """Pieces cover what they were split from, and a fused loop covers no more than its parts."""
    before, after = (
        _product(snap.itervar(path).extent for path in end)
        for end in (relation.sources, relation.targets)
    )
    if before and after and relation.kind.endswith("Split"):
        assert before <= after
    if before and after and relation.kind.endswith("Fuse") and not relation.inferred:
        assert before == after


def _product(extents):
    total = 1
    for extent in extents:
        total *= extent if isinstance(extent, int) else 0
    return total


def assert_draws_and_saves(snap, path):
    snap.save(path)
    assert tedd.load(path) == snap
    for view in ("tree", "itervars", "dataflow"):
        assert "T." not in tedd.draw(snap, view=view).text


@pytest.mark.parametrize("case", tensorir.CASES + dlight.CASES)
def test_named_schedules(case, tmp_path):
    seen = []
    for snap in assert_agrees_with_tvm(case(seen), seen[0]):
        assert_draws_and_saves(snap, tmp_path / "snap.json")


@pytest.mark.parametrize("target", dlight.DESIGN_TARGETS)
def test_design_spaces(target, tmp_path):
    seen = []
    spaces = dlight.design_spaces(target, seen)
    assert spaces
    for sch in spaces:
        for snap in assert_agrees_with_tvm(sch, seen[0]):
            assert_draws_and_saves(snap, tmp_path / "snap.json")


def _pipeline():
    a, w = te.placeholder((14, 10), name="A"), te.placeholder((10, 6), name="W")
    b = te.compute((12, 10), lambda i, j: a[i, j] + a[i + 2, j], name="B")
    k = te.reduce_axis((0, 10), name="k")
    c = te.compute((12, 6), lambda i, j: te.sum(b[i, k] * w[k, j], axis=k), name="C")
    return te.create_prim_func([a, w, te.compute((12, 6), lambda i, j: c[i, j] * 2, name="D")])


PRIMITIVES = {
    "split": lambda sch, b, loops, n, other: sch.split(loops[0], [None, n]),
    "split in three": lambda sch, b, loops, n, other: sch.split(loops[0], [2, None, n]),
    "fuse": lambda sch, b, loops, n, other: sch.fuse(*loops[:n]),
    "reorder": lambda sch, b, loops, n, other: sch.reorder(*loops[:n][::-1]),
    "unroll": lambda sch, b, loops, n, other: sch.unroll(loops[0]),
    "parallel": lambda sch, b, loops, n, other: sch.parallel(loops[0]),
    "add_unit_loop": lambda sch, b, loops, n, other: sch.add_unit_loop(loops[0]),
    "cache_read": lambda sch, b, loops, n, other: sch.cache_read(b, 0, "local"),
    "cache_write": lambda sch, b, loops, n, other: sch.cache_write(b, 0, "local"),
    "compute_at": lambda sch, b, loops, n, other: sch.compute_at(other, loops[0], n > 3),
    "reverse_compute_at": lambda sch, b, loops, n, other: sch.reverse_compute_at(other, loops[0]),
    "compute_inline": lambda sch, b, loops, n, other: sch.compute_inline(b),
    "decompose_reduction": lambda sch, b, loops, n, other: sch.decompose_reduction(b, loops[0]),
    "rfactor": lambda sch, b, loops, n, other: sch.rfactor(loops[0], 0),
    "blockize": lambda sch, b, loops, n, other: sch.blockize(loops[0]),
}


def _applied(name, sch, chance):
    """A copy of `sch` after the primitive, at a random place that it changes; else None."""
    blocks = list(blocks_in(sch, block(sch, "root")))
    nests = [list(sch.get_loops(each)) for each in blocks]
    places = [(n, loops[depth:]) for n, loops in enumerate(nests) for depth in range(len(loops))]
    for which, loops in chance.sample(places, len(places)):
        other = blocks[(which + (1 if name.startswith("reverse") else -1)) % len(blocks)]
        trial = sch.copy()  # A refused primitive can leave a schedule half changed.
        try:
            PRIMITIVES[name](trial, blocks[which], loops, chance.randint(2, 5), other)
        except (RuntimeError, ValueError):  # A ScheduleError, or a failed check inside TVM.
            continue
        if trial.mod.script() != sch.mod.script():
            return trial
    return None


def test_random_primitives():
    chance, counts = random.Random(0), Counter()
    for _ in range(30):
        initial = _pipeline()
        sch = s_tir.Schedule(initial, error_render_level="none")
        applied = []
        for name in chance.choices(list(PRIMITIVES), k=chance.randint(6, 16)):
            if changed := _applied(name, sch, chance):
                sch = changed
                applied.append(name)
        if failure := tedd.snapshot(sch).failure:  # TVM allows some moves that it cannot lower.
            with pytest.raises((RuntimeError, ValueError), match=re.escape(failure)):
                getattr(tvm, "compile", tvm.build)(sch.mod, target="llvm")
            continue
        counts.update(applied)
        inferred, _ = assert_agrees_with_tvm(sch, initial)
        assert [s.name for s in inferred.stages if s.placement == "input"][:2] == ["A", "W"]
    assert not {name: counts[name] for name in PRIMITIVES if counts[name] < 6}, "seldom applied"

"""An edit is told beside any primitives, and sound primitives alone are told as no edit."""

import random

import pytest

from tests.readers.tensorir.support import block, script

# isort: split
from tvm import te

import tedd
from tests.analysis.changes.support import told
from tests.cases.tensorir import Schedule

pytestmark = pytest.mark.tvm

SEEDS = range(8)
TEXT = """
def main(A: T.Buffer((12, 12), "float32"), D: T.Buffer((8, 8), "float32")):
    B = T.alloc_buffer((8, 8))
    C = T.alloc_buffer((8, 8))
    for i, j in T.grid(8, 8):
        with T.block("B"):
            vi = T.axis.spatial(8, i)
            vj = T.axis.spatial(8, j)
            B[vi, vj] = T.if_then_else(vi < {bound}, A[{a}], T.float32(1))
    for i, j, k in T.grid(8, 8, 8):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + B[{b}] * A[vk, vj]
    for i, j in T.grid(8, 8):
        with T.block("D"):
            vi, vj = T.axis.remap("SS", [i, j])
            D[vi, vj] = {d}
"""
PLAIN = {"bound": 7, "a": "vi, vj + 1", "b": "vi, vk", "d": "C[vi, vj] - A[vi, vj]"}
EDITS = [
    {"bound": 6},
    {"a": "vi, vj + 2"},
    {"a": "vj, vi + 1"},
    {"b": "vk, vi"},
    {"b": "vj, vk"},
    {"d": "C[vj, vi] - A[vi, vj]"},
    {"d": "A[vi, vj] - C[vi, vj]"},
]
LOOPING = [
    lambda sch, b, loops, r: sch.split(r.choice(loops), [None, r.choice([2, 3, 4])]),
    lambda sch, b, loops, r: sch.split(r.choice(loops), [2, None, 2]),
    lambda sch, b, loops, r: sch.fuse(*loops[(n := r.randrange(len(loops))) : n + 2]),
    lambda sch, b, loops, r: sch.reorder(*r.sample(loops, len(loops))),
]
REWRITING = [
    lambda sch, b, loops, r: sch.cache_read(b, 0, "local"),
    lambda sch, b, loops, r: sch.cache_write(b, 0, "local"),
    lambda sch, b, loops, r: sch.compute_inline(b),
    lambda sch, b, loops, r: sch.reindex(b, (r.choice(["read", "write"]), 0)),
    lambda sch, b, loops, r: sch.decompose_reduction(b, loops[-1]),
]


def scheduled(func, seed, primitives, count, blocks="BCD"):
    sch, rng = Schedule(func, error_render_level="none"), random.Random(seed)
    for _ in range(count):
        trial = sch.copy()
        try:
            chosen = block(trial, rng.choice(blocks))
            rng.choice(primitives)(trial, chosen, list(trial.get_loops(chosen)), rng)
        except (RuntimeError, IndexError, ValueError):  # TVM refuses it here.
            continue
        sch = trial
    return sch.mod["main"]


def edits_told(before, after):
    """A split of a split's part may need a guard, which is told too."""
    bodies = (text for text in told(before, tedd.snapshot(after)) if text.startswith("body"))
    return [text for text in bodies if ": condition none -> " not in text]


def test_another_index_beside_caches_and_inlining(seeds=SEEDS):
    plain = script(TEXT.format(**PLAIN))
    before, edited = tedd.snapshot(plain), [script(TEXT.format(**PLAIN | e)) for e in EDITS]
    for seed in seeds:
        sound, other = (
            scheduled(each, seed, REWRITING * 2 + LOOPING, 4)
            for each in (plain, edited[seed % len(EDITS)])
        )
        assert edits_told(before, sound) == [], f"seed {seed}\n{sound}"
        is_replaced = any(text.startswith("removed") for text in told(before, other))
        assert is_replaced or edits_told(before, other), f"seed {seed}\n{other}"


@pytest.mark.parametrize("bindings", [("j", "i"), ("7 - i", "j"), ("i", "j % 2 * 4 + j // 2")])
def test_permuted_bindings_beside_splits_and_fusions(bindings, seeds=SEEDS[:4]):
    text = TEXT.format(**PLAIN)
    plain, before = script(text), tedd.snapshot(script(text))
    for axis, loop, binding in zip(("vi", "vj"), "ij", bindings, strict=True):
        text = text.replace(*(f"{axis} = T.axis.spatial(8, {each})" for each in (loop, binding)))
    permuted = script(text)
    for seed in seeds:
        sound, other = (scheduled(each, seed, LOOPING, 3, "B") for each in (plain, permuted))
        assert edits_told(before, sound) == [], f"seed {seed}\n{sound}"
        assert told(before, other) != told(before, sound), f"seed {seed}\n{other}"


@pytest.mark.te
@pytest.mark.parametrize("rewrite", ["cache_write", "compute_inline"])
def test_another_index_beside_a_rewriting_in_te(rewrite):
    def schedule(is_swapped, is_rewritten):
        a, k = te.placeholder((8, 8), name="A"), te.reduce_axis((0, 8), "k")
        b = te.compute((8, 8), lambda i, j: a[i, j] + 1, name="B")
        c = te.compute((8,), lambda i: te.sum(b[k, i] if is_swapped else b[i, k], k), name="C")
        s = te.create_schedule(c.op)
        if is_rewritten:
            s.cache_write(c, "local") if rewrite == "cache_write" else s[b].compute_inline()
        return s

    assert edits_told(schedule(False, False), schedule(False, True)) == []
    assert "B[k, i" in " ".join(edits_told(schedule(False, False), schedule(True, True)))

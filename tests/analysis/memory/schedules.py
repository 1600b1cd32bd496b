"""One way to write a schedule for TE and for TensorIR, the textbook's cases, and random ones."""

import random

import pytest
from tvm import te

from tedd.readers.versions import s_tir, tir
from tests.support import HAS_TE

DIALECTS = ["tensorir", pytest.param("te", marks=pytest.mark.te)] if HAS_TE else ["tensorir"]


class TensorIr:
    args = None

    def __init__(self, tensors):
        self.sch = s_tir.Schedule(te.create_prim_func(tensors))
        get = self.sch.get_block if s_tir is tir else self.sch.get_sblock
        self.out = get(tensors[-1].op.name)

    def loops(self, stage):
        return list(self.sch.get_loops(stage))

    def split(self, stage, loop, factor):
        return self.sch.split(loop, [None, factor])

    def fuse(self, stage, *loops):
        return self.sch.fuse(*loops)

    def reorder(self, stage, *loops):
        self.sch.reorder(*loops)

    def bind(self, stage, loop, tag):
        self.sch.bind(loop, tag)

    def vectorize(self, stage, loop):
        self.sch.vectorize(loop)

    def cache(self, index, scope):
        return self.sch.cache_read(self.out, index, scope)

    def attach(self, stage, loop):
        """Gives the stage's own loops."""
        self.sch.compute_at(stage, loop, preserve_unit_loops=True)
        return self.loops(stage)[-len(self.sch.get(stage).iter_vars) :]

    def align(self, stage, axis, factor, offset):
        self.sch.storage_align(stage, 0, axis, factor, offset)


class Te:
    def __init__(self, tensors):
        self.sch, self.args = te.create_schedule(tensors[-1].op), tensors
        self.out = self.sch[tensors[-1]]

    def loops(self, stage):
        return list(stage.leaf_iter_vars)

    def split(self, stage, loop, factor):
        return stage.split(loop, factor)

    def fuse(self, stage, *loops):
        return stage.fuse(*loops)

    def reorder(self, stage, *loops):
        stage.reorder(*loops)

    def bind(self, stage, loop, tag):
        stage.bind(loop, te.thread_axis(tag))

    def vectorize(self, stage, loop):
        stage.vectorize(loop)

    def cache(self, index, scope):
        return self.sch[self.sch.cache_read(self.args[index], scope, [self.args[-1]])]

    def attach(self, stage, loop):
        stage.compute_at(self.out, loop)
        return self.loops(stage)

    def align(self, stage, axis, factor, offset):
        stage.storage_align(stage.op.axis[axis], factor, offset)


def scheduled(dialect, tensors):
    return {"te": Te, "tensorir": TensorIr}[dialect](tensors)


def transpose(rows=256, columns=256, dtype="float32"):
    a = te.placeholder((columns, rows), dtype, name="A")
    return [a, te.compute((rows, columns), lambda i, j: a[j, i], name="B")]


def doubled(rows=256, columns=256, dtype="float32"):
    a = te.placeholder((rows, columns), dtype, name="A")
    return [a, te.compute(a.shape, lambda i, j: a[i, j] * tir.const(2, dtype), name="B")]


def matmul(rows=256, columns=256, dtype="float32", depth=256):
    a = te.placeholder((rows, depth), dtype, name="A")
    b = te.placeholder((depth, columns), dtype, name="B")
    k = te.reduce_axis((0, depth), name="k")
    return [a, b, te.compute((rows, columns), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="C")]


def stencil(rows, columns, dtype):
    a = te.placeholder((rows + 2, 2 * columns + 1), dtype, name="A")
    return [a, te.compute((rows, columns), lambda i, j: a[i, 2 * j] + a[i + 2, 2 * j + 1], "B")]


def shifted(rows, columns, dtype):
    a = te.placeholder((rows, columns), dtype, name="A")
    zero = tir.const(0, dtype)
    return [a, te.compute(a.shape, lambda i, j: te.if_then_else(j >= 3, a[i, j - 3], zero), "B")]


def tiled(s, rows=32, columns=32, *, x="j"):
    """A block for each tile, with threadIdx.x along i or j. Gives the inner block loop."""
    i, j, *rest = s.loops(s.out)
    (io, ii), (jo, ji) = s.split(s.out, i, rows), s.split(s.out, j, columns)
    slow, fast = (ii, ji) if x == "j" else (ji, ii)
    s.reorder(s.out, io, jo, slow, fast, *rest)
    for loop, tag in zip((io, jo, slow, fast), _TAGS, strict=True):
        s.bind(s.out, loop, tag)
    return jo


_TAGS = ("blockIdx.y", "blockIdx.x", "threadIdx.y", "threadIdx.x")


def fetch(s, stage, loops, y, x, lanes=1):
    """Spread a copy over the threads of a block."""
    rest = s.fuse(stage, *loops)
    if lanes > 1:
        rest, lane = s.split(stage, rest, lanes)
        s.vectorize(stage, lane)
    for size, tag in ((x, "threadIdx.x"), (y, "threadIdx.y")):
        rest, thread = s.split(stage, rest, size)
        s.bind(stage, thread, tag)


def shared_transpose(dialect, *, padding=None, dtype="float32", lanes=1):
    s = scheduled(dialect, transpose(dtype=dtype))
    tile = s.cache(0, "shared")
    fetch(s, tile, s.attach(tile, tiled(s)), 32, 32, lanes)
    if padding:
        s.align(tile, 0, *padding)
    return s


def ordered_matmul(dialect, order, size=256):
    s = scheduled(dialect, matmul(size, size, depth=size))
    loops = dict(zip("ijk", s.loops(s.out), strict=True))
    s.reorder(s.out, *(loops[name] for name in order))
    return s


def packed_matmul(dialect, *, once):
    """Tiles of 4 by 16, with a panel of B copied for each, or only `once`."""
    s = scheduled(dialect, matmul(512, 512, depth=512))
    panel = s.cache(1, "global")
    i, j, k = s.loops(s.out)
    (io, ii), (jo, ji) = s.split(s.out, i, 4), s.split(s.out, j, 16)
    s.reorder(s.out, *((jo, io) if once else (io, jo)), k, ii, ji)
    s.vectorize(s.out, ji)
    s.attach(panel, jo)
    return s


def _random_program(rng):
    sizes = rng.choice([8, 16, 24, 33]), rng.choice([16, 32, 40, 50, 64])
    dtype = rng.choice(["float32", "float32", "float16", "int8", "float64"])
    make = rng.choice([transpose, doubled, stencil, shifted, matmul])
    return make(*sizes, dtype, *[rng.choice([4, 6])] * (make is matmul))


def random_gpu(seed, dialect):
    rng = random.Random(seed)
    s = scheduled(dialect, _random_program(rng))
    y, x = rng.choice([(1, 32), (2, 16), (4, 8), (3, 12), (2, 32), (1, 48)])
    if rng.random() < 0.3:
        loops = s.loops(s.out)[:2]
        rng.shuffle(loops)
        s.reorder(s.out, *loops)
        rest, inner = s.split(s.out, s.fuse(s.out, *loops), rng.choice([1, 2, 3, 4, 8]))
        block, thread = s.split(s.out, rest, x * y)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, thread, "threadIdx.x")
        if rng.random() < 0.6 and len(s.loops(s.out)) == 3:
            s.vectorize(s.out, inner)
        return s
    tile = s.cache(0, "shared") if rng.random() < 0.7 else None
    block = tiled(s, y, x) if rng.random() < 0.6 else tiled(s, x, y, x="i")
    if tile is not None:
        fetch(s, tile, s.attach(tile, block), y, x, rng.choice([1, 1, 2, 4]))
        if rng.random() < 0.5:
            s.align(tile, 0, rng.choice([8, 32]), rng.choice([1, 2, 4]))
    return s


def random_cpu(seed, dialect):
    rng = random.Random(seed)
    s = scheduled(dialect, _random_program(rng))
    copy = s.cache(0, "local") if rng.random() < 0.5 else None
    if copy is None and rng.random() < 0.5:
        loops = rng.sample(s.loops(s.out)[:2], 2)
        s.reorder(s.out, *loops)
        s.fuse(s.out, *loops)
    for loop in s.loops(s.out):
        if rng.random() < 0.6:
            s.split(s.out, loop, rng.choice([2, 3, 4, 8]))
    loops = s.loops(s.out)
    rng.shuffle(loops)
    s.reorder(s.out, *loops)
    if copy is not None:
        s.attach(copy, rng.choice(loops))
    return s

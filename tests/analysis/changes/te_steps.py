"""One call of each TE primitive. A case prepares a schedule, yields it, and then makes the call."""

import tvm
from tvm import te


def matmul(n=1024):
    a, b = (te.placeholder((n, n), name=name) for name in "AB")
    k = te.reduce_axis((0, n), "k")
    c = te.compute((n, n), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    return te.create_schedule(c.op), a, c


def chain():
    a = te.placeholder((64, 32), name="A")
    b = te.compute((64, 32), lambda y, x: a[y, x] + 1, name="B")
    c = te.compute((64, 32), lambda i, j: b[i, j] * 2, name="C")
    return te.create_schedule(c.op), b, c


def split():
    s, _, c = matmul()
    yield s
    s[c].split(c.op.axis[0], factor=32)


def split_with_tail():
    s, _, c = chain()
    yield s
    s[c].split(c.op.axis[0], nparts=5)


def split_again():
    s, _, c = chain()
    _, inner = s[c].split(c.op.axis[0], 16)
    yield s
    s[c].split(inner, 4)


def split_of_a_host():
    s, b, c = chain()
    s[b].compute_at(s[c], c.op.axis[0])
    yield s
    s[c].split(c.op.axis[0], 8)


def fuse():
    s, _, c = chain()
    yield s
    s[c].fuse(*c.op.axis)


def fuse_nothing():
    s, _, c = chain()
    yield s
    s[c].fuse()


def reorder():
    s, _, c = matmul()
    yield s
    s[c].reorder(c.op.reduce_axis[0], c.op.axis[1])


def tile():
    s, _, c = chain()
    yield s
    s[c].tile(*c.op.axis, 8, 4)


def vectorize():
    s, _, c = chain()
    yield s
    s[c].vectorize(c.op.axis[1])


def unroll():
    s, _, c = matmul()
    yield s
    s[c].unroll(c.op.reduce_axis[0])


def parallel():
    s, _, c = chain()
    yield s
    s[c].parallel(c.op.axis[0])


def bind():
    s, _, c = chain()
    yield s
    s[c].bind(c.op.axis[0], te.thread_axis("blockIdx.x"))


def env_threads():
    x = te.placeholder((10, 32), name="X")
    state = te.placeholder((10, 32), name="state")
    first = te.compute((1, 32), lambda _, a: x[0, a], name="first")
    update = te.compute((10, 32), lambda t, b: state[t - 1, b] + x[t, b], name="update")
    scan = te.scan(first, update, state, inputs=[x], name="S")
    s = te.create_schedule(scan.op)
    yield s
    s[scan].env_threads([te.thread_axis((0, 4), "blockIdx.x")])


def pragma():
    s, _, c = chain()
    yield s
    s[c].pragma(c.op.axis[0], "auto_unroll_max_step", 16)


def prefetch():
    s, a, c = matmul()
    yield s
    s[c].prefetch(a, c.op.axis[0], 2)


def storage_align():
    s, b, _ = chain()
    yield s
    s[b].storage_align(b.op.axis[0], 16, 1)


def double_buffer():
    s, b, c = chain()
    s[b].compute_at(s[c], c.op.axis[0])
    s[b].set_scope("local")
    yield s
    s[b].double_buffer()


def rolling_buffer():
    a = te.placeholder((66,), name="A")
    b = te.compute((66,), lambda x: a[x] + 1, name="B")
    c = te.compute((64,), lambda i: b[i] + b[i + 2], name="C")
    s = te.create_schedule(c.op)
    s[b].compute_at(s[c], s[c].split(c.op.axis[0], 8)[0])
    yield s
    s[b].rolling_buffer()


def set_store_predicate():
    s, _, c = chain()
    thread = te.thread_axis("threadIdx.x")
    s[c].bind(c.op.axis[1], thread)
    yield s
    s[c].set_store_predicate(thread.var.equal(0))


def set_scope():
    s, b, _ = chain()
    yield s
    s[b].set_scope("shared")


def compute_at():
    s, a, c = matmul()
    cache = s.cache_read(a, "shared", [c])
    i, j = c.op.axis
    outer, inner = s[c].split(c.op.reduce_axis[0], 1)
    s[c].reorder(outer, i, j, inner)
    yield s
    s[cache].compute_at(s[c], outer)


def compute_root():
    s, b, c = chain()
    s[b].compute_at(s[c], c.op.axis[0])
    yield s
    s[b].compute_root()


def compute_inline():
    s, b, _ = chain()
    yield s
    s[b].compute_inline()


def create_group():
    a = te.placeholder((64,), name="A")
    b = te.compute((64,), lambda i: a[i] + 1, name="B")
    c = te.compute((64,), lambda i: b[i] + 2, name="C")
    d = te.compute((64,), lambda i: c[i] + 3, name="D")
    s = te.create_schedule(d.op)
    yield s
    s.create_group(outputs=c, inputs=a).compute_at(s[d], d.op.axis[0])


def cache_read():
    s, a, c = matmul()
    yield s
    s.cache_read(a, "shared", [c])


def cache_write():
    s, _, c = matmul()
    yield s
    s.cache_write(c, "local")


def rfactor():
    s, _, c = matmul(64)
    _, inner = s[c].split(c.op.reduce_axis[0], 8)
    yield s
    s.rfactor(c, inner)


def tensorize():
    s, _, c = chain()
    x = te.placeholder((8,), name="x")
    twice = te.compute((8,), lambda v: x[v] * 2, name="twice")
    intrinsic = te.decl_tensor_intrin(
        twice.op,
        lambda ins, outs: tvm.tir.call_extern("int32", "twice8", outs[0].data, ins[0].data),
        name="twice8",
        default_buffer_params={"offset_factor": 1},
    )
    _, inner = s[c].split(c.op.axis[1], 8)
    yield s
    s[c].tensorize(inner, intrinsic)


def transform_layout():
    s, b, _ = chain()
    yield s
    s[b].transform_layout(lambda y, x: [x // 4, y, x % 4])


def normalize():
    s, b, _ = chain()
    s[b].compute_inline()
    yield s
    yield s.normalize()

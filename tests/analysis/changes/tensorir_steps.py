"""One call of each TensorIR primitive. A case yields its schedule just before it makes the call."""

from tvm import te

from tests.cases.tensorir import Schedule, load_intrinsics
from tests.readers.tensorir.support import block, script

INITIAL = []
"""The function that each schedule so far began from."""


def schedule_of(func):
    INITIAL.append(func)
    return Schedule(func, seed=1)


def scheduled(*tensors):
    return schedule_of(te.create_prim_func(list(tensors)))


def matmul(n=64):
    a, b = (te.placeholder((n, n), name=name) for name in "AB")
    k = te.reduce_axis((0, n), "k")
    c = te.compute((n, n), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    sch = scheduled(a, b, c)
    return sch, block(sch, "C"), *sch.get_loops(block(sch, "C"))


def chain():
    a = te.placeholder((64, 32), name="A")
    b = te.compute((64, 32), lambda i, j: a[i, j] + 1, name="B")
    c = te.compute((64, 32), lambda i, j: b[i, j] * 2, name="C")
    sch = scheduled(a, c)
    return sch, block(sch, "B"), block(sch, "C"), *sch.get_loops(block(sch, "C"))


def siblings():
    a = te.placeholder((64, 32), name="A")
    b = te.compute((64, 32), lambda i, j: a[i, j] + 1, name="B")
    c = te.compute((64, 32), lambda i, j: a[i, j] * 2, name="C")
    sch = scheduled(a, b, c)
    return sch, block(sch, "B"), block(sch, "C")


def split():
    sch, _, i, _, _ = matmul()
    yield sch
    sch.split(i, [None, 16])


def split_with_tail():
    sch, _, i, _, _ = matmul()
    yield sch
    sch.split(i, [None, 10])


def split_three_ways():
    sch, _, _, j, _ = matmul()
    yield sch
    sch.split(j, [2, 4, 8])


def split_again():
    sch, _, i, _, _ = matmul()
    _, inner = sch.split(i, [None, 16])
    yield sch
    sch.split(inner, [None, 4])


def split_of_a_shared_loop():
    sch, b, _, i, _ = chain()
    sch.compute_at(b, i)
    yield sch
    sch.split(i, [None, 8])


def fuse():
    sch, _, i, j, _ = matmul()
    yield sch
    sch.fuse(i, j)


def fuse_parts():
    sch, _, i, j, _ = matmul()
    (i0, i1), (j0, _) = sch.split(i, [None, 8]), sch.split(j, [None, 16])
    sch.reorder(i0, j0, i1)
    yield sch
    sch.fuse(i0, j0)


def reorder():
    sch, _, _, j, k = matmul()
    yield sch
    sch.reorder(k, j)


def merge():
    sch, b, c = siblings()
    yield sch
    sch.merge(sch.get_loops(b)[0], sch.get_loops(c)[0])


def loop_partition():
    sch, _, _, i, _ = chain()
    yield sch
    sch.loop_partition(i, [16, None])


def add_unit_loop():
    sch, _, _, j, _ = matmul()
    yield sch
    sch.add_unit_loop(j)


def reorder_block_iter_var():
    sch, c, *_ = matmul()
    yield sch
    sch.reorder_block_iter_var(c, [2, 0, 1])


def parallel():
    sch, _, i, _, _ = matmul()
    yield sch
    sch.parallel(i)


def vectorize():
    sch, _, _, _, j = chain()
    yield sch
    sch.vectorize(j)


def unroll():
    sch, _, _, _, k = matmul()
    yield sch
    sch.unroll(k)


def bind():
    sch, _, i, _, _ = matmul()
    yield sch
    sch.bind(i, "blockIdx.x")


def cache_read():
    sch, c, *_ = matmul()
    yield sch
    sch.cache_read(c, 0, "shared")


def cache_write():
    sch, c, *_ = matmul()
    yield sch
    sch.cache_write(c, 0, "local")


def cache_write_inside():
    sch, b, *_ = chain()
    yield sch
    sch.cache_write(b, 0, "local")


def reindex_cache_read():
    sch, c, *_ = matmul()
    yield sch
    sch.reindex_cache_read(c, 1, "shared", lambda i, j, k: (j, k))


def reindex_cache_write():
    sch, c, *_ = matmul()
    yield sch
    sch.reindex_cache_write(c, 0, "local", lambda i, j, k: (j, i))


def cache_inplace():
    sch = schedule_of(
        script("""
        def main(A: T.Buffer((64,), "float32")):
            for i in range(1):
                with T.block("step"):
                    T.reads(A[0:64])
                    T.writes(A[0:64])
                    T.evaluate(T.call_extern("int32", "step", A.data))
        """)
    )
    yield sch
    sch.cache_inplace(block(sch, "step"), 0, "local")


def cache_index():
    a = te.placeholder((16, 16), name="A")
    b = te.compute((32, 32), lambda i, j: a[i // 2, j // 2], name="B")
    sch = scheduled(a, b)
    yield sch
    sch.cache_index(block(sch, "B"), "global")


def reindex():
    sch, c, *_ = matmul()
    yield sch
    sch.reindex(c, ("read", 1))


def read_at():
    sch, c, i, _, _ = matmul()
    yield sch
    sch.read_at(i, c, 0, "shared")


def write_at():
    sch, c, i, _, _ = matmul()
    yield sch
    sch.write_at(i, c, 0, "shared")


def compute_at():
    sch, b, _, i, _ = chain()
    yield sch
    sch.compute_at(b, i)


def compute_at_another_loop():
    sch, b, _, i, j = chain()
    sch.compute_at(b, i)
    yield sch
    sch.compute_at(b, j)


def reverse_compute_at():
    sch, b, c, _, _ = chain()
    yield sch
    sch.reverse_compute_at(c, sch.get_loops(b)[0])


def compute_inline():
    sch, b, *_ = chain()
    yield sch
    sch.compute_inline(b)


def reverse_compute_inline():
    sch, _, c, *_ = chain()
    yield sch
    sch.reverse_compute_inline(c)


def fuse_reduction_epilogue():
    a, b, bias = (te.placeholder((64, 64), name=name) for name in ("A", "B", "bias"))
    k = te.reduce_axis((0, 64), "k")
    c = te.compute((64, 64), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    sch = scheduled(a, b, bias, te.compute((64, 64), lambda i, j: c[i, j] + bias[i, j], name="D"))
    yield sch
    sch.fuse_reduction_epilogue("C", "D")


def decompose_reduction():
    sch, c, _, j, _ = matmul()
    yield sch
    sch.decompose_reduction(c, j)


def rfactor():
    sch, _, _, _, k = matmul()
    _, inner = sch.split(k, [None, 8])
    yield sch
    sch.rfactor(inner, 0)


def storage_align():
    sch, b, *_ = chain()
    yield sch
    sch.storage_align(b, 0, 0, 16, 1)


def set_scope():
    sch, b, *_ = chain()
    yield sch
    sch.set_scope(b, 0, "shared")


def unsafe_set_dtype():
    sch, b, *_ = chain()
    yield sch
    sch.unsafe_set_dtype(b, 0, "float16")


def blockize():
    sch, _, _, _, j = chain()
    yield sch
    sch.blockize(j)


def tensorize():
    load_intrinsics()
    a, b = te.placeholder((4, 4), "uint8", "A"), te.placeholder((16, 4), "int8", "B")
    k = te.reduce_axis((0, 4), "k")
    c = te.compute(
        (4, 16),
        lambda i, j: te.sum(a[i, k].astype("int32") * b[j, k].astype("int32"), axis=k),
        name="C",
    )
    sch = scheduled(a, b, c)
    _, j, _ = sch.get_loops(block(sch, "C"))
    sch.decompose_reduction(block(sch, "C"), j)
    yield sch
    sch.tensorize(j, "dot_16x4_vnni")


def annotate_loop():
    sch, _, i, _, _ = matmul()
    yield sch
    sch.annotate(i, "pragma_auto_unroll_max_step", 16)


def annotate_block():
    sch, c, *_ = matmul()
    yield sch
    sch.annotate(c, "schedule_rule", "None")


def annotate_root():
    sch, *_ = matmul()
    yield sch
    sch.annotate(block(sch, "root"), "meta_schedule.parallel", 64)


def unannotate():
    sch, _, i, _, _ = matmul()
    sch.annotate(i, "pragma_auto_unroll_max_step", 16)
    yield sch
    sch.unannotate(i, "pragma_auto_unroll_max_step")


def transform_layout():
    sch, b, *_ = chain()
    yield sch
    sch.transform_layout(b, ("write", 0), lambda i, j: (j, i))


def transform_block_layout():
    sch, _, c, *_ = chain()
    yield sch
    sch.transform_block_layout(c, lambda i, j: (i * 32 + j,))


def decompose_padding():
    a = te.placeholder((30,), name="A")
    b = te.compute((32,), lambda i: te.if_then_else(te.all(i >= 1, i < 31), a[i - 1], 0.0), "B")
    sch = scheduled(a, b)
    yield sch
    sch.decompose_padding(block(sch, "B"), sch.get_loops(block(sch, "B"))[0])


def pad_einsum():
    sch, c, *_ = matmul(60)
    yield sch
    sch.pad_einsum(c, [32, 1, 1])


def rolling_buffer():
    a = te.placeholder((66,), name="A")
    b = te.compute((66,), lambda x: a[x] + 1, name="B")
    sch = scheduled(a, te.compute((64,), lambda i: b[i] + b[i + 2], name="C"))
    outer, _ = sch.split(sch.get_loops(block(sch, "C"))[0], [None, 8])
    sch.compute_at(block(sch, "B"), outer)
    yield sch
    sch.rolling_buffer(block(sch, "B"), 0)


def annotate_buffer_access():
    sch, _, c, *_ = chain()
    yield sch
    sch.annotate_buffer_access(c, 0, "read", lambda i, j: ((i, i + 2), j))

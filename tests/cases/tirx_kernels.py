"""Four kernels in tirx. With `broken=True`, each has the one mistake that its docstring names."""

from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import ComposeLayout, S, TileLayout, laneid


def rows_fragment(rows, columns):
    """How a warp holds the left operand or the result of mma.sync: in blocks of 8 by 8."""
    extents = (rows // 8, 8, columns // 8, 4, 2)
    return TileLayout(S[extents : (2, 4 @ laneid, rows // 4, 1 @ laneid, 1)])


def columns_fragment(depth, columns):
    """The like for its right operand."""
    extents = (depth // 8, 4, 2, columns // 8, 8)
    return TileLayout(S[extents : (2, 1 @ laneid, 1, depth // 4, 4 @ laneid)])


def swizzled(rows, columns):
    """Groups of eight elements change places, by three bits further up in their address."""
    return ComposeLayout(3, 3, 3, TileLayout(S[(rows, columns) : (columns, 1)]))


def elementwise(broken=False, tile=32, op=Tx.cta.exp):
    """B = op(A / 2). Broken: the grid has one row of blocks too many."""

    @T.prim_func
    def main(A: T.Buffer((256, 256), "float32"), B: T.Buffer((256, 256), "float32")):
        T.device_entry()
        bx, by = T.cta_id([256 // tile, 256 // tile + int(broken)])
        _tx = T.thread_id([128])
        As = T.alloc_buffer((tile, tile), "float32", scope="shared")
        Tx.cta.copy(As, A[by * tile : by * tile + tile, bx * tile : bx * tile + tile])
        T.cuda.cta_sync()
        Tx.cta.mul(As, As, T.float32(0.5))
        op(As, As)
        Tx.cta.copy(B[by * tile : by * tile + tile, bx * tile : bx * tile + tile], As)

    return main


def gemm(broken=False, depth=32):
    """C = A @ B, a warp to 16 rows. Broken: no barrier between the copies and their readers."""

    @T.prim_func
    def main(
        A: T.Buffer((128, 128), "float16"),
        B: T.Buffer((128, 128), "float16"),
        C: T.Buffer((128, 128), "float32"),
    ):
        T.device_entry()
        bx, by = T.cta_id([2, 2])
        warp = T.warp_id([4])
        _lane = T.lane_id([32])
        As = T.alloc_buffer((64, depth), "float16", scope="shared")
        Bs = T.alloc_buffer((depth, 64), "float16", scope="shared", layout=swizzled(depth, 64))
        a = T.alloc_buffer((16, depth), "float16", scope="local", layout=rows_fragment(16, depth))
        b = T.alloc_buffer(
            (depth, 64), "float16", scope="local", layout=columns_fragment(depth, 64)
        )
        acc = T.alloc_buffer((16, 64), "float32", scope="local", layout=rows_fragment(16, 64))
        Tx.warp.zero(acc)
        for k in range(128 // depth):
            Tx.cta.copy(As, A[by * 64 : by * 64 + 64, k * depth : k * depth + depth])
            Tx.cta.copy(Bs, B[k * depth : k * depth + depth, bx * 64 : bx * 64 + 64])
            if not broken:
                T.cuda.cta_sync()
            Tx.warp.copy(a, As[warp * 16 : warp * 16 + 16, :])
            Tx.warp.copy(b, Bs)
            Tx.warp.gemm(acc, a, b, acc, alpha=1.0, beta=1.0)
            T.cuda.cta_sync()
        Tx.warp.copy(C[by * 64 + warp * 16 : by * 64 + warp * 16 + 16, bx * 64 : bx * 64 + 64], acc)

    return main


def softmax(broken=False):
    """Along each row, a thread to a row. Broken: no barrier between the copy and the maxima."""

    @T.prim_func
    def main(A: T.Buffer((64, 128), "float32"), B: T.Buffer((64, 128), "float32")):
        T.device_entry()
        bx = T.cta_id([4])
        tx = T.thread_id([256])
        X = T.alloc_buffer((16, 128), "float32", scope="shared")
        peak = T.alloc_buffer((16, 1), "float32", scope="shared")
        total = T.alloc_buffer((16, 1), "float32", scope="shared")
        row = T.alloc_buffer((128,), "float32", scope="local")
        one = T.alloc_buffer((1,), "float32", scope="local")
        Tx.cta.copy(X, A[bx * 16 : bx * 16 + 16, :])
        if not broken:
            T.cuda.cta_sync()
        if tx < 16:
            Tx.copy(row, X[tx, :])
            Tx.max(one, row)
            peak[tx, 0] = one[0]
        T.cuda.cta_sync()
        Tx.cta.sub(X, X, peak)
        Tx.cta.exp(X, X)
        if tx < 16:
            Tx.copy(row, X[tx, :])
            Tx.sum(one, row)
            total[tx, 0] = one[0]
        T.cuda.cta_sync()
        Tx.cta.fdiv(X, X, total)
        Tx.cta.copy(B[bx * 16 : bx * 16 + 16, :], X)

    return main


def flash_attention(broken=False):
    """Out = softmax(Q @ K.T / sqrt(32)) @ V for each head.

    Broken: no barrier ends a round, so the next V may come while a warp still reads this one.
    """
    scores, operand = rows_fragment(16, 32), columns_fragment(32, 32)

    @T.prim_func
    def main(
        Q: T.Buffer((2, 128, 32), "float16"),
        K: T.Buffer((2, 128, 32), "float16"),
        V: T.Buffer((2, 128, 32), "float16"),
        Out: T.Buffer((2, 128, 32), "float32"),
    ):
        T.device_entry()
        bx, head = T.cta_id([2, 2])
        warp = T.warp_id([4])
        tx = T.thread_id([128])
        Ks = T.alloc_buffer((32, 32), "float16", scope="shared")
        Vs = T.alloc_buffer((32, 32), "float16", scope="shared")
        Ss = T.alloc_buffer((64, 32), "float32", scope="shared")
        Ps = T.alloc_buffer((64, 32), "float16", scope="shared")
        Os = T.alloc_buffer((64, 32), "float32", scope="shared")
        scale = T.alloc_buffer((64, 1), "float32", scope="shared")
        q = T.alloc_buffer((16, 32), "float16", scope="local", layout=scores)
        keys = T.alloc_buffer((32, 32), "float16", scope="local", layout=rows_fragment(32, 32))
        p = T.alloc_buffer((16, 32), "float16", scope="local", layout=scores)
        values = T.alloc_buffer((32, 32), "float16", scope="local", layout=operand)
        acc = T.alloc_buffer((16, 32), "float32", scope="local", layout=scores)
        row = T.alloc_buffer((32,), "float32", scope="local")
        peak = T.alloc_buffer((1,), "float32", scope="local")
        total = T.alloc_buffer((1,), "float32", scope="local")
        Tx.warp.copy(q, Q[head, bx * 64 + warp * 16 : bx * 64 + warp * 16 + 16, :])
        peak[0] = T.float32(-1e30)
        total[0] = T.float32(0)
        Tx.cta.zero(Os)
        for k in range(4):
            Tx.cta.copy(Ks, K[head, k * 32 : k * 32 + 32, :])
            Tx.cta.copy(Vs, V[head, k * 32 : k * 32 + 32, :])
            T.cuda.cta_sync()
            Tx.warp.copy(keys, Ks)
            Tx.warp.gemm(acc, q, keys, acc, transpose_B=True, alpha=1.0, beta=0.0)
            Tx.warp.mul(acc, acc, T.float32(32**-0.5))
            # Left to choose, TVM 0.27 moves these float32 with instructions for 16 bits.
            Tx.warp.copy(Ss[warp * 16 : warp * 16 + 16, :], acc, dispatch="vec_auto")
            T.cuda.cta_sync()
            if tx < 64:
                before = peak[0]
                Tx.copy(row, Ss[tx, :])
                Tx.max(peak, row, accum=True)
                Tx.sub(row, row, peak[0])
                Tx.exp(row, row)
                scale[tx, 0] = T.exp(before - peak[0])
                total[0] = total[0] * scale[tx, 0]
                Tx.sum(total, row, accum=True)
                Tx.copy(Ss[tx, :], row)
            T.cuda.cta_sync()
            Tx.cta.mul(Os, Os, scale)
            Tx.cta.cast(Ps, Ss)
            Tx.warp.copy(p, Ps[warp * 16 : warp * 16 + 16, :])
            Tx.warp.copy(values, Vs)
            Tx.warp.copy(acc, Os[warp * 16 : warp * 16 + 16, :], dispatch="vec_auto")
            Tx.warp.gemm(acc, p, values, acc, alpha=1.0, beta=1.0)
            Tx.warp.copy(Os[warp * 16 : warp * 16 + 16, :], acc, dispatch="vec_auto")
            if not broken:
                T.cuda.cta_sync()
        if tx < 64:
            scale[tx, 0] = total[0]
        T.cuda.cta_sync()
        Tx.cta.fdiv(Os, Os, scale)
        Tx.cta.copy(Out[head, bx * 64 : bx * 64 + 64, :], Os)

    return main


def prefetching(in_flight=1, barrier=True):
    """B = the sum of four tiles of A, each transposed, while the next one is on its way.

    It is right if a wait leaves at most one group `in_flight`, and a barrier follows the wait.
    """

    @T.prim_func
    def main(A: T.Buffer((160, 32), "float32"), B: T.Buffer((32, 32), "float32")):
        T.device_entry()
        _bx = T.cta_id([1])
        tx = T.thread_id([128])
        As = T.alloc_buffer((2, 32, 32), "float32", scope="shared")
        acc = T.alloc_buffer((8,), "float32", scope="local")
        Tx.zero(acc)
        Tx.cta.copy_async(As[0, :, :], A[0:32, :], dispatch="ldgsts")
        T.ptx.cp.async_.commit_group()
        for k in range(4):
            Tx.cta.copy_async(
                As[(k + 1) % 2, :, :], A[k * 32 + 32 : k * 32 + 64, :], dispatch="ldgsts"
            )
            T.ptx.cp.async_.commit_group()
            T.ptx.cp.async_.wait_group(in_flight)
            if barrier:
                T.cuda.cta_sync()
            for i in range(8):
                acc[i] = acc[i] + As[k % 2, tx % 32, tx // 32 * 8 + i]
            T.cuda.cta_sync()
        for i in range(8):
            B[tx // 32 * 8 + i, tx % 32] = acc[i]

    return main


def bulk_copy(waits=True, expected=4096):
    """B = A transposed, by way of TMA. It is right if all threads wait for the 4,096 bytes."""

    @T.prim_func
    def main(A: T.Buffer((32, 32), "float32"), B: T.Buffer((32, 32), "float32")):
        T.device_entry()
        _bx = T.cta_id([1])
        tx = T.thread_id([128])
        As = T.alloc_buffer((32, 32), "float32", scope="shared", align=128)
        full = T.alloc_buffer((1,), "uint64", scope="shared")
        if tx == 0:
            T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), 1)
        T.ptx.fence.proxy.async_()
        T.cuda.cta_sync()
        if tx == 0:
            Tx.copy_async(As, A, dispatch="tma_auto", mbar=full.ptr_to([0]))
            T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), expected)
        if waits:
            T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
        T.cuda.cta_sync()
        for i in range(8):
            B[tx // 32 * 8 + i, tx % 32] = As[tx % 32, tx // 32 * 8 + i]

    return main


def roles(arrives=True, slots=2):
    """B = the sum of the rows of A, reversed. One warp fetches rows, and the other adds them up.

    It is right if the first `arrives` at each row's barrier, and there are two `slots` for rows.
    """

    @T.prim_func
    def main(A: T.Buffer((6, 32), "float32"), B: T.Buffer((32,), "float32")):
        T.device_entry()
        _bx = T.cta_id([1])
        warp = T.warp_id([2])
        lane = T.lane_id([32])
        rows = T.alloc_buffer((2, 32), "float32", scope="shared")
        total = T.alloc_buffer((1,), "float32", scope="local")
        full = T.alloc_buffer((2,), "uint64", scope="shared")
        free = T.alloc_buffer((2,), "uint64", scope="shared")
        if warp == 0 and lane < 2:
            T.ptx.mbarrier.init.shared.b64(full.ptr_to([lane]), 32)
            T.ptx.mbarrier.init.shared.b64(free.ptr_to([lane]), 32)
        T.cuda.cta_sync()
        if warp == 1:
            total[0] = T.float32(0)
            for k in range(6):
                T.cuda.mbarrier_wait(full.ptr_to([k % 2]), k // 2 % 2)
                total[0] = total[0] + rows[k % slots, 31 - lane]
                T.ptx.mbarrier.arrive.shared.b64(free.ptr_to([k % 2]))
            B[lane] = total[0]
        if warp == 0:
            for k in range(6):
                T.cuda.mbarrier_wait(free.ptr_to([k % 2]), (k // 2 + 1) % 2)
                rows[k % slots, lane] = A[k, lane]
                if arrives:
                    T.ptx.mbarrier.arrive.shared.b64(full.ptr_to([k % 2]))

    return main


KERNELS = (elementwise, gemm, softmax, flash_attention)

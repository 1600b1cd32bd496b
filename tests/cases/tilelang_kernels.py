"""Four kernels in TileLang. With `broken=True`, each has the one mistake that its docstring names.

TileLang adds barriers and guards by itself, so the mistakes are of other kinds than in tirx.
"""

import tilelang.language as T


def elementwise(broken=False, tile=32, op=T.exp):
    """B = op(A / 2). Broken: every column of blocks writes the first column of tiles."""

    @T.prim_func
    def main(A: T.Tensor((256, 256), "float32"), B: T.Tensor((256, 256), "float32")):
        with T.Kernel(256 // tile, 256 // tile, threads=128) as (bx, by):
            As = T.alloc_shared((tile, tile), "float32")
            part = T.alloc_fragment((tile, tile), "float32")
            T.copy(A[by * tile, bx * tile], As)
            for i, j in T.Parallel(tile, tile):
                part[i, j] = op(As[i, j] * 0.5)
            T.copy(part, B[by * tile, 0 if broken else bx * tile])

    return main


def gemm(broken=False, stages=3, threads=128, depth=32):
    """C = A @ B. Broken: the accumulator is never cleared."""

    @T.prim_func
    def main(
        A: T.Tensor((256, 256), "float16"),
        B: T.Tensor((256, 256), "float16"),
        C: T.Tensor((256, 256), "float32"),
    ):
        with T.Kernel(2, 2, threads=threads) as (bx, by):
            As = T.alloc_shared((128, depth), "float16")
            Bs = T.alloc_shared((depth, 128), "float16")
            acc = T.alloc_fragment((128, 128), "float32")
            if not broken:
                T.clear(acc)
            for k in T.Pipelined(256 // depth, num_stages=stages):
                T.copy(A[by * 128, k * depth], As)
                T.copy(B[k * depth, bx * 128], Bs)
                T.gemm(As, Bs, acc)
            T.copy(acc, C[by * 128, bx * 128])

    return main


def softmax(broken=False):
    """Along each row. Broken: only half of each row is copied in."""

    @T.prim_func
    def main(A: T.Tensor((64, 128), "float32"), B: T.Tensor((64, 128), "float32")):
        with T.Kernel(4, threads=128) as bx:
            As = T.alloc_shared((16, 128), "float32")
            X = T.alloc_fragment((16, 128), "float32")
            peak = T.alloc_fragment((16,), "float32")
            total = T.alloc_fragment((16,), "float32")
            width = 64 if broken else 128
            T.copy(A[bx * 16 : bx * 16 + 16, 0:width], As[:, 0:width])
            T.copy(As, X)
            T.reduce_max(X, peak, dim=1)
            for i, j in T.Parallel(16, 128):
                X[i, j] = T.exp(X[i, j] - peak[i])
            T.reduce_sum(X, total, dim=1)
            for i, j in T.Parallel(16, 128):
                X[i, j] /= total[i]
            T.copy(X, B[bx * 16, 0])

    return main


def flash_attention(broken=False, stages=2):
    """Out = softmax(Q @ K.T / 8) @ V for each head. Broken: the running sum has no first value."""

    @T.prim_func
    def main(
        Q: T.Tensor((2, 256, 64), "float16"),
        K: T.Tensor((2, 256, 64), "float16"),
        V: T.Tensor((2, 256, 64), "float16"),
        Out: T.Tensor((2, 256, 64), "float32"),
    ):
        with T.Kernel(4, 2, threads=128) as (bx, head):
            Qs = T.alloc_shared((64, 64), "float16")
            Ks = T.alloc_shared((64, 64), "float16")
            Vs = T.alloc_shared((64, 64), "float16")
            scores = T.alloc_fragment((64, 64), "float32")
            weights = T.alloc_fragment((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            peak = T.alloc_fragment((64,), "float32")
            fade = T.alloc_fragment((64,), "float32")
            part = T.alloc_fragment((64,), "float32")
            total = T.alloc_fragment((64,), "float32")
            T.copy(Q[head, bx * 64 : bx * 64 + 64, :], Qs)
            T.fill(peak, -1e30)
            T.clear(acc)
            if not broken:
                T.clear(total)
            for k in T.Pipelined(4, num_stages=stages):
                T.copy(K[head, k * 64 : k * 64 + 64, :], Ks)
                T.clear(scores)
                T.gemm(Qs, Ks, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
                T.copy(peak, fade)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(64):
                    fade[i] = T.exp((fade[i] - peak[i]) * 0.125)
                for i, j in T.Parallel(64, 64):
                    scores[i, j] = T.exp((scores[i, j] - peak[i]) * 0.125)
                T.reduce_sum(scores, part, dim=1)
                for i in T.Parallel(64):
                    total[i] = total[i] * fade[i] + part[i]
                for i, j in T.Parallel(64, 64):
                    acc[i, j] *= fade[i]
                T.copy(scores, weights)
                T.copy(V[head, k * 64 : k * 64 + 64, :], Vs)
                T.gemm(weights, Vs, acc, policy=T.GemmWarpPolicy.FullRow)
            for i, j in T.Parallel(64, 64):
                acc[i, j] /= total[i]
            T.copy(acc, Out[head, bx * 64 : bx * 64 + 64, :])

    return main


KERNELS = (elementwise, gemm, softmax, flash_attention)

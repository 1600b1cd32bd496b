"""Random schedules of one small pipeline, in TensorIR and in TE. About half cannot run."""

import contextlib
import random

from tvm import te

from tedd.readers.versions import s_tir, tir

_DTYPES = ["float32"] * 6 + ["float16", "int8", "int32", "float64"]
_LANES = [2, 4, 4, 4, 3, 5, 8, 16, 32]
_THREADS = [4, 8, 16, 32, 32, 64, 256, 2048]
_SCOPES = ["shared", "shared", "local", "shared.dyn", "global"]


def _pipeline(rng):
    rows = rng.choice([8, 30, 64, 64, te.var("n")])
    width, dtype = rng.choice([48, 100, 128, 480, 4096, 20480]), rng.choice(_DTYPES)
    src = te.placeholder((rows, width), dtype, name="src")
    zero = tir.const(0, dtype)
    body = rng.choice(
        [
            lambda y, x: src[y, x] * src[y, x],
            lambda y, x: src[y, x] + tir.const(1, dtype),
            lambda y, x: te.if_then_else(x >= 1, src[y, x - 1], zero),
            lambda y, x: te.if_then_else(x >= 8, src[y, x - 8], zero),
            lambda y, x: te.if_then_else(y >= 1, src[y - 1, x], zero),
        ]
    )
    mid = te.compute(src.shape, body, name="mid")
    if rng.random() < 0.25:
        k = te.reduce_axis((0, 3), name="k")
        taps = te.placeholder((3,), dtype, name="taps")
        out = te.compute(src.shape, lambda i, j: te.sum(mid[i, j] * taps[k], axis=k), name="out")
        return [src, taps, out], mid
    return [src, te.compute(src.shape, lambda i, j: mid[i, j] + src[i, j], name="out")], mid


class _TensorIr:
    args = None

    def __init__(self, tensors, mid):
        self.sch = s_tir.Schedule(te.create_prim_func(tensors))

    @property
    def program(self):
        return self.sch.mod

    def _block(self, name):
        return (self.sch.get_block if s_tir is tir else self.sch.get_sblock)(name)

    def loops(self, name):
        return list(self.sch.get_loops(self._block(name)))

    def split(self, name, loop, factor):
        return self.sch.split(loop, [None, factor])

    def mark(self, name, loop, how):
        if "Idx" in how:
            self.sch.bind(loop, how)
        else:
            getattr(self.sch, how)(loop)

    def place(self, how, *arguments):
        if how == "compute_at":
            self.sch.compute_at(self._block("mid"), *arguments, preserve_unit_loops=True)
        else:
            getattr(self.sch, how)(self._block("mid"), *[0] * len(arguments), *arguments)


class _Te:
    def __init__(self, tensors, mid):
        self.sch = self.program = te.create_schedule(tensors[-1].op)
        self.args = tensors
        self._stages = {"mid": self.sch[mid], "out": self.sch[tensors[-1]]}

    def loops(self, name):
        return list(self._stages[name].leaf_iter_vars)

    def split(self, name, loop, factor):
        return self._stages[name].split(loop, factor)

    def mark(self, name, loop, how):
        if "Idx" in how:
            self._stages[name].bind(loop, te.thread_axis(how))
        else:
            getattr(self._stages[name], how)(loop)

    def place(self, how, *arguments):
        host = [self._stages["out"]] if how == "compute_at" else []
        getattr(self._stages["mid"], how)(*host, *arguments)


def _tile(rng, s, name, gpu):
    """Gives the loops at which a producer may be computed."""
    row, column = s.loops(name)[:2]
    rest, lanes = s.split(name, column, rng.choice(_LANES))
    step, thread = s.split(name, rest, rng.choice(_THREADS))
    if gpu:
        marks = [
            (row, rng.choice(["blockIdx.x"] * 9 + ["blockIdx.z", "parallel", "threadIdx.y", ""])),
            (thread, "threadIdx.x"),
        ]
    else:
        marks = [
            (row, rng.choice(["parallel"] * 3 + ["", "", "blockIdx.x"])),
            (step, rng.choice(["", "parallel"])),
        ]
    marks.append((lanes, rng.choice(["vectorize", "vectorize", "vectorize", "unroll", ""])))
    return marks, [row, step, thread]


def _mark(s, name, marks):
    for loop, how in marks:
        if how:
            s.mark(name, loop, how)


def schedule(seed, dialect, kind):
    """Its `program` and `args` are for building, and its `sch` is for checking."""
    rng, gpu = random.Random(f"{seed} {dialect} {kind}"), kind != "llvm"
    s = {"te": _Te, "tensorir": _TensorIr}[dialect](*_pipeline(rng))
    marks, hosts = _tile(rng, s, "out", gpu)
    placement = rng.choice(["inline", "inline", "at", "at", "at", "root"])
    # A primitive that TensorIR refuses leaves the schedule as it was.
    with contextlib.suppress(s_tir.ScheduleError):
        if placement == "inline":
            s.place("compute_inline")
        elif placement == "at":
            host = rng.choice(hosts)
            s.place("compute_at", host)
            s.place("set_scope", rng.choice(_SCOPES) if gpu else "global")
            if rng.random() < 0.4:
                _, lanes = s.split("mid", s.loops("mid")[-1], rng.choice(_LANES))
                s.mark("mid", lanes, "vectorize")
        elif rng.random() < 0.8:
            _mark(s, "mid", _tile(rng, s, "mid", gpu)[0])
            s.place("set_scope", rng.choice(["global", "global", "shared"]) if gpu else "global")
    with contextlib.suppress(s_tir.ScheduleError):
        _mark(s, "out", marks)
    return s

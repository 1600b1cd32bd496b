"""Answers tedd's four questions on today's TVM. No GPU is needed.

Usage: python examples/demo.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import tvm
from tvm import relax, s_tir, te, topi
from tvm.relax.frontend import nn
from tvm.s_tir import dlight

import tedd

CUDA = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})


def matmul(size: int) -> Any:
    a, b = (te.placeholder((size, size), name=name) for name in "AB")
    k = te.reduce_axis((0, size), name="k")
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    return te.create_prim_func([a, b, c])


def tiled_matmul(tile: int, threads: tuple[str, str]) -> Any:
    """One thread for each element of the product."""
    sch = s_tir.Schedule(matmul(1024))
    (io, ii), (jo, ji) = (sch.split(loop, [None, tile]) for loop in sch.get_loops("C")[:2])
    sch.reorder(io, jo, ii, ji)
    for loop, tag in zip([io, jo, ii, ji], ["blockIdx.y", "blockIdx.x", *threads], strict=True):
        sch.bind(loop, tag)
    return sch


class Perceptron(nn.Module):
    def __init__(self) -> None:
        self.up, self.down = nn.Linear(256, 1024), nn.Linear(1024, 10)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        return nn.softmax(self.down(nn.relu(self.up(x))))


def model() -> Any:
    spec = {"forward": {"x": nn.spec.Tensor((16, 256), "float32")}}
    return Perceptron().export_tvm(spec)[0]


def save(result: Any, path: Path) -> None:
    result.save(path)
    print(f"-> {path}")


def what_did_tvm_do(folder: Path) -> None:
    print("dlight schedules a matrix multiplication:\n")
    with tedd.Trace(CUDA) as trace:
        sch = dlight.gpu.Matmul().apply(matmul(1024), CUDA, False)
    print(tedd.diff(matmul(1024), sch))
    for view in ("tree", "itervars", "dataflow"):
        save(tedd.draw(sch, view), folder / f"matmul.{view}.svg")
    save(trace, folder / "matmul.steps.html")

    print("\nThe life of one op, as a model is lowered for a CPU:\n")
    mod, cpu = model(), tvm.target.Target("llvm")
    with tedd.Trace() as trace, cpu:
        relax.get_default_pipeline(cpu)(mod)
    print(trace.follow("relu"))
    save(trace, folder / "model.steps.html")


def why_will_it_not_build(folder: Path) -> None:
    print("A matrix multiplication in tiles of 64 by 64 threads:\n")
    sch = tiled_matmul(64, ("threadIdx.y", "threadIdx.x"))
    print(tedd.check(sch, CUDA))
    save(tedd.draw(sch, target=CUDA), folder / "unbuildable.svg")


def why_is_it_wrong(folder: Path) -> None:
    print("TVM builds this schedule, which caches its input inside a vectorized loop:\n")
    x = te.placeholder((64, 64), name="X")
    with tedd.Trace() as trace:
        sch = s_tir.Schedule(te.create_prim_func([x, topi.nn.relu(x)]))
        _, lanes = sch.split(sch.get_loops("compute")[1], [None, 4])
        sch.vectorize(lanes)
        cache = sch.cache_read("compute", 0, "local")
        sch.compute_at(cache, lanes)
        sch.parallel(sch.get_loops("compute")[0])
    print(tedd.check(sch, "llvm"))
    print(f"\nRunning its steps finds the one at fault:\n\n{tedd.bisect(trace)}")
    save(tedd.draw(sch, "memory"), folder / "wrong.svg")


def why_is_it_slow(folder: Path) -> None:
    print("A matrix multiplication whose threads run down the columns:\n")
    sch = tiled_matmul(32, ("threadIdx.x", "threadIdx.y"))
    print(tedd.check(sch, CUDA))
    save(tedd.draw(sch, "memory"), folder / "slow.svg")

    print("\nWhere a model's time goes, on this CPU:\n")
    timed = tedd.profile(model())
    print(timed)
    save(timed, folder / "profile.html")


QUESTIONS = {
    "What did TVM do?": what_did_tvm_do,
    "Why will it not build?": why_will_it_not_build,
    "Why is it wrong?": why_is_it_wrong,
    "Why is it slow?": why_is_it_slow,
}

if __name__ == "__main__":
    out = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
    out.mkdir(parents=True, exist_ok=True)
    for question, answer in QUESTIONS.items():
        print(f"== {question}\n")
        answer(out)
        print()

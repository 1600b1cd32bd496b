"""Draws a real GPU schedule in all three views. No GPU is needed.

Usage: python examples/demo.py FOLDER

On TVM 0.19 the schedule is TOPI's for conv2d + bias + ReLU; on today's TVM it is dlight's for a
matrix multiplication.
"""

import logging
import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("TOPHUB_LOCATION", "NONE")  # Or TOPI tries to download tuning logs.

import tvm
from tvm import te, topi

import tedd


def topi_conv2d() -> Any:
    logging.getLogger("autotvm").setLevel(logging.ERROR)  # It warns that nothing was tuned.
    data = te.placeholder((32, 32, 256, 256), name="data")
    weight = te.placeholder((3, 3, 256, 128), name="weight")
    bias = te.placeholder((1, 128, 1), name="bias")
    with tvm.target.Target("cuda -arch=sm_80"):
        conv = topi.cuda.conv2d_hwcn(data, weight, 1, "SAME", 1)
        return topi.cuda.schedule_conv2d_hwcn([topi.nn.relu(topi.add(conv, bias))])


def dlight_matmul() -> Any:
    from tvm.s_tir import dlight

    a = te.placeholder((1024, 512), name="A")
    b = te.placeholder((512, 1024), name="B")
    func = te.create_prim_func([a, b, topi.nn.matmul(a, b)])
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    return dlight.gpu.Matmul().apply(func, target, False)


def main(folder: Path) -> None:
    make = topi_conv2d if hasattr(te, "create_schedule") else dlight_matmul
    snapshot = tedd.snapshot(make())
    print(f"{make.__name__} on TVM {tvm.__version__}:\n\n{tedd.draw(snapshot)}\n")
    folder.mkdir(parents=True, exist_ok=True)
    for view in ("tree", "itervars", "dataflow"):
        figure = tedd.draw(snapshot, view)
        for suffix in ("dot", "svg"):
            path = folder / f"{make.__name__}.{view}.{suffix}"
            figure.save(path)
            print(path)
    page = folder / f"{make.__name__}.html"
    tedd.draw(snapshot).save(page)
    print(f"{page}  (all three, to explore in a browser)\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))

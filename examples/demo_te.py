"""Draws TOPI's GPU schedule for conv2d + bias + ReLU in the three classic views, on TVM 0.19.

Usage: python examples/demo_te.py FOLDER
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


def main(folder: Path) -> None:
    snapshot = tedd.snapshot(topi_conv2d())
    print(f"== A TE schedule, on TVM {tvm.__version__}\n\n{tedd.draw(snapshot)}\n")
    folder.mkdir(parents=True, exist_ok=True)
    for view in ("tree", "itervars", "dataflow"):
        for suffix in ("dot", "svg"):
            path = folder / f"conv2d.{view}.{suffix}"
            tedd.draw(snapshot, view).save(path)
            print(path)
    page = folder / "conv2d.html"
    tedd.draw(snapshot).save(page)
    print(f"{page}  (all three, to explore in a browser)\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))

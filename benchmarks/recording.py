"""What a trace costs: ResNet-50 compiled with and without recording, and the saved file's size.

    python benchmarks/recording.py

It needs today's TVM, and compiles the model that comes with the onnx wheel. Times are CPU seconds;
each compile is the best of three, interleaved.
"""

import os
import tempfile
import time
from pathlib import Path

os.environ["TOPHUB_LOCATION"] = "NONE"

import onnx
import tvm
from tvm.relax.frontend.onnx import from_onnx

import tedd


def resnet50():
    path = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    return tvm.relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(path)))


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def main():
    model, traces = resnet50(), []

    def compile_model():
        tvm.compile(model.clone(), "llvm")

    def record():
        with tedd.Trace() as trace:
            compile_model()
        traces[:] = [trace]

    rounds = [(seconds(compile_model), seconds(record)) for _ in range(3)]
    plain, recorded = map(min, zip(*rounds, strict=True))
    (trace,) = traces
    print(f"TVM {tvm.__version__}: {len(trace.steps):,} steps", *trace.notes, sep="\n")
    print(f"compile            {plain:6.1f} s")
    print(f"compile, recorded  {recorded:6.1f} s  {recorded / plain:.2f}x")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        saving = seconds(lambda: trace.save(path))
        print(f"save               {saving:6.1f} s  {path.stat().st_size / 1e6:.1f} MB")
        print(f"load               {seconds(lambda: tedd.load(path)):6.1f} s")
    print(f"list the steps     {seconds(trace.text):6.1f} s")


if __name__ == "__main__":
    main()

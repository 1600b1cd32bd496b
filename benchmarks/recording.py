"""What a trace costs: ResNet-50 compiled with and without recording, and the saved file's size.

    python benchmarks/recording.py

Today's TVM compiles the model of the onnx wheel with `tvm.compile`; TVM 0.19 builds Relay's.
"""

import os
import tempfile
import time
from pathlib import Path

os.environ["TOPHUB_LOCATION"] = "NONE"

import tvm

import tedd


def relax_compiler():
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    path = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    model = from_onnx(onnx.load(path))
    model = tvm.relax.transform.DecomposeOpsForInference()(model)
    return lambda: tvm.compile(model.clone(), "llvm")


def relay_compiler():
    from tvm import relay
    from tvm.relay import testing

    model, params = testing.resnet.get_workload(num_layers=50)

    def build():
        with tvm.transform.PassContext(opt_level=3):
            relay.build(model, "llvm", params=params)

    return build


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main():
    compile_model = relax_compiler() if hasattr(tvm, "compile") else relay_compiler()
    trace = tedd.Trace()

    def record():
        with trace:
            compile_model()

    compile_model()  # The first compile also pays for imports.
    plain, recorded = seconds(compile_model), seconds(record)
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

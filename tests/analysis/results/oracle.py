"""Whether a schedule computes what its unscheduled program does: run by LLVM, or by Oclgrind."""

import functools
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tvm
from tvm import te

from tedd.base.child import Crash, in_child
from tedd.readers.versions import nodes_in

_UNSET = -777.0
_MARGIN = 64
"""Elements after each array, where an overrun lands."""
_tensor = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array


def _arrays(args):
    """Whole numbers, so that the order of a sum does not matter."""
    rng = np.random.default_rng(0)
    shapes = [[int(extent) for extent in each.shape] for each in args]
    inputs = [rng.integers(1, 200, shape).astype("float32") for shape in shapes[:-1]]
    return [*inputs, np.full(shapes[-1], _UNSET, "float32")]


def _called(module, args):
    """The output, or None if anything was written after it."""
    arrays = _arrays(args)
    roomy = [_tensor(np.r_[each.ravel(), [_UNSET] * _MARGIN].astype("float32")) for each in arrays]
    module(
        *(whole._create_view(a.shape, "float32") for whole, a in zip(roomy, arrays, strict=True))
    )
    output, after = np.split(roomy[-1].numpy(), [-_MARGIN])
    return output if (after == _UNSET).all() else None


@functools.cache
def _expected(workload, shape):
    args = workload(*shape)
    return _called(getattr(tvm, "tirx", tvm).build(te.create_prim_func(args), target="llvm"), args)


def _apart(work):
    """In a child, and on a new thread: TVM's workers do not survive a fork."""

    def on_thread():
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(work).result()

    return in_child(on_thread)


def _built(case, target):
    try:
        return case.built(target)
    except Exception:  # TVM raises many types, and no common base.
        return None


def on_cpu(case):
    """ "right", "wrong", or "refused"."""
    expected = _expected(*case.key)

    def work():
        module = _built(case, "llvm")
        if module is None:
            return "refused"
        return "right" if np.array_equal(_called(module, case.args), expected) else "wrong"

    found = _apart(work)
    if isinstance(found, Crash):
        return "wrong" if _apart(lambda: bool(_built(case, "llvm"))) is True else "refused"
    return found


def _opencl(case):
    """The source, and the extent of each thread tag."""
    extents = {}

    @tvm.instrument.pass_instrument
    class Launches:
        def run_before_pass(self, module, info):
            if info.name.endswith("SplitHostDevice"):
                (func,) = module.functions.values()
                for node in nodes_in(func.body):
                    if getattr(node, "attr_key", "") == "thread_extent":
                        extents.setdefault(str(node.node.thread_tag), int(node.value))

    with tvm.transform.PassContext(instruments=[Launches()]):
        module = _built(case, tvm.target.Target("opencl", host="llvm"))
    if module is None:
        return None
    devices = module.imports if hasattr(module, "imports") else module.imported_modules
    source = getattr(devices[0], "inspect_source", None) or devices[0].get_source
    return str(source()), extents


def on_gpu(case):
    """As `on_cpu`; or "suspect", where the output is right and Oclgrind still objects.

    Only a program of one kernel is run.
    """
    found = _apart(lambda: _opencl(case))
    if found is None or isinstance(found, Crash):
        return "refused"
    source, extents = found
    kernels = set(re.findall(r"__kernel void (\w+)\((.*?)\)", source))
    arrays = dict(zip((each.name for each in case.args), _arrays(case.args), strict=True))
    name, declared = min(kernels)
    passed = [each.split()[-1].removesuffix("_ptr") for each in declared.split(",")]
    if len(kernels) > 1 or not set(passed) <= arrays.keys():
        return "refused"
    block = [extents.get(f"threadIdx.{axis}", 1) for axis in "xyz"]
    grid = [extents.get(f"blockIdx.{axis}", 1) * n for axis, n in zip("xyz", block, strict=True)]
    lines = ["k.cl", name, *(" ".join(map(str, each)) for each in (grid, block))]
    for each in passed:
        dump = " dump" if each == case.args[-1].name else ""
        lines += [
            f"<size={arrays[each].nbytes} float{dump}>",
            " ".join(map(str, arrays[each].flat)),
        ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(source)
        Path(folder, "k.sim").write_text("\n".join(lines) + "\n")
        command = [
            "oclgrind-kernel",
            "--data-races",
            "--uninitialized",
            "--num-threads",
            "1",
            "k.sim",
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    output = [float(each) for each in re.findall(r"\] = (\S+)", done.stdout)]
    if not output or "OCLGRIND FATAL ERROR" in done.stderr:
        return "refused"
    if not np.allclose(output, _expected(*case.key), rtol=1e-5):
        return "wrong"
    return "suspect" if done.stderr else "right"

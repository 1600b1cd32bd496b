"""What TVM's real lowering and code generation make of a schedule."""

import contextlib
import math
import re
from dataclasses import dataclass, field

import tvm

from tedd.base.child import Crash, in_child
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.walks import descend
from tedd.readers.failure import cause_of
from tedd.readers.tir.statements import lift_function

TARGETS = {
    "cuda": {"kind": "cuda", "arch": "sm_86"},
    "metal": {"kind": "metal"},
    "opencl": {
        "kind": "opencl",
        "max_threads_per_block": 512,
        "max_shared_memory_per_block": 32768,
    },
    "webgpu": {"kind": "webgpu", "max_num_threads": 128},
    "llvm": {"kind": "llvm"},
}
KINDS = [kind for kind in TARGETS if tvm.get_global_func(f"target.build.{kind}", True)]
"""The wheel of TVM 0.19 generates no CUDA."""

# From the vendors' tables, and the targets above: threads, static bytes, and all shared bytes.
_HARDWARE = {
    "cuda": (1024, 49152, 101376),
    "metal": (1024, 32768, 32768),
    "opencl": (512, 32768, 32768),
    "webgpu": (128, 32768, 32768),
}
_NO_OPENCL_WIDTH = re.compile(r"v(?:load|store)(?![2348]\(|16\()\d+")


@dataclass
class Outcome:
    fault: str = ""
    """Why it cannot run; empty if it can."""
    statements: list = field(default_factory=list)
    """Those of the lowered program."""


@tvm.instrument.pass_instrument
class Watch:
    """Keeps the module after each pass."""

    def __init__(self):
        self.modules = []

    def run_after_pass(self, mod, info):
        self.modules.append((str(info.name).rpartition(".")[2], mod.clone()))


def build(program, target, args=None):
    target = tvm.target.Target(target, host="llvm")
    with target:
        if hasattr(tvm, "tirx"):
            return tvm.tirx.build(program, target=target)
        return tvm.build(program, args, target=target)


def outcome(program, kind, args=None):
    # LLVM's generator aborts on a nested parallel loop.
    found = in_child(lambda: _outcome(program, kind, args))
    return Outcome(f"crashes: {found.cause}") if isinstance(found, Crash) else found


def _outcome(program, kind, args):
    watch = Watch()
    try:
        with tvm.transform.PassContext(instruments=[watch]):
            built = build(program, TARGETS[kind], args)
    except Exception as error:
        return Outcome(f"refused: {cause_of(error)}")
    split = dict(watch.modules)["SplitHostDevice"]
    bodies = {
        str(name.name_hint): [stmt for stmt, _ in descend(lift_function(func).program.body)]
        for name, func in split.functions.items()
    }
    faults = [_fault(body, kind, "_kernel" in name) for name, body in bodies.items()]
    if kind == "opencl":
        with contextlib.suppress(IndexError):
            code = (built.imports if hasattr(tvm, "tirx") else built.imported_modules)[0]
            source = code.inspect_source() if hasattr(tvm, "tirx") else code.get_source()
            faults += [f"OpenCL has no {name}" for name in _NO_OPENCL_WIDTH.findall(source)]
    return Outcome(next(filter(None, faults), ""), [s for body in bodies.values() for s in body])


def _fault(body, kind, is_kernel):
    """What TVM builds, and no device runs."""
    if kind == "llvm":
        return ""
    buffers = [stmt.buffer for stmt in body if isinstance(stmt, ir.Allocate)]
    if not is_kernel:
        if any(isinstance(stmt, ir.Store) for stmt in body):
            return "the host computes"
        return "the host allocates" if any(b.scope != "global" for b in buffers) else ""
    if any(buffer.scope == "global" for buffer in buffers):
        return "a kernel allocates global memory"
    loops = (stmt for stmt in body if isinstance(stmt, ir.For) and stmt.thread)
    block = {s.thread: constant(s.span.extent) or 1 for s in loops if "threadIdx" in s.thread}
    static, dynamic = (
        sum(_bytes(b) for b in buffers if b.scope == scope) for scope in ("shared", "shared.dyn")
    )
    used = math.prod(block.values()), static, static + dynamic
    passed = any(n > most for n, most in zip(used, _HARDWARE[kind], strict=True))
    return f"passes a limit: {used}" if passed else ""


def _bytes(buffer):
    return math.prod(constant(size) or 0 for size in buffer.shape) * bits_of(buffer.dtype) // 8

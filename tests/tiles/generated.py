"""The figures of a kernel, read from the text that its language generates, with no help of tedd."""

import math
import re

from tedd.ir import grammar as ir
from tedd.ir.walks import descend

_BYTES = {"half": 2, "half_t": 2, "float": 4, "uint64_t": 8}
_ARRAY = re.compile(r"^ +(__shared__ )?(?:\w+\(\d+\) )?(\w+) (\w+?)(?:_ptr)?\[(\d+)\];$", re.M)


def assert_same_figures(snapshot, script, cuda):
    """`script` is the module once its host has been split from its device."""
    tags = re.findall(r'"([\w.]+)"', re.search(r'kernel_launch_params": \[(.*?)\]', script)[1])
    call = re.search(r'call_\w+\("main_kernel", (.*?)(, launch_params=.*)?\)$', script, re.M)
    arguments = call[1].split(", ")
    launch = dict(zip(tags, map(int, arguments[-len(tags) :]), strict=True))
    grid, block = (tuple(launch.pop(f"{a}Idx.{b}", 1) for b in "xyz") for a in ("block", "thread"))
    arrays = [(bool(shared), name, _BYTES.get(kind, 0) * int(count))
              for shared, kind, name, count in _ARRAY.findall(cuda)]  # fmt: skip
    # What is left of the launch is its dynamic shared memory.
    shared = sum(launch.values()) + sum(size for is_shared, _, size in arrays if is_shared)
    (kernel,) = snapshot.kernels
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == (grid, block, shared)
    assert f"__launch_bounds__({math.prod(block)}" in cuda
    declared = {name: size for _, name, size in arrays}
    tensors = (tensor for stage in snapshot.stages for tensor in stage.outputs)
    held = {each.name: each.bytes for each in tensors if each.scope.startswith("local")}
    assert held == {name: declared[name] for name in held}


def assert_clean(trace):
    """No step fails, has a finding, or leaves a statement that tedd does not know."""
    assert sum(step.changed for step in trace.steps) > 10
    assert [(step.name, step.error) for step in trace.steps if step.error] == []
    assert [(step.name, each.message) for step in trace.steps for each in step.findings] == []
    functions = (each for step in trace.steps if step.changed for each in step.functions.values())
    assert [stmt for each in functions for stmt in unknown_statements(each)] == []
    assert not re.search(r"<[A-Z]\w+>", str(trace))


def unknown_statements(snapshot):
    return [stmt for stmt, _ in descend(snapshot.program.body) if isinstance(stmt, ir.Unknown)]

"""The figures by plain enumeration of every address, in the program as TVM itself flattens it."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import tvm

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.values import LANE, Values
from tedd.ir.walks import following, nested, walk
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import find_pass

_TENSORIR = (
    "LowerInitBlock PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque LiftThreadBinding "
    "CompactBufferAllocation UnifyThreadBinding LowerMatchBuffer LowerOpaqueBlock FlattenBuffer"
)
_THREADS = ("threadIdx.z", "threadIdx.y", "threadIdx.x")


def flattened(schedule, args=None, *, vectorize):
    if args is None:
        module, passes = schedule.mod, _TENSORIR
    else:
        module = tvm.driver.build_module.schedule_to_module(schedule, args)
        module, passes = tvm.tir.transform.StorageFlatten(64)(module), ""
    passes += " Simplify StmtSimplify" + " VectorizeLoop Simplify StmtSimplify" * vectorize
    passes += " InjectVirtualThread"
    for each in filter(None, map(find_pass, passes.split())):
        module = each(module)
    return lift_function(module["main"]).program


@dataclass
class Enumerated:
    """One load or store. Its arrays have an axis for each of `loops`, then one for lanes."""

    buffer: ir.Buffer
    kind: str
    loops: list
    addresses: np.ndarray
    runs: np.ndarray
    is_ramp: bool


def enumerated(program):
    found = []
    for stmt in program.body:
        _visit(stmt, [], [], found)
    return found


def _visit(stmt, loops, tests, found):
    if isinstance(stmt, ir.Store):
        _loads(stmt.value, loops, tests, found)
        found.append(_all_rounds(stmt, "write", loops, tests))
    inner_loops = [*loops, stmt] if isinstance(stmt, ir.For) else loops
    inner_tests = [*tests, (stmt.condition, True)] if isinstance(stmt, ir.If) else tests
    for each in nested(stmt):
        _visit(each, inner_loops, inner_tests, found)
    for each in following(stmt):
        _visit(each, loops, tests + [(stmt.condition, False)] * isinstance(stmt, ir.If), found)


def _loads(expr, loops, tests, found):
    if isinstance(expr, ir.Call) and expr.name == "if_then_else":
        for branch, holds in zip(expr.args[1:], (True, False), strict=True):
            _loads(branch, loops, [*tests, (expr.args[0], holds)], found)
    elif isinstance(expr, ir.Load):
        found.append(_all_rounds(expr, "read", loops, tests))
    else:
        for each in expr.operands:
            _loads(each, loops, tests, found)


def _all_rounds(access, kind, loops, tests):
    (index,) = access.indices
    distinct = list({loop.thread or loop.var: loop for loop in loops}.values())
    lanes = next((e.lanes.value for e in walk(index) if isinstance(e, ir.Ramp)), 1)
    shape = [*(loop.span.extent.value for loop in distinct), lanes]
    *axes, lane = np.indices(shape, sparse=True)
    by_key = {loop.thread or loop.var: axis for loop, axis in zip(distinct, axes, strict=True)}
    values = Values({LANE: lane, **{each.var: by_key[each.thread or each.var] for each in loops}})
    runs = np.ones(shape, bool)
    for test, holds in tests:
        runs &= (values.of(test) != 0) == holds
    addresses = np.broadcast_to(values.of(index), shape)
    is_ramp = isinstance(index, ir.Ramp) and index.stride.value == 1
    return Enumerated(access.buffer, kind, distinct, addresses, runs, is_ramp)


def _one(steps):
    return steps.pop() if len(steps) == 1 else None


def loop_stride(access):
    axes = [n for n, loop in enumerate(access.loops) if loop.span.extent.value > 1]
    if not axes:
        return None
    addresses, runs = (np.moveaxis(a, axes[-1], -1) for a in (access.addresses, access.runs))
    steps, both_run = np.diff(addresses), runs[..., 1:] & runs[..., :-1]
    return _one(set((steps[both_run] if both_run.any() else steps).ravel().tolist()))


def _warps(access):
    """Each different request, as the first byte of each thread, and the bytes that each takes."""
    size, lanes = bits_of(access.buffer.dtype) // 8, access.addresses.shape[-1]
    aligned = access.kind == "write" or not (access.addresses[..., 0] % lanes).any()
    width = min(lanes, 16 // size) if access.is_ramp and aligned and lanes in (2, 4, 8, 16) else 1
    tags = [loop.thread for loop in access.loops]
    axes = [tags.index(tag) for tag in _THREADS if tag in tags]
    starts = np.where(access.runs, access.addresses * size, -1)[..., ::width]
    threads = int(np.prod([starts.shape[n] for n in axes]))
    blocks = np.moveaxis(starts, axes, range(-len(axes), 0)).reshape(-1, threads).tolist()
    requests = {tuple(block[n : n + 32]) for block in blocks for n in range(0, threads, 32)}
    return [each for each in requests if max(each) >= 0], size * width


def warp_figures(access):
    """The stride, then the sectors and the least, or the conflict; None if it never runs."""
    requests, size = _warps(access)
    if not requests:
        return None
    steps = {b - a for each in requests for a, b in itertools.pairwise(each) if min(a, b) >= 0}
    stride = _one({step * 8 // bits_of(access.buffer.dtype) for step in steps})

    def asked(starts):
        return {start + n for start in starts if start >= 0 for n in range(size)}

    if access.buffer.scope == "global":
        pairs = ((len({n // 32 for n in e}), -(-len(e) // 32)) for e in map(asked, requests))
        return stride, *max(pairs)
    together = min(32, 128 // size)
    ways = [
        max(Counter(word % 32 for word in {n // 4 for n in bytes_}).values())
        for each in requests
        for first in range(0, len(each), together)
        if (bytes_ := asked(each[first : first + together]))
    ]
    return stride, max(ways)


def counts(accesses):
    found = defaultdict(int)
    for each in accesses:
        found[each.buffer.name, each.kind] += int(each.runs.sum())
    return {key: count for key, count in found.items() if count}


def first_rounds(accesses, name):
    """For each loop, by its variable: the bytes of one buffer in its first round, and the reuse."""
    elements, touches = defaultdict(set), Counter()
    for each in (access for access in accesses if access.buffer.name == name):
        for depth, loop in enumerate(each.loops):
            held = tuple(
                slice(None) if outer.thread in _THREADS and loop.thread not in _THREADS else 0
                for outer in each.loops[: depth + 1]
            )
            touched = np.asarray(each.addresses[held][each.runs[held]]).tolist()
            elements[loop].update(touched)
            touches[loop] += len(touched)
        size = bits_of(each.buffer.dtype) // 8
    return {
        loop: (len(cells) * size, touches[loop] / len(cells))
        for loop, cells in elements.items()
        if cells
    }

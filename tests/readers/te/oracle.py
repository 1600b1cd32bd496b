"""What TVM's lowering makes of a TE schedule, for comparison with a snapshot."""

import math

import tvm
from tvm import te, tir

from tedd.analysis.nest import Nest
from tedd.model.schedule import Kind

_FOR_KINDS = {Kind.PARALLELIZED: 1, Kind.VECTORIZED: 2, Kind.UNROLLED: 3}


def _extent(expr):
    return int(expr) if isinstance(expr, tir.IntImm) else "symbolic"


def lowered_nests(sch):
    """For each stage that stores, the loops around its last store: (name or tag, extent, kind)."""
    sch = sch.normalize()
    body = te.schedule.ScheduleOps(sch, te.schedule.InferBound(sch), True)
    numbers = {op: n for n, s in enumerate(sch.stages) for op in (s.origin_op, s.op)}
    nests = {}

    def visit(stmt, loops):
        if isinstance(stmt, tir.For):
            name = stmt.loop_var.name
            loops = [*loops, (name, _extent(stmt.extent), int(stmt.kind))]
        elif isinstance(stmt, tir.AttrStmt) and stmt.attr_key in (
            "thread_extent",
            "virtual_thread",
        ):
            loops = [*loops, (stmt.node.thread_tag, _extent(stmt.value), 0)]
        elif isinstance(stmt, tir.ProducerStore):
            nests[numbers[stmt.producer.op]] = loops
        children = [getattr(stmt, f, None) for f in ("body", "then_case", "else_case")]
        for child in stmt.seq if isinstance(stmt, tir.SeqStmt) else children:
            if child is not None:
                visit(child, loops)

    visit(body, [])
    return nests


def snapshot_nest(snap, number):
    """The same for one stage of a snapshot. Lowering launches each thread axis only once."""
    nest = Nest(snap)
    loops, launched = [], set()
    for path in reversed(list(nest.outward(nest.innermost(number)))):
        loop = snap.itervar(path)
        extent = loop.extent if isinstance(loop.extent, int) else "symbolic"
        if loop.axis is None:
            loops.append((loop.name, extent, _FOR_KINDS.get(loop.kind, 0)))
        elif loop.axis.number not in launched:
            launched.add(loop.axis.number)
            loops.append((loop.thread, extent, 0))
    return loops


def arguments(sch):
    inputs = [s.op.output(0) for s in sch.stages if isinstance(s.op, te.PlaceholderOp)]
    return inputs + [op.output(n) for op in sch.outputs for n in range(op.num_outputs)]


def lowered(sch):
    """The lowered function, before storage reuse."""
    off = ["tir.StorageRewrite", "tir.UnrollLoop", "tir.RemoveNoOp"]
    with tvm.transform.PassContext(disabled_pass=off):
        return tvm.lower(sch, arguments(sch))["main"]


def allocations(func):
    """The scope and bytes of each buffer of constant size, by name."""
    found = {}

    def visit(node):
        if isinstance(node, tir.Allocate) and all(isinstance(e, tir.IntImm) for e in node.extents):
            dtype = tvm.DataType(node.dtype)
            size = math.prod(map(int, node.extents)) * dtype.bits * dtype.lanes // 8
            found[node.buffer_var.name] = (node.buffer_var.type_annotation.storage_scope, size)

    tir.stmt_functor.post_order_visit(func.body, visit)
    return found

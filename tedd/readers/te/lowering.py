"""What TVM itself works out about a schedule: its bounds, and its first lowering step."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import tvm

from tedd.readers.failure import cause_of
from tedd.readers.quiet import without_tvm_log
from tedd.readers.te.nodes import Nodes, Ref
from tedd.readers.te.placement import INLINED_ALREADY
from tedd.readers.te.printer import Printer

TVM_ERRORS = (tvm.TVMError, ValueError, TypeError, IndexError, KeyError)
"""TVM turns the prefix of a C++ message into the matching Python class."""


@dataclass(slots=True)
class Inference:
    """The result of bound inference, on a normalized copy of the schedule."""

    normalized: Any = None
    bounds: Any = None
    failure: str | None = None


@dataclass(slots=True)
class Hidden:
    """Settings that a stage does not show, by the stage's position."""

    rolling: set[int] = field(default_factory=set)
    predicates: dict[int, str] = field(default_factory=dict)


def infer_bounds(schedule: Any) -> Inference:
    try:
        with without_tvm_log():
            normalized = schedule.normalize()
            return Inference(normalized, tvm.te.schedule.InferBound(normalized))
    except TVM_ERRORS as error:
        return Inference(failure=cause_of(error))


def first_lowering(inference: Inference) -> Any:
    """The schedule as one statement; or None, with the reason in `inference.failure`."""
    if not any(map(_is_computed, inference.normalized.stages)):
        return tvm.tir.Evaluate(0)  # TVM would segfault on the missing statement.
    try:
        with without_tvm_log():
            return tvm.te.schedule.ScheduleOps(inference.normalized, inference.bounds)
    except TVM_ERRORS as error:
        inference.failure = cause_of(error)
        return None


def _is_computed(stage: Any) -> bool:
    return not isinstance(stage.op, tvm.te.PlaceholderOp) and stage.attach_type != INLINED_ALREADY


def hidden_settings(inference: Inference, statement: Any) -> Hidden:
    printer = Printer(Nodes(inference.normalized.stages, statement))
    nodes = printer.nodes
    stages = nodes.items(nodes.roots[0])
    number = {
        nodes.ref(stage, which): n
        for which in ("origin_op", "op")
        for n, stage in enumerate(stages)
    }
    hidden = Hidden()
    for attribute in nodes.of_type("AttrStmt"):
        subject = nodes.ref(attribute, "node")
        if nodes.text(attribute, "attr_key") == "rolling_buffer_scope" and subject in number:
            hidden.rolling.add(number[subject])
    conditions: dict[int, dict[str, None]] = defaultdict(dict)
    for branch in nodes.of_type("IfThenElse"):
        condition = nodes.ref(branch, "condition")
        op = _stored_op(nodes, nodes.ref(branch, "then_case"))
        if (
            op in number
            and nodes.types[op] != "HybridOp"
            and not _is_bounds_guard(nodes, condition)
        ):
            conditions[number[op]][printer.text(condition)] = None
    hidden.predicates = {stage: " and ".join(texts) for stage, texts in conditions.items()}
    return hidden


def _stored_op(nodes: Nodes, statement: Ref) -> Ref:
    """The op that a statement stores to, under any further conditions; 0 if it does more."""
    while nodes.types[statement] in ("IfThenElse", "SeqStmt"):
        statement = nodes.ref(statement, "then_case") or nodes.refs(statement, "seq")[0]
    return nodes.ref(nodes.ref(statement, "producer"), "op")


def _is_bounds_guard(nodes: Nodes, condition: Ref) -> bool:
    is_likely = nodes.string(nodes.ref(condition, "op")) == "tir.likely"
    return is_likely or nodes.integer(condition) == 1

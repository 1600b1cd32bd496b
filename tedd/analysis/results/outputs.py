"""What the program as written promises of its outputs, and whether an execution keeps that."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.actions import Action, Holder
from tedd.analysis.results.execution import Execution
from tedd.analysis.results.flatten import script_of
from tedd.analysis.results.reach import may_write
from tedd.ir import grammar as ir
from tedd.ir.values import Values
from tedd.ir.walks import descend, evaluated, variables, walk
from tedd.model.schedule import Kind


@dataclass(frozen=True)
class Promise:
    """A stage's axes cover a part of an argument."""

    stage: int
    buffer: str
    spans: tuple[ir.Span, ...] | None = None
    """None for the whole."""
    is_guarded: bool = False
    """It stands under a condition, which may be meant to leave a part out."""
    is_first: bool = True
    """It does not take what the argument held, and no stage before it does."""


def promises(subject: Subject) -> list[Promise]:
    schedule = subject.schedule
    if schedule.dialect == "te":
        outputs = ((n, s) for n, s in subject.running if s.is_output and s.op == "compute")
        return [Promise(n, tensor.name) for n, stage in outputs for tensor in stage.outputs]
    arguments = schedule.program.parameters if schedule.program else ()
    found, touched = [], set[ir.Buffer]()
    for number, code in sorted(subject.code.items()):
        block = code.site.block if code.site else None
        loaded = (e for stmt in code.statements for e in walk(*evaluated(stmt)))
        reads = {each.buffer for each in loaded if isinstance(each, ir.Load)}
        for store in (each for each in code.statements if isinstance(each, ir.Store)):
            if block and store.buffer in arguments and (spans := _spans(block, store)):
                is_guarded = bool(code.guards) or any(isinstance(s, ir.If) for s in code.statements)
                starts = (
                    any(s is store for s, _ in descend(block.init)) or store.buffer not in reads
                )
                is_first = starts and store.buffer not in touched and not is_guarded
                found.append(Promise(number, store.buffer.name, spans, is_guarded, is_first))
        touched |= reads
    return found


def _spans(block: ir.Block, store: ir.Store) -> tuple[ir.Span, ...] | None:
    """Only where each index is an axis of its own, or is the same in every round."""
    axes = {each.var: each.span for each in block.iterators if Kind(each.kind) == Kind.DATA_PAR}
    found = []
    for index in store.indices:
        if isinstance(index, ir.Var) and index in axes:
            found.append(axes.pop(index))
        elif not variables(index):
            found.append(ir.Span(index, ir.Int(1, "int32")))
        else:
            return None
    return tuple(found)


class Outputs:
    """The promises of a program, at given sizes."""

    def __init__(self, subject: Subject, made: list[Promise], sizes: Mapping[str, int]) -> None:
        self._made, self._program = made, subject.schedule.program
        shown = self._program.parameters if self._program else ()
        self._buffers = {each.name: each for each in shown if isinstance(each, ir.Buffer)}
        self._sizes = {
            var: sizes[var.name]
            for buffer in self._buffers.values()
            for var in variables(*buffer.shape)
            if var.name in sizes
        }

    def _box(self, promise: Promise, shape: tuple[int, ...]) -> list[range] | None:
        if promise.spans is None:
            return [range(extent) for extent in shape]
        values, found = Values(self._sizes), []
        for span, extent in zip(promise.spans, shape, strict=False):
            start, count = values.of(span.start), values.of(span.extent)
            if start is None or count is None:
                return None
            found.append(range(max(int(start), 0), min(int(start + count), extent)))
        return found if len(found) == len(shape) == len(promise.spans) else None

    def fresh(self, memories: list[Holder]) -> set[str]:
        """The arguments whose every element is made anew."""
        shapes = {each.name: each.shape for each in memories if each.is_argument}
        first = (each for each in self._made if each.is_first and each.buffer in shapes)
        whole = {name: [range(extent) for extent in shape] for name, shape in shapes.items()}
        return {p.buffer for p in first if self._box(p, shapes[p.buffer]) == whole[p.buffer]}

    def holes(self, execution: Execution) -> Iterator[tuple[Promise, Holder, tuple[int, ...]]]:
        """For each promise that is broken, an element that no round writes."""
        for memory, cells in execution.followed.items():
            stores = [batch for batch in cells.batches if batch.writes]
            own = (p for p in self._made if p.buffer == memory.name and memory.is_argument)
            for promise in own if memory.shape and stores else ():
                box = self._box(promise, memory.shape)
                written = np.concatenate([batch.addresses for batch in stores])
                for element in _missing(box, memory.shape, written) if box else ():
                    address = int(np.ravel_multi_index(element, memory.shape))
                    skipped = execution.sample.skipped
                    unseen = (skipped and may_write(b.action, address, skipped) for b in stores)
                    if not any(unseen) and not self._is_meant(promise, address):
                        yield promise, memory, element
                        break

    def _is_meant(self, promise: Promise, address: int) -> bool:
        """Whether only a condition that the program states keeps the cell from being written."""
        if not promise.is_guarded or self._program is None:
            return False
        actions: list[Action] = script_of(self._program, self._sizes, is_lowered=False).actions
        stores = [a for a in actions if a.write and a.write.memory.name == promise.buffer]
        guarded, unguarded = (
            any(may_write(each, address, unguarded=without) for each in stores)
            for without in (False, True)
        )
        return not stores or (unguarded and not guarded)


def _missing(
    box: list[range], shape: tuple[int, ...], written: "np.ndarray"
) -> list[tuple[int, ...]]:
    """The first and the last element of the box that is not among the addresses `written`."""
    extents = [len(each) for each in box]
    count = math.prod(extents)
    if not count:
        return []
    offsets = np.stack(np.unravel_index(written, shape), axis=1) - [each.start for each in box]
    inside = offsets[((offsets >= 0) & (offsets < extents)).all(axis=1)]
    have = np.unique(np.ravel_multi_index(tuple(inside.T), extents))
    if len(have) == count:
        return []
    ranks = np.arange(len(have))
    first, last = int((have == ranks).sum()), int((have[::-1] == count - 1 - ranks).sum())
    found = (np.unravel_index(each, extents) for each in (first, count - 1 - last))
    return [tuple(box[n][at] for n, at in enumerate(each)) for each in found]

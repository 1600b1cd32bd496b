"""A sum in a `T.Parallel` into a fragment, over elements that different threads hold.

TileLang gives each of those threads a copy of the target, and never brings the copies together.
They are registers, so a run of the lowered kernel shows no race.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tedd.analysis.checks.subject import Subject
from tedd.analysis.loops.sites import Site, sites_of
from tedd.analysis.memory.layouts import placed
from tedd.analysis.wording import shape_text
from tedd.base.groups import grouped
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.lengths import constant
from tedd.ir.values import Array, Values
from tedd.ir.walks import descend, expressions, walk
from tedd.model.finding import Finding, Witness

_FOLDS = ("Add", "Sub", "Mul", "Max", "Min")
_ACROSS_THREADS = re.compile("shfl|shuffle|reduce|extern")
_MOST_ITERATIONS = 1 << 18


def partial_results(subject: Subject) -> Iterator[Finding]:
    program = subject.schedule.program
    assert program
    named = grouped(subject.schedule.layouts, lambda each: each.buffer.name)
    layouts = {name: own[0] for name, own in named.items() if len(own) == 1 and own[0].thread}
    combined = _combined(program.body)
    stages = (n for n, stage in subject.running if stage.op == "store")
    stores = ((s, s.stmt) for s in sites_of(program).sites if isinstance(s.stmt, ir.Store))
    for stage, (site, store) in zip(stages, stores, strict=False):
        name = store.buffer.name
        if name not in layouts or name in combined or not (values := _iterations(site)):
            continue
        for term in _terms(store):
            layout = layouts.get(term.buffer.name)
            if layout and (element := _split_element(store, term, layout, values)):
                message = (
                    f"The store to {name} gathers into {name}{shape_text(element)} elements of "
                    f"{term.buffer.name} that different threads hold, so each thread ends with "
                    "only its own part of the result. Use a reduction such as T.reduce_sum, or "
                    "T.alloc_reducer."
                )
                found = subject.finding("error", "race", [stage], f"race on {name}", message)
                yield replace(found, witness=Witness(name, element))
                break


def _combined(body: ir.Statements) -> set[str]:
    """The buffers whose copies the program may bring together itself."""
    operations = (stmt for stmt, _ in descend(body) if isinstance(stmt, ir.TileOp))
    reducers = (r for op in operations if "reducer" in op.name for r in tiles.reads(op))
    calls = (each for each in walk(*expressions(body)) if isinstance(each, ir.Call))
    given = walk(*(each for each in calls if _ACROSS_THREADS.search(each.name)))
    shuffled = {each.buffer.name for each in given if isinstance(each, ir.Load)}
    return shuffled | {each.buffer.name for each in reducers}


def _iterations(site: Site) -> Values | None:
    """All those of its parallel loops, in the first round of the others."""
    parallel = [loop for loop in site.loops if loop.stmt.style == "parallel"]
    extents = [constant(loop.axis.extent) or 0 for loop in parallel]
    if not parallel or not 0 < math.prod(extents) <= _MOST_ITERATIONS:
        return None
    if any(each.position >= parallel[0].first for each in site.containers):
        return None  # A condition may leave one thread's iterations alone to run.
    starts = ((loop.stmt.var, constant(loop.axis.start)) for loop in site.loops)
    known: dict[ir.Var, Any] = {var: start for var, start in starts if start is not None}
    for loop, steps in zip(parallel, np.indices(extents).reshape(len(extents), -1), strict=True):
        if loop.stmt.var in known:
            known[loop.stmt.var] += steps
    return Values(known)


def _terms(store: ir.Store) -> list[ir.Load]:
    """What it folds into the element that it writes, if that is what it does."""
    value = store.value
    if not (isinstance(value, ir.Binary) and value.op in _FOLDS):
        return []
    loads = [each for each in walk(value) if isinstance(each, ir.Load)]
    own = [e for e in loads if (e.buffer, e.indices) == (store.buffer, store.indices)]
    return [each for each in loads if each not in own] if own else []


def _split_element(
    store: ir.Store, term: ir.Load, layout: ir.Arrangement, values: Values
) -> tuple[int, ...]:
    """An element of the target, two of whose terms no thread holds together; or empty."""
    table = placed(layout)
    indices = [values.of(each) for each in (*store.indices, *term.indices)]
    known = [each for each in indices if each is not None]
    if table is None or table.threads is None or len(known) < len(indices):
        return ()
    if tuple(map(constant, term.buffer.shape)) != table.cells.shape:  # It is a view.
        return ()
    rows: Array = np.array([each.ravel() for each in np.broadcast_arrays(*known)])
    targets, sources = np.split(rows, [len(store.indices)])
    if sources.min() < 0 or (sources.max(axis=1) >= table.cells.shape).any():
        return ()
    holders = table.threads[tuple(sources)]
    _, firsts, groups = np.unique(targets, return_index=True, return_inverse=True, axis=1)
    is_apart = np.ones(len(holders), bool)
    for holder in holders[firsts[groups.ravel()]].T:
        is_apart &= (holders != holder[:, None]).all(axis=1)
    return tuple(map(int, targets[:, is_apart.argmax()])) if is_apart.any() else ()

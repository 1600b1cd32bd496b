"""Running a lowered tile program: its host code, and a sample of the blocks of each kernel."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tedd.analysis.results.actions import UnmodelledError
from tedd.analysis.results.tiles.definitions import Definitions
from tedd.analysis.results.tiles.events import Journal
from tedd.analysis.results.tiles.instructions import Instructions
from tedd.analysis.results.tiles.memories import Crew, stop_of
from tedd.analysis.results.tiles.ordering import Ordering
from tedd.analysis.results.tiles.shadows import MOST_BLOCKS, MOST_THREADS, BlockRun
from tedd.analysis.results.tiles.tasks import Task, Visit, among
from tedd.analysis.results.tiles.values import UNKNOWN, Graded
from tedd.base.phrases import counted
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.node import IrNode, bottom_up, parts
from tedd.ir.walks import OPERATION_MARK, descend
from tedd.model.device import WARP

MOST_STEPS = 30_000
"""Statements. A block is cut short after so many, and a kernel then begins no third block."""
JUMPS = {"break_loop": "break", "continue_loop": "continue", "tl.loop_break": "break"}
JUMPS |= {"thread_return": "return", "ret": "return"}


class Setup(NamedTuple):
    sizes: Mapping[str, int]
    """The values of the symbolic sizes and strides, by name."""
    views: Collection[str]
    """The names of the user's views, by which what is accessed through them is told."""
    is_flat: bool
    """The offset of each view has been folded into its indices."""


def run_program(program: ir.Function, setup: Setup, journal: Journal) -> None:
    with np.errstate(over="ignore"):
        _Machine(program, setup, journal).run_host()


class _Machine:
    def __init__(self, program: ir.Function, setup: Setup, journal: Journal) -> None:
        self._program, self._sizes, self._journal = program, setup.sizes, journal
        self._instructions = Instructions(is_flat=setup.is_flat)
        self._definitions = Definitions(program, self._instructions.interpreter, setup.views)
        self._interpreter = self._instructions.interpreter
        self._steps = 0
        self._tags: dict[str, Graded] = {}
        """The indices of the block that is running, and of its threads."""

    def run_host(self) -> None:
        journal, program = self._journal, self._program
        host = Crew(BlockRun(journal, Ordering(journal, 1)), np.arange(1), {})
        arguments = [each for each in program.parameters if isinstance(each, ir.Buffer)]
        # A kernel that was split from its host has variables of its own, with the same names.
        free = {var for var in _variables_in(program) if var.name in self._sizes}
        host.names |= {var: Graded(self._sizes[var.name]) for var in free}
        pointers = {
            each.data.name: self._definitions.allocated(each, "global", host) for each in arguments
        }
        own = (var for var in _variables_in(program) if var.dtype == "handle")
        host.names |= {var: pointers[var.name] for var in own if var.name in pointers}
        self._run_block(host, program.body)

    def _launch(self, outermost: ir.For, host: Crew) -> None:
        extents = dict.fromkeys((f"{a}.{b}" for a in ("blockIdx", "threadIdx") for b in "xyz"), 1)
        for loop, _ in descend((outermost,)):
            if isinstance(loop, ir.For) and loop.thread:
                if (extent := self._interpreter.exact(loop.span.extent, host)) is None:
                    raise UnmodelledError(f"the extent of {loop.thread} is not known")
                extents[loop.thread] = int(np.max(extent))
        grid, shape = list(extents.values())[:3], list(extents.values())[3:6]
        if not 0 < math.prod(shape) <= MOST_THREADS or not math.prod(grid):
            raise UnmodelledError("no device launches such a grid or block")
        journal, threads = self._journal, np.arange(math.prod(shape))
        launched, began, count = journal.now, self._steps, 0
        for count, index in enumerate(_blocks(grid), 1):
            places = (*index, *np.unravel_index(threads, shape, order="F"))
            self._tags = {tag: Graded(at) for tag, at in zip(extents, places, strict=False)}
            for axis, own in zip("xyz", index, strict=True):
                self._tags[f"clusterCtaIdx.{axis}"] = Graded(
                    own % extents.get(f"clusterCtaIdx.{axis}", 1)
                )
            self._definitions.shared.clear()
            block = BlockRun(journal, Ordering(journal, len(threads)), index, count - 1, launched)
            self._run_block(
                Crew(block, threads, dict(host.names), is_certain=host.is_certain), (outermost,)
            )
            if count == MOST_BLOCKS or (count > 1 and self._steps - began > MOST_STEPS):
                break
        if count < math.prod(grid):
            journal.cuts[f"{count} of {counted(math.prod(grid), 'block')}"] = None
        self._tags, host.block.launched = {}, journal.now
        host.block.order.join(host.threads)

    def _run_block(self, crew: Crew, body: ir.Statements) -> None:
        tasks, idle, end = [Task([Visit(crew, body)], crew.threads)], 0, self._steps + MOST_STEPS
        while tasks and idle < len(tasks):
            task, before = tasks.pop(0), self._steps
            if task.wait:
                waiting = task.visits[-1].crew.threads
                blocked = waiting[~task.wait(waiting)]
                if len(blocked) == len(task.threads):
                    tasks, idle = [*tasks, task], idle + 1
                    continue
                if len(blocked):
                    tasks.append(task.without(np.setdiff1d(task.threads, blocked)))
                    tasks[-1].wait, task = task.wait, task.without(blocked)
                    if np.isin(blocked // WARP, task.threads // WARP).any():
                        crew.block.has_whole_warps = False
                task.wait = None
            while task.visits and not task.wait:
                task = self._step(task)
                if self._steps > end and (
                    crew.block.index or self._steps - before > 8 * MOST_STEPS
                ):
                    self._journal.cuts[f"the first {MOST_STEPS:,} statements of a block"] = None
                    return
            idle = 0
            if task.wait:
                tasks.insert(0, task)
            else:
                crew.block.order.end(task.threads)
        if tasks:
            self._deadlock(tasks[0].visits[-1].crew)

    def _deadlock(self, crew: Crew) -> None:
        if self._journal.is_unsure:
            self._journal.doubt("what follows a barrier that was not seen to open")
        else:
            self._journal.add(stop_of("deadlock", crew, int(crew.threads[0])))

    def _step(self, task: Task) -> Task:
        visit = task.visits[-1]
        if visit.loop:
            self._next_round(task, visit, visit.loop)
            return task
        if visit.position == len(visit.body):
            task.visits.pop()
            return task
        crew, stmt = visit.crew, visit.body[visit.position]
        crew.statement = id(visit.body), visit.position
        visit.position += 1
        self._steps += 1
        match stmt:
            case ir.Store(_, _, value):
                self._interpreter.store(stmt, self._interpreter.value(value, crew), crew)
            case ir.Jump(word):
                return self._jump(task, word)
            case ir.Evaluate(ir.Call(name)) if name in JUMPS:
                return self._jump(task, JUMPS[name])
            case ir.Evaluate(ir.Call() as call):
                task.wait = self._instructions.run(call, crew)
            case ir.Let() | ir.Allocate() | ir.Declare():
                self._definitions.define(stmt, crew)
            case _:
                task.visits += self._entered(stmt, crew)
        return task

    def _entered(self, stmt: ir.Stmt, crew: Crew) -> list[Visit]:
        """The visits that a statement begins, the first to be run last."""
        inner = crew.copy()
        match stmt:
            case ir.For(thread=tag) if tag and not crew.block.index:
                self._launch(stmt, crew)
            case ir.For(var, _, body, thread=tag) if tag:
                inner.names[var] = self._tags.get(tag, UNKNOWN).picked(crew.threads)
                return [Visit(inner, body)]
            case ir.For() | ir.While():
                return [Visit(inner, loop=stmt)]
            case ir.If(test, body, otherwise):
                holds = self._interpreter.exact(test, crew, "a branch")
                if holds is None or np.ndim(holds) > 1:
                    inner.is_certain = False
                    crews: list[Crew | None] = [inner.copy(), inner]
                else:
                    crews = [among(crew, holds == 0) if otherwise else None, among(crew, holds)]
                branches = zip(crews, (otherwise.body if otherwise else (), body), strict=True)
                return [Visit(own, part) for own, part in branches if own and part]
            case ir.Attr(key, _, value, body):
                inner.operation = constant(value) if key == OPERATION_MARK else crew.operation
                return [Visit(inner, body)]
            case ir.Scope(body):
                return [Visit(inner, body)]
            case ir.Assert(test) if not np.all(self._interpreter.value(test, crew).number):
                raise UnmodelledError("one of its assertions fails")
            case ir.Unknown() | ir.Block() | ir.TileOp() | ir.Ids():
                raise UnmodelledError("lowering left a statement in it that is not modelled")
        return []

    def _next_round(self, task: Task, visit: Visit, loop: ir.For | ir.While) -> None:
        crew, number, exact = visit.crew, visit.position, self._interpreter.exact
        visit.position += 1
        index = UNKNOWN
        if isinstance(loop, ir.While):
            self._steps += 1
            holds = exact(loop.condition, crew, "a branch")
        else:
            extent, start = exact(loop.span.extent, crew, "a branch"), exact(loop.span.start, crew)
            step = exact(loop.step, crew) if loop.step else 1
            is_known = extent is not None and start is not None and step is not None
            holds = number * step < extent if is_known else None
            index = Graded(start + number * step) if is_known else UNKNOWN
        if holds is None:
            # One round stands for however many there are.
            task.visits.pop()
            task.visits.append(Visit(crew, loop=_NO_MORE))
            inner: Crew | None = crew.copy()
            self._journal.is_unsure |= isinstance(loop, ir.While)
        elif (inner := among(crew, holds)) is None:
            task.visits.pop()
        elif len(inner.threads) < len(crew.threads):
            visit.crew = inner.copy()
        if inner is not None:
            inner.is_certain &= holds is not None
            if isinstance(loop, ir.For):
                is_part = len(inner.threads) < len(crew.threads)
                inner.names[loop.var] = index.picked(holds) if is_part else index
                if inner.operation is None and type(index.number) is int:
                    inner.rounds = (*crew.rounds, (loop, index.number))
            task.visits.append(Visit(inner, loop.body))

    def _jump(self, task: Task, word: str) -> Task:
        loops = [depth for depth, visit in enumerate(task.visits) if visit.loop]
        depth = 0 if word == "return" or not loops else loops[-1] + (word == "continue")
        crew = task.visits[-1].crew
        if not crew.is_certain:
            for visit in task.visits[depth:]:
                visit.crew.is_certain = False
            return task
        if depth == 0:
            crew.block.order.end(crew.threads)
        return task.without(crew.threads, depth)


_NO_MORE = ir.While(ir.Int(0, "bool"), ())


def _variables_in(program: ir.Function) -> set[ir.Var]:
    roots: list[IrNode] = [program]
    return {node for node in bottom_up(roots, parts) if isinstance(node, ir.Var)}


def _blocks(grid: list[int]) -> Iterator[tuple[int, ...]]:
    """The first, the last and the first one's neighbours, and then all the others."""
    last = tuple(extent - 1 for extent in grid)
    near = (tuple(min(int(n == axis), last[n]) for n in range(3)) for axis in range(3))
    telling = dict.fromkeys([(0, 0, 0), last, *near])
    yield from telling
    every = itertools.product(*(range(min(extent, MOST_BLOCKS)) for extent in reversed(grid)))
    yield from (index[::-1] for index in every if index[::-1] not in telling)

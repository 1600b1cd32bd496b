"""Applying a schedule's trace again, to see the function after each instruction."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import tvm

from tedd.analysis.loops.history import Instruction
from tedd.errors import InputTypeError
from tedd.ir.printer import text_of
from tedd.model.schedule import ScheduleData
from tedd.readers.failure import Refusal, refusals
from tedd.readers.modules import choose_function, functions
from tedd.readers.tensorir.tracked import Tracked, instruction_of
from tedd.readers.tir.expressions import lift_expr
from tedd.readers.versions import (
    refuse_where_json_crashes,
    replayable,
    s_tir,
    structural_equal,
    tir,
)

_LINE = re.compile(
    r"(?:(?P<outputs>[\w, ]*) = )?sch\.(?P<name>\w+)\((?P<arguments>.*)\)", re.DOTALL
)
_STRING_OR_VARIABLE = re.compile(r'"[^"]*"|\b[blv]\d+\b')


@dataclass(frozen=True, eq=False)
class ReplayState:
    """The module at one point of a replay."""

    functions: dict[str, Any]
    """Each PrimFunc by name. One that an instruction left alone stays the same Python object."""
    _versions: dict[str, list[tuple[Instruction | None, Any]]]
    """For the whole replay, each function after every instruction that changed it."""
    _tracked: dict[str, list[Tracked]]
    _counts: dict[str, int]

    def snapshot(self, function: str | None = None, *, lower: bool = False) -> ScheduleData:
        """One function, with the exact history of its loops."""
        name = choose_function(tvm.IRModule(self.functions), function)
        known = self._tracked.setdefault(name, [])
        for instruction, func in self._versions[name][len(known) : self._counts[name]]:
            known.append(
                known[-1].after(instruction, func) if instruction else Tracked.inferred(func)
            )
        return known[self._counts[name] - 1].snapshot(name, lower=lower)


@dataclass(frozen=True, eq=False)
class ReplayStep:
    """One instruction of a trace."""

    name: str
    """The method that it stands for, such as "split"."""
    arguments: str
    """Such as "loop=i, factors=[None, 4]", with blocks and loops by name and samples by value."""
    changed: tuple[str, ...]
    """The functions that it changed: none for get_loops, say."""
    after: ReplayState
    error: str | None = None
    """Why it failed. Only the last step can have failed, and `after` is then the state before."""
    raised: BaseException | None = None


@dataclass(frozen=True, eq=False)
class Replay:
    start: ReplayState
    steps: list[ReplayStep] = field(default_factory=list)

    @property
    def end(self) -> ReplayState:
        return self.steps[-1].after if self.steps else self.start

    def mismatch(self, module: Any) -> str | None:
        """Why this is not the history of `module`; None if it ends at the same functions."""
        if self.steps and self.steps[-1].error:
            return f"the trace fails at {self.steps[-1].name}: {self.steps[-1].error}"
        ends = self.end.functions
        for name, func in _primfuncs(module).items():
            if name not in ends or not structural_equal(func, ends[name]):
                return f"the replay of the trace does not end at the same function {name}"
        return None


def replay(trace: Any, initial: Any) -> Replay:
    """Apply a TVM trace to `initial`, a module or a PrimFunc, on a schedule of our own."""
    if not isinstance(initial, tvm.IRModule | tir.PrimFunc):
        raise InputTypeError(
            f"initial= is of type {type(initial).__name__}; pass the IRModule or PrimFunc that "
            "the schedule was made from"
        )
    if any(inst.kind.name == "Tensorize" for inst in trace.insts):
        refuse_crashing_tensorize()
    module = initial if isinstance(initial, tvm.IRModule) else tvm.IRModule({"main": initial})
    return _Recorder(trace, module).run()


def refuse_crashing_tensorize() -> None:
    refuse_where_json_crashes("replaying a tensorize")


def primfunc_name(module: Any, function: str | None) -> str:
    """Choose among a module's PrimFuncs: a schedule never changes its Relax functions."""
    return choose_function(tvm.IRModule(_primfuncs(module)), function)


def _primfuncs(module: Any) -> dict[str, Any]:
    return {name: f for name, f in functions(module).items() if isinstance(f, tir.PrimFunc)}


def _python_lines(trace: Any) -> list[Any]:
    try:
        with refusals():
            return list(trace.as_python())
    except Refusal:  # TVM cannot print a trace that holds decompose_padding.
        return list(map(_line_without_arguments, trace.insts))


def _line_without_arguments(instruction: Any) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(instruction.kind.name)).lower()
    outputs = ", ".join(f"v{n}" for n in range(len(instruction.outputs)))
    return f"{outputs} = sch.{name}(...)" if outputs else f"sch.{name}(...)"


class _Begun(NamedTuple):
    """An instruction that TVM is applying."""

    instruction: Any
    name: str
    arguments: str
    taken: list[Any]
    outputs: list[str]


class _Recorder:
    """TVM calls back only before each instruction, so a step is closed when the next opens."""

    def __init__(self, trace: Any, initial: Any) -> None:
        self._trace = trace
        self._lines = iter(_python_lines(trace))
        self._variables: dict[str, Any] = {}
        self._open: _Begun | None = None
        self._own_error: Exception | None = None
        self._initial = initial
        funcs = _primfuncs(initial)
        self._versions: dict[str, list[tuple[Instruction | None, Any]]] = {
            name: [(None, func)] for name, func in funcs.items()
        }
        self._tracked: dict[str, list[Tracked]] = {}
        self._result = Replay(self._state(funcs))

    def run(self) -> Replay:
        try:
            trace = replayable(self._trace, self._initial)
            with refusals():
                self._sch = s_tir.Schedule(self._initial)
                trace.apply_to_schedule(self._sch, False, self._before)
        except Refusal as refusal:
            if self._own_error:
                raise self._own_error from None
            begun = self._open or _Begun(None, "its start", "", [], [])
            failed = ReplayStep(begun.name, begun.arguments, (), self._result.end, str(refusal))
            self._result.steps.append(replace(failed, raised=refusal.__cause__))
        else:
            self._close()
        return self._result

    def _before(self, instruction: Any, inputs: Any, _attrs: Any, decision: Any) -> Any:
        try:
            self._close()
            self._begin(instruction, inputs)
        except Exception as error:  # On its way out through TVM, it would pass for TVM's own.
            self._own_error = error
            raise
        return decision

    def _begin(self, instruction: Any, inputs: Any) -> None:
        found = _LINE.fullmatch(str(next(self._lines)))
        name, arguments = found.group("name", "arguments") if found else (instruction.kind.name, "")
        outputs = re.findall(r"\w+", found["outputs"] or "") if found else []
        described = _STRING_OR_VARIABLE.sub(self._describe, arguments)
        self._open = _Begun(instruction, name, described, self._loop_variables(inputs), outputs)

    def _close(self) -> None:
        begun, self._open = self._open, None
        if begun is None:
            return
        outputs = list(self._sch.trace.insts[-1].outputs) if begun.outputs else []
        self._variables.update(zip(begun.outputs, outputs, strict=False))
        given = self._loop_variables(outputs)
        instruction = instruction_of(begun.instruction, begun.name, begun.taken, given)
        state = self._result.end
        now = _primfuncs(self._sch.mod)
        changed = {name: f for name, f in now.items() if not f.same_as(state.functions[name])}
        for name, func in changed.items():
            self._versions[name].append((instruction, func))
        if changed:
            state = self._state(state.functions | changed)
        self._result.steps.append(ReplayStep(begun.name, begun.arguments, tuple(changed), state))

    def _state(self, funcs: dict[str, Any]) -> ReplayState:
        counts = {name: len(versions) for name, versions in self._versions.items()}
        return ReplayState(funcs, self._versions, self._tracked, counts)

    def _loop_variables(self, values: Any) -> list[Any]:
        return [self._sch.get(v).loop_var for v in values if type(v).__name__ == "LoopRV"]

    def _describe(self, found: re.Match[str]) -> str:
        """What a name of the printed trace, such as l3, stands for at this point."""
        if found[0] not in self._variables:
            return found[0]
        return rv_text(self._sch.get(self._variables[found[0]]))


def rv_text(value: Any) -> str:
    """The loop, block or sample that a random variable of a schedule stands for."""
    if hasattr(value, "loop_var"):
        return str(value.loop_var.name)
    return str(value.name_hint) if hasattr(value, "iter_vars") else text_of(lift_expr(value))

"""Applying a schedule's trace again, to see the function after each instruction."""

import re
from dataclasses import dataclass, field
from typing import Any

import tvm

from tedd.errors import InputTypeError, TeddError
from tedd.model.schedule import ScheduleData
from tedd.readers.expressions import text_of
from tedd.readers.failure import cause_of
from tedd.readers.modules import choose_function, functions
from tedd.readers.tensorir.history import Call, History, history_after, inferred_history
from tedd.readers.tensorir.stages import schedule_of
from tedd.readers.tensorir.versions import (
    replayable,
    s_tir,
    structural_equal,
    tir,
    writing_json_crashes,
)

_LINE = re.compile(
    r"(?:(?P<outputs>[\w, ]*) = )?sch\.(?P<name>\w+)\((?P<arguments>.*)\)", re.DOTALL
)
_STRING_OR_VARIABLE = re.compile(r'"[^"]*"|\b[blv]\d+\b')


@dataclass(frozen=True, eq=False)
class State:
    """The module at one point of a replay."""

    functions: dict[str, Any]
    """Each PrimFunc by name. One that an instruction left alone stays the same Python object."""
    _calls: dict[str, list[tuple[Call, Any]]]
    _histories: dict[str, list[History]]
    _counts: dict[str, int]

    def snapshot(self, function: str | None = None) -> ScheduleData:
        """One function, with the exact history of its loops."""
        name = choose_function(tvm.IRModule(self.functions), function)
        histories = self._histories.setdefault(name, [])
        for call, func in self._calls[name][len(histories) : self._counts[name]]:
            histories.append(
                history_after(histories[-1], call, func) if histories else inferred_history(func)
            )
        return schedule_of(histories[self._counts[name] - 1], name)


@dataclass(frozen=True, eq=False)
class Step:
    """One instruction of a trace."""

    instruction: Any
    name: str
    """The method that it stands for, such as "split"."""
    arguments: str
    """Such as "loop=i, factors=[None, 4]", with blocks and loops by name and samples by value."""
    changed: tuple[str, ...]
    """The functions that it changed: none for get_loops, say."""
    after: State
    error: str | None = None
    """Why it failed. Only the last step can have failed, and `after` is then the state before."""


@dataclass(frozen=True, eq=False)
class Replay:
    start: State
    steps: list[Step] = field(default_factory=list)

    @property
    def end(self) -> State:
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
    """Apply a TVM trace to `initial`, a module or a PrimFunc, on a schedule of our own.

    >>> result = replay(sch.trace, func)  # doctest: +SKIP
    >>> [step.after.snapshot() for step in result.steps if step.changed]  # doctest: +SKIP
    """
    if not isinstance(initial, tvm.IRModule | tir.PrimFunc):
        raise InputTypeError(
            f"initial= is of type {type(initial).__name__}; pass the IRModule or PrimFunc that "
            "the schedule was made from"
        )
    if writing_json_crashes() and any(inst.kind.name == "Tensorize" for inst in trace.insts):
        raise TeddError(
            "replaying a tensorize would crash Python with this release of apache-tvm-ffi; "
            "run: pip install 'apache-tvm-ffi==0.1.14.post1'"
        )
    module = initial if isinstance(initial, tvm.IRModule) else tvm.IRModule({"main": initial})
    return _Recorder(trace, module).run()


def primfunc_name(module: Any, function: str | None) -> str:
    """Choose among a module's PrimFuncs: a schedule never changes its Relax functions."""
    return choose_function(tvm.IRModule(_primfuncs(module)), function)


def _primfuncs(module: Any) -> dict[str, Any]:
    return {name: f for name, f in functions(module).items() if isinstance(f, tir.PrimFunc)}


def _python_lines(trace: Any) -> list[Any]:
    try:
        return list(trace.as_python())
    except Exception:  # TVM cannot print a trace that holds decompose_padding.
        return list(map(_line_without_arguments, trace.insts))


def _line_without_arguments(instruction: Any) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(instruction.kind.name)).lower()
    outputs = ", ".join(f"v{n}" for n in range(len(instruction.outputs)))
    return f"{outputs} = sch.{name}(...)" if outputs else f"sch.{name}(...)"


class _Recorder:
    """TVM calls back only before each instruction, so a step is closed when the next opens."""

    def __init__(self, trace: Any, initial: Any) -> None:
        self._trace = trace
        self._lines = iter(_python_lines(trace))
        self._variables: dict[str, Any] = {}
        self._open: tuple[Call, str, list[str]] | None = None
        self._initial = initial
        funcs = _primfuncs(initial)
        start = Call(None, "", [], [])
        self._calls = {name: [(start, func)] for name, func in funcs.items()}
        self._histories: dict[str, list[History]] = {}
        self._result = Replay(self._state(funcs))

    def run(self) -> Replay:
        try:
            self._sch = s_tir.Schedule(self._initial)
            trace = replayable(self._trace, self._initial)
            trace.apply_to_schedule(self._sch, False, self._before)
        except Exception as error:  # TVM raises many types, and no common base.
            call, arguments, _ = self._open or (Call(None, "its start", [], []), "", [])
            failed = Step(
                call.instruction, call.name, arguments, (), self._result.end, cause_of(error)
            )
            self._result.steps.append(failed)
        else:
            self._close()
        return self._result

    def _before(self, instruction: Any, inputs: Any, _attrs: Any, decision: Any) -> Any:
        self._close()
        found = _LINE.fullmatch(str(next(self._lines)))
        name, arguments = found.group("name", "arguments") if found else (instruction.kind.name, "")
        outputs = re.findall(r"\w+", found["outputs"] or "") if found else []
        call = Call(instruction, name, self._loop_variables(inputs), [])
        self._open = call, _STRING_OR_VARIABLE.sub(self._describe, arguments), outputs
        return decision

    def _close(self) -> None:
        if self._open is None:
            return
        (call, arguments, names), self._open = self._open, None
        outputs = list(self._sch.trace.insts[-1].outputs) if names else []
        self._variables.update(zip(names, outputs, strict=False))
        call.given.extend(self._loop_variables(outputs))
        state = self._result.end
        now = _primfuncs(self._sch.mod)
        changed = {name: f for name, f in now.items() if not f.same_as(state.functions[name])}
        for name, func in changed.items():
            self._calls[name].append((call, func))
        if changed:
            state = self._state(state.functions | changed)
        step = Step(call.instruction, call.name, arguments, tuple(changed), state)
        self._result.steps.append(step)

    def _state(self, funcs: dict[str, Any]) -> State:
        counts = {name: len(calls) for name, calls in self._calls.items()}
        return State(funcs, self._calls, self._histories, counts)

    def _loop_variables(self, values: Any) -> list[Any]:
        return [self._sch.get(v).loop_var for v in values if type(v).__name__ == "LoopRV"]

    def _describe(self, found: re.Match[str]) -> str:
        """What a name of the printed trace, such as l3, stands for at this point."""
        if found[0] not in self._variables:
            return found[0]
        value = self._sch.get(self._variables[found[0]])
        if hasattr(value, "loop_var"):
            return str(value.loop_var.name)
        return str(value.name_hint) if hasattr(value, "iter_vars") else text_of(value)

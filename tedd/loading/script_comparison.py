"""All that differs between two inputs, of which one or both are TVMScript text."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from tedd.analysis.changes.compare import changes_between, version_changes
from tedd.analysis.changes.texts import text_changes
from tedd.base.phrases import counted
from tedd.ir import grammar as ir
from tedd.ir.differences import Difference, differences
from tedd.loading.inputs import Opened
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Snapshot, State
from tedd.readers.kinds import is_live, kind_of
from tedd.readers.script.module import ScriptModule
from tedd.readers.script.reader import ScriptReader

_WORD = re.compile(
    r'"(?:[^"\\\n]|\\.)*"|#.*|(?:True|False|None)\b|(?<![\w.])(?P<name>[A-Za-z_]\w*)(?![\w=(])'
    r"|[\w.]+|\S"
)


def compare_scripts(
    old: Opened, new: Opened, take: Callable[[Opened], Snapshot]
) -> tuple[Snapshot, Snapshot, tuple[Change, ...], tuple[str, ...]]:
    """The fields of a `Comparison`."""
    old, new = _as_printed(old, new.content), _as_printed(new, old.content)
    was, now = _state_of(old.content), _state_of(new.content)
    is_whole = not (old.function or new.function)
    if was and now and is_whole and not (was.default and now.default):
        shared = [name for name in was.digests if name in now.digests]
        name = next((n for n in shared if any(_changes(was, now, n))), next(iter(shared), None))
        old, new = old._replace(function=name), new._replace(function=name)
    before, after = take(old), take(new)
    seen = before if type(was) is type(now) else _as_in(before, after)
    changes = changes_between(seen, after) or _lines(was, now, before.function, after.function)
    others = sorted({*_others(was, before), *_others(now, after)}) if is_whole else []
    kernels = [name for name in _kernels(before) if name in _kernels(after)]
    changes = changes or tuple(c for n in kernels for c in _named(n, _lines(was, now, n, n)))
    pairs = [(before.function, after.function), *((name, name) for name in (*kernels, *others))]
    if not (was and now and is_whole):
        count = counted(len(others), "other function")
        note = (f"Only one side is a module, so its {count} had no match.",) * bool(others)
        return before, after, changes, note or (() if changes else _doubt(was, now, pairs))
    if others and old.function:  # Nothing else says which function was picked.
        changes = tuple(_named(old.function, changes))
    changes += tuple(change for name in others for change in _named(name, _changes(was, now, name)))
    if type(was) is type(now) and was.attributes != now.attributes:
        changes += (Change("attribute", "the module: its attributes changed"),)
    is_open = type(was) is not type(now) and (was.attributes or now.attributes)
    left_out = ("The modules' own attributes are not compared.",) * bool(is_open)
    return before, after, changes, left_out or (() if changes else _doubt(was, now, pairs))


def _as_printed(side: Opened, other: object) -> Opened:
    """A live side as its own dump, if the other is a dump: what the printer loses is no change."""
    if not (is_live(side.content) and isinstance(other, ScriptModule) and other.is_printed):
        return side
    kind = kind_of(side.content)
    is_alone = kind in ("primfunc", "relax") and len(other.functions) == 1
    if not is_alone and kind not in ("module", "tensorir schedule"):
        return side
    from tedd.readers.equality import script_of

    text = script_of(side.content.mod if kind == "tensorir schedule" else side.content)
    reader = ScriptReader(text, "the text of the live side")
    if len(reader.dumps) != 1 or not reader.file.is_python:  # Such as Relay.
        return side
    return Opened(*reader.module(side.function))


def _state_of(obj: object) -> State | None:
    if isinstance(obj, ScriptModule):
        return obj
    if not is_live(obj) or kind_of(obj) not in ("module", "tensorir schedule"):
        return None
    from tedd.recording.states import Library, ModuleState

    return ModuleState(getattr(obj, "mod", obj), Library())


def _kernels(snapshot: Snapshot) -> Collection[str]:
    return () if isinstance(snapshot, ScheduleData) else snapshot.kernels


def _others(state: State | None, snapshot: Snapshot) -> list[str]:
    """The functions of a module that a snapshot of it does not hold."""
    held = {snapshot.function}
    if not isinstance(snapshot, ScheduleData):
        held.update(snapshot.kernels, (node.callee for node in snapshot.nodes if node.bodies))
    return [name for name in state.digests if name not in held] if state else []


def _named(name: str, changes: Sequence[Change]) -> Iterator[Change]:
    return (replace(change, message=f"{name}: {change.message}") for change in changes)


def _changes(was: State, now: State, name: str) -> tuple[Change, ...]:
    if name not in was.digests or name not in now.digests:
        is_new = name in now.digests
        return (
            Change("added", "function added") if is_new else Change("removed", "function removed"),
        )
    if was.digests[name] == now.digests[name]:
        return ()
    before, after = was.read(name), now.read(name)
    if isinstance(before, str) or isinstance(after, str):
        problem = before if isinstance(before, str) else after
        return (Change("changed", f"may have changed, but tedd cannot read it: {problem}"),)
    before = before if type(was) is type(now) else _as_in(before, after)
    return version_changes(before, after) or _lines(was, now, name, name)


def _as_in(before: Snapshot, after: Snapshot) -> Snapshot:
    """`before`, with each kernel that `after` also has taken from there.

    Text has other names than the live program, and fewer sizes, and neither is a change.
    """
    if isinstance(before, ScheduleData) and isinstance(after, ScheduleData):
        if not before.program or not after.program:
            return before
        return before if any(map(_is_told, differences(before.program, after.program))) else after
    if isinstance(before, ScheduleData) or isinstance(after, ScheduleData):
        return before
    kernels = {n: _as_in(k, after.kernels.get(n, k)) for n, k in before.kernels.items()}
    return replace(
        before, kernels={n: k for n, k in kernels.items() if isinstance(k, ScheduleData)}
    )


def _is_told(difference: Difference) -> bool:
    """Text has no dtype for a call with no result, an annotation's number, or an extent of 1."""
    if difference.field != "dtype":
        return True
    if difference.holders.field == "extent" and difference.holders.old.values[0] == 1:
        return False
    unstated = {"", "handle"} if isinstance(difference.holders.old, ir.Call) else {"int"}
    return unstated.isdisjoint((difference.old, difference.new))


def _lines(
    was: State | None, now: State | None, old: str | None, new: str | None
) -> tuple[Change, ...]:
    """For functions whose snapshots are alike. One printer writes one program in one way."""
    if not (isinstance(was, ScriptModule) and isinstance(now, ScriptModule)):
        return ()
    is_comparable = was.is_printed and now.is_printed and was.around.release == now.around.release
    return _edits(was, now, old, new) if is_comparable else ()


def _doubt(
    was: State | None, now: State | None, pairs: Sequence[tuple[str | None, str | None]]
) -> tuple[str, ...]:
    """People write one program in many ways, so their other words may be no change, or one."""
    if isinstance(was, ScriptModule) and isinstance(now, ScriptModule):
        for old, new in pairs:
            for edit in _edits(was, now, old, new):
                return (f"The text of {new} differs, if only in spelling: {edit.message}",)
    return ()


def _edits(was: State, now: State, old: str | None, new: str | None) -> tuple[Change, ...]:
    if not (old and new and old in was.digests and new in now.digests):
        return ()
    texts = was.script(old), now.script(new)
    is_alike = texts[0] == texts[1] or _nameless(texts[0]) == _nameless(texts[1])
    return () if is_alike else text_changes(*texts)


def _nameless(lines: Sequence[str]) -> list[str]:
    """The words of a function, but for its names, which the snapshots have matched already."""
    text = re.sub(r'def \w+|block\(".*"', "", "\n".join(lines))
    return [word[0] for word in _WORD.finditer(text) if not word["name"] and word[0][0] != "#"]

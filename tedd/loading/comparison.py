"""All that differs between two inputs: the function that is drawn, and the modules around it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from tedd.analysis.changes.compare import changes_between, version_changes
from tedd.analysis.changes.texts import text_changes
from tedd.base.phrases import counted
from tedd.errors import TeddError
from tedd.loading.inputs import Opened
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData
from tedd.readers import modules
from tedd.readers.digests import comparing
from tedd.readers.failure import cause_of
from tedd.readers.kinds import is_live, is_script, kind_of
from tedd.readers.live import read_function
from tedd.readers.own_work import own_work

if TYPE_CHECKING:
    from tedd.model.graph import GraphData

_PRINTED = ("primfunc", "relax")
"""The kinds of function whose every difference counts. Relay's inferred types do not."""


class Comparison(NamedTuple):
    before: "ScheduleData | GraphData"
    after: "ScheduleData | GraphData"
    changes: tuple[Change, ...]
    left_out: tuple[str, ...]
    """What was not compared, each as a sentence."""


@own_work()
def compare(
    old: Opened,
    new: Opened,
    take: Callable[[Opened], "ScheduleData | GraphData"],
    function: str | None,
) -> Comparison:
    """`take` gives an input's snapshot. Without a `function` that was asked for, all count."""
    if is_script(old.content) or is_script(new.content):
        from tedd.loading.script_comparison import compare_scripts

        return Comparison(*compare_scripts(old, new, take))
    old_module, new_module = _module_of(old.content), _module_of(new.content)
    is_whole = function is None and old_module is not None and new_module is not None
    name = None
    if is_whole and not (old.function or new.function) and (name := _to_draw(old, new)):
        old, new = old._replace(function=name), new._replace(function=name)
    with comparing():
        before, after = take(old), take(new)
        changes = changes_between(before, after)
        funcs = _function_of(old.content, before), _function_of(new.content, after)
        changes = changes or tuple(_differing_lines(*funcs))
        if name and _others(new_module, after):  # Nothing else says which function was picked.
            changes = tuple(replace(c, message=f"{name}: {c.message}") for c in changes)
        if is_whole:
            changes += tuple(_module_changes(old_module, new_module, before, after))
            changes = changes or tuple(_sharing_changes(old_module, new_module))
    others = max(len(_others(*pair)) for pair in ((old_module, before), (new_module, after)))
    note = f"Only one side is a module, so its {counted(others, 'other function')} had no match."
    return Comparison(
        before, after, changes, (note,) * bool(others and not function and not is_whole)
    )


def _module_of(obj: Any) -> Any:
    kind = kind_of(obj) if is_live(obj) else None
    return obj if kind == "module" else obj.mod if kind == "tensorir schedule" else None


def _function_of(obj: Any, snapshot: "ScheduleData | GraphData") -> Any:
    if (module := _module_of(obj)) is not None:
        return module[snapshot.function]
    return obj if is_live(obj) else None


def _to_draw(old: Opened, new: Opened) -> str | None:
    """Where a module has no main function, one that both have, and if possible one that differs."""
    from tedd.readers.equality import are_equal

    pair = [each.content for each in (old, new)]
    if any(kind_of(each) != "module" for each in pair) or all(map(modules.default_function, pair)):
        return None
    was, now = map(modules.functions, pair)
    shared = [n for n in was if n in now and kind_of(was[n]) == kind_of(now[n])]
    return next((n for n in shared if not are_equal(was[n], now[n])), shared[0] if shared else None)


def _others(module: Any, snapshot: "ScheduleData | GraphData") -> dict[str, Any]:
    """The functions of a module that a snapshot of it does not hold."""
    if module is None:
        return {}
    held = {snapshot.function}
    if not isinstance(snapshot, ScheduleData):
        held.update(snapshot.kernels, (node.callee for node in snapshot.nodes if node.bodies))
    return {name: func for name, func in modules.functions(module).items() if name not in held}


def _module_changes(
    old: Any, new: Any, before: "ScheduleData | GraphData", after: "ScheduleData | GraphData"
) -> Iterator[Change]:
    from tedd.readers.equality import are_equal, module_settings

    was, now = modules.functions(old), modules.functions(new)
    names = sorted({*_others(old, before), *_others(new, after)})
    fresh = [name for name in names if name not in was]
    for name in names:
        if name not in now:
            same = next((each for each in fresh if are_equal(was[name], now[each])), None)
            fresh = [each for each in fresh if each != same]
            yield (
                Change("renamed", f"the function {same} was called {name}")
                if same
                else Change("removed", f"{name}: function removed")
            )
        elif name in was and not are_equal(was[name], now[name]):
            for change in _function_changes(name, old, new):
                yield Change(change.kind, f"{name}: {change.message}")
    yield from (Change("added", f"{name}: function added") for name in fresh)
    was, now = module_settings(old), module_settings(new)
    for key in {**was, **now}:
        kind = "added" if key not in was else "removed" if key not in now else "changed"
        if kind != "changed" or not are_equal(was[key], now[key]):
            yield Change("attribute", f"the module: {key} {kind}")


def _sharing_changes(old: Any, new: Any) -> Iterator[Change]:
    """For modules whose functions are equal one by one."""
    from tedd.readers.equality import are_equal

    was, now = modules.functions(old), modules.functions(new)
    names = [name for name in was if name in now and kind_of(was[name]) in _PRINTED]
    if len(names) > 1 and not are_equal(*[[each[n] for n in names] for each in (was, now)]):
        yield Change("changed", "the module: its functions differ in the variables that they share")


def _function_changes(name: str, old: Any, new: Any) -> tuple[Change, ...]:
    try:
        before, after = (read_function(each[name], name, each, False) for each in (old, new))
    except TeddError as error:  # One function must not cost the whole diff.
        return (Change("changed", f"changed, but tedd cannot read it: {cause_of(error)}"),)
    return version_changes(before, after) or tuple(_differing_lines(old[name], new[name]))


def _differing_lines(old: Any, new: Any) -> Iterator[Change]:
    """For live functions whose snapshots are alike. TVM has the last word on whether they are."""
    if any(each is None or kind_of(each) not in _PRINTED for each in (old, new)):
        return
    from tedd.readers.equality import are_equal, script_lines

    if not are_equal(old, new):
        yield from text_changes(script_lines(old), script_lines(new))

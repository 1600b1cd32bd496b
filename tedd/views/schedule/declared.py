"""The buffers of a tile program, each with its size and its layout."""

from collections.abc import Iterator
from typing import NamedTuple

from tedd.analysis.loops.memory import Memory
from tedd.analysis.wording import tensor_bytes
from tedd.ir import grammar as ir
from tedd.ir.printer import Printer
from tedd.ir.tiles import stated_layout, undeclared_views
from tedd.model.schedule import Path, stage_id, tensor_id
from tedd.views.schedule.written import Written


class Declared(NamedTuple):
    id: str
    word: str
    """ "input", "output", "parameter", "allocate" or "view"."""
    name: str
    type: str
    scope: str = ""
    facts: tuple[str, ...] = ()
    layout: str = ""


def declared_in(source: Written, shown: list[int]) -> dict[int | None, list[Declared]]:
    """By the stage that allocates them. The parameters are under None."""
    buffers, layout = _Buffers(source), source.layout
    found: dict[int | None, list[Declared]] = {None: []}
    for each in (*layout.program.parameters, *(layout.root.allocations if layout.root else ())):
        if isinstance(each, ir.Buffer):
            found[None] += buffers.described(each, layout.root)
        else:
            found[None].append(Declared("", "parameter", each.name, each.dtype))
    for number in (number for number in shown if number >= source.first):
        match source.site(number).stmt:
            case ir.Allocate(buffer):
                found[number] = [*buffers.described(buffer, None, stage_id(number))]
            case ir.Block(allocations=held) as block:
                found[number] = [d for buffer in held for d in buffers.described(buffer, block)]
    return found


class _Buffers:
    def __init__(self, source: Written) -> None:
        self._source, self._printer = source, Printer()
        self._views = undeclared_views(source.layout.program)
        stages = source.nest.schedule.stages
        self._inputs = {stage.name: n for n, stage in enumerate(stages[: source.first])}
        self._written: dict[ir.Var, Path] = {}
        for number, touches in enumerate(Memory(source.layout).touches, source.first):
            storages = dict.fromkeys(touch.storage for touch in touches.writes)
            for n, storage in zip(range(len(stages[number].outputs)), storages, strict=False):
                self._written.setdefault(storage.buffer.data, (number, n))

    def described(
        self, buffer: ir.Buffer, block: ir.Block | None, key: str = ""
    ) -> Iterator[Declared]:
        """The buffer, and then its views that no statement declares."""
        schedule, printer = self._source.nest.schedule, self._printer
        path, word = self._written.get(buffer.data), "allocate"
        if buffer in self._source.layout.program.parameters:
            word = "output" if path else "input"
        if (number := self._inputs.get(buffer.name)) is not None and (
            word != "allocate" or not path
        ):
            word = "input, output" if word == "output" else word
            path, key = (number, 0), key or stage_id(number)
        facts = ["" if buffer.scope == "global" else buffer.scope]
        if path:
            tensor = schedule.tensor(path)
            facts += tensor_bytes(tensor), *tensor.size_notes
        layout = stated_layout(buffer, block)
        yield Declared(
            key or (tensor_id(path) if path else ""),
            word,
            buffer.name,
            printer.typed(buffer),
            buffer.scope,
            tuple(facts),
            printer.text(layout) if layout else "",
        )
        for view in self._views.get(buffer.data, ()):
            of = (f"view of {buffer.name}",)
            yield Declared("", "view", view.name, printer.typed(view), buffer.scope, of)

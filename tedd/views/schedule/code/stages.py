"""A listing made from a schedule's stages: for TE, and for a snapshot saved without its program."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tedd.analysis.checks.code import StageCode, code_of, op_blocks, substituted
from tedd.analysis.lineage import Lineage
from tedd.analysis.memory.references import Reference
from tedd.analysis.memory.te import overshot
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr
from tedd.ir.sums import Amount, amount, as_length
from tedd.ir.walks import variables
from tedd.model.schedule import Path, Stage, stage_id, tensor_id
from tedd.views.listing import CodeLine, Listing, asides
from tedd.views.schedule import labels
from tedd.views.schedule.code.margin import STYLES, Margin, held_text
from tedd.views.schedule.code.naming import Namer
from tedd.views.schedule.order import in_program_order
from tedd.views.schedule.outline import title_facts

_NAME = re.compile(r"[\w.]+")


def stage_listing(nest: Nest, margin: Margin) -> Listing:
    lister = _StageLister(nest, margin)
    return Listing(lister.lines, lister.values)


class _StageLister:
    def __init__(self, nest: Nest, margin: Margin) -> None:
        self._nest, self._schedule, self._margin = nest, nest.schedule, margin
        program, numbers = nest.schedule.program, range(len(nest.schedule.stages))
        self._lineage = Lineage(nest.schedule)
        self._codes = code_of(nest, self._lineage, numbers)
        self._blocks = op_blocks(nest, program) if program else {}
        self._names = Namer()
        self._loops: dict[Path, ir.Var] = {}
        self.lines: list[CodeLine] = []
        self.values: dict[str, str] = {}
        self._tensor_names = self._name_tensors()
        for depth, part, number, loop in in_program_order(nest, numbers):
            self._names.go_to(depth)
            if loop:
                self._loop(depth, loop)
            elif part == "body":
                self._body(depth, number)
            else:
                self._title(depth, number, is_whole=part == "whole")

    def _name_tensors(self) -> dict[Path, str]:
        """TE's tensors often share a name, such as "compute"."""
        program, found = self._schedule.program, {}
        inputs = iter(program.parameters if program else ())
        for number, stage in enumerate(self._schedule.stages):
            made = self._blocks[number].body if number in self._blocks else ()
            buffers = [stmt.buffer for stmt in made if isinstance(stmt, ir.Store)]
            if stage.op == "placeholder" and isinstance(given := next(inputs, None), ir.Buffer):
                buffers = [given]
            for n, tensor in enumerate(stage.outputs):
                name = tensor.name
                if stage.op in ("placeholder", "compute") and n < len(buffers):
                    name = self._names.define(buffers[n].data, name, 0)
                found[number, n] = name
                self.values.setdefault(name, tensor_id((number, n)))
        return found

    def _add(self, depth: int, text: str, number: int, *facts: str) -> None:
        self.lines.append(CodeLine(depth, text, stage_id(number), asides(facts)))

    def _title(self, depth: int, number: int, *, is_whole: bool) -> None:
        stage = self._schedule.stages[number]
        facts = labels.stage_facts(stage)
        if stage.placement == "input":
            for n, tensor in enumerate(stage.outputs):
                text = f"input {self._tensor_names[number, n]}: {labels.tensor_type_text(tensor)}"
                self._add(depth, text, number, *held_text(tensor), *facts)
        elif is_whole:
            for text in self._computed(number):
                self._add(depth, f"inlined {text}", number)
        else:
            noun = "stage" if self._schedule.dialect == "te" else "block"
            self._add(depth, f"{noun} {stage.name}:", number, *title_facts(self._nest, number))

    def _loop(self, depth: int, path: Path) -> None:
        loop = self._schedule.itervar(path)
        var = self._loops[path] = ir.Var(loop.name, "int32", -2 - len(self._loops))
        extent = loop.extent if isinstance(loop.extent, int) else var
        if self._schedule.program is None:  # The bodies are text, with the loops' own names.
            name = loop.name
        elif loop.axis and loop.axis.name != loop.thread and loop.thread in ("vthread", "cthread"):
            name = self._names.define(var, loop.axis.name, depth + 1)
        else:
            name = self._names.loop(var, 0, extent, loop.thread, depth)
        style = STYLES.get(loop.kind, "range")
        if loop.thread and name != loop.thread and style == "range":
            style = loop.thread
        size = labels.extent_text(self._schedule, loop)
        if isinstance(loop.extent, str):
            size = self._respelled(size, self._nest.parent[path])
        text = f"for {name} in {style}({size}):"
        self.lines += self._margin.loop(path, depth, name, text, style)

    def _respelled(self, text: str, inner: Path | None) -> str:
        """A start or an extent, which TVM gave in its own names for the loops around."""
        sure = {name: min(each) for name, each in self._spellings(inner).items() if len(each) == 1}
        return _NAME.sub(lambda found: sure.get(found[0], found[0]), text)

    def _spellings(self, inner: Path | None) -> dict[str, set[str]]:
        """What the listing calls the loops of each name. Virtual threads often share one."""
        spellings: dict[str, set[str]] = defaultdict(set)
        for path in self._nest.outward(inner):
            loop = self._schedule.itervar(path)
            if loop.extent != 1:
                shown = self._names.printer.text(self._loops[path])
                spellings[loop.axis.name if loop.axis else loop.name].add(shown)
        return spellings

    def _body(self, depth: int, number: int) -> None:
        stage = self._schedule.stages[number]
        if code := self._codes.get(number):
            self._bindings(depth, number, code)
            if guards := dict.fromkeys(self._guards(number, code)):
                self._add(depth, f"where {' and '.join(guards)}", number)
        elif self._schedule.dialect == "te":
            self._relations(depth, number, stage)
        if self._schedule.dialect == "te":
            if stage.predicate:
                self._add(depth, f"where {stage.predicate}", number, "store predicate")
            texts = self._computed(number)
        else:
            texts = "\n".join(labels.body_lines(stage)).splitlines()
        for text in texts:
            bare = text.lstrip(" ")
            self._add(depth + (len(text) - len(bare)) // 2, bare, number)
        if texts:
            margin = self._margin.accesses.of_stage(number, self._names.printer)
            self.lines[-1] = self.lines[-1]._replace(margin=margin)

    def _own_loops(self, code: StageCode) -> dict[ir.Expr, ir.Expr]:
        return {var: self._loops[path] for path, var in code.loops.items()}

    def _axes(self, number: int) -> list[Path]:
        paths = ((number, n) for n in range(len(self._schedule.stages[number].itervars)))
        return [path for path in paths if path not in self._lineage.made_by]

    def _bindings(self, depth: int, number: int, code: StageCode) -> None:
        names, stage = self._names, self._schedule.stages[number]
        own = self._own_loops(code)
        for (_, n), (axis, value) in zip(self._axes(number), code.meanings.items(), strict=False):
            assert isinstance(axis, ir.Var)
            itervar = stage.itervars[n]
            for var in variables(value):
                if var in code.unplaced:
                    names.spell(var, self._start(number, n))
                elif var not in own:  # A symbolic extent, which has its text for a name.
                    text = self._respelled(var.name, stage.attach)
                    names.spell(var, f"({text})" if " " in text else text)
            if line := names.bind(axis, substituted(value, own), depth, is_axis=itervar.reduces):
                self._add(depth, line, number, "reduce" * itervar.reduces)

    def _guards(self, number: int, code: StageCode) -> Iterator[str]:
        """What lowering will test: the tails of splits, and a region that may leave its tensor."""
        names, stage = self._names, self._schedule.stages[number]
        axes = dict(zip(self._axes(number), code.meanings, strict=False))
        for path in overshot(stage):
            itervar = self._schedule.itervar(path)
            if path in axes and itervar.min == 0:
                value = axes[path]
            else:
                value = names.simplified(
                    substituted(as_expr(code.values[path]), self._own_loops(code))
                )
            end = self._respelled(str(itervar.extent), stage.attach)
            yield f"{names.printer.text(value)} < {end}"
        store = self._store(number)
        for n, (path, domain) in enumerate(zip(axes, self._blocks[number].iterators, strict=False)):
            if self._schedule.itervar(path).min == 0:
                continue
            axis, size = names.printer.text(domain.var), domain.span.extent
            indices = store.simplified[n : n + 1] if store else ()
            if not (store and any(_is_below(store, -1, index) for index in indices)):
                yield f"0 <= {axis}"
            if not (store and any(_is_below(store, index, amount(size)) for index in indices)):
                yield f"{axis} < {names.printer.text(size)}"

    def _store(self, number: int) -> Reference | None:
        own = self._margin.accesses.by_stage.get(number, ())
        return next((each for each in own if each.kind == "write"), None)

    def _start(self, number: int, axis: int) -> str:
        """Where an axis starts. If TVM's text is ambiguous, as it follows from the readers."""
        stage = self._schedule.stages[number]
        text = str(stage.itervars[axis].min)
        spellings = self._spellings(stage.attach)
        if any(len(spellings.get(name, ())) > 1 for name in _NAME.findall(text)):
            store = self._store(number)
            if store and store.holding.origin:
                start = as_expr(as_length(store.holding.origin[axis]))
                loops: dict[ir.Expr, ir.Expr] = {
                    level.var: self._loops[level.path]
                    for level in store.context.levels
                    if level.path
                }
                if loops.keys() >= set(variables(start)):
                    return self._names.printer.text(substituted(start, loops))
        return self._respelled(text, stage.attach)

    def _relations(self, depth: int, number: int, stage: Stage) -> None:
        """How the axes follow from the loops, where that cannot be written as an assignment."""
        for relation in stage.relations:
            sources, targets = (
                ", ".join(self._schedule.itervar(path).name for path in end)
                for end in (relation.sources, relation.targets)
            )
            how = labels.relation_text(self._schedule, relation)
            self._add(depth, f"# {sources} -> {targets}", number, how)
        for itervar in stage.itervars:
            if itervar.min:
                self._add(depth, f"# the axis {itervar.name} starts at {itervar.min}", number)

    def _computed(self, number: int) -> list[str]:
        stage, printer = self._schedule.stages[number], self._names.printer
        if stage.op != "compute" or number not in self._blocks:
            return (stage.compute or "").splitlines()
        stores = [stmt for stmt in self._blocks[number].body if isinstance(stmt, ir.Store)]
        if not (stores and isinstance(stores[0].value, ir.Reduce)):
            return list(map(printer.line, stores))
        targets = (printer.text(ir.Load(each.buffer, each.indices, "")) for each in stores)
        return [f"{', '.join(targets)} = {printer.text(stores[0].value)}"]


def _is_below(reference: Reference, value: Amount, limit: Amount) -> bool:
    return reference.context.ranges.bounds(value - limit)[1] < 0

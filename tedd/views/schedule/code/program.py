"""A TensorIR function as a listing, at any stage of its lowering."""

from typing import NamedTuple

from tedd.analysis.loops.sites import Layout, Site
from tedd.analysis.nest import Nest
from tedd.base.groups import grouped
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.printer import text_of
from tedd.ir.walks import following, nested
from tedd.model.schedule import Kind, Path, stage_id, tensor_id
from tedd.views.listing import CodeLine, Listing, asides
from tedd.views.schedule import labels
from tedd.views.schedule.code.margin import Margin, held_text
from tedd.views.schedule.code.naming import Namer
from tedd.views.schedule.written import Written


class _Spot(NamedTuple):
    """Where a statement stands."""

    depth: int
    loops: int = 0
    """How many are around it."""
    owner: str = ""
    """The id of the block that has it in its own text, so that it is no stage."""


def program_listing(source: Written, margin: Margin) -> Listing:
    lister = _ProgramLister(source.nest, source.layout, margin)
    return Listing(lister.lines, lister.values)


class _ProgramLister:
    def __init__(self, nest: Nest, layout: Layout, margin: Margin) -> None:
        self._nest, self._stages, self._margin = nest, nest.schedule.stages, margin
        self._names = Namer()
        program, self._sites = layout.program, layout.sites
        self._first = self._next = len(self._stages) - len(layout.sites)
        """The stage of the first site, and of the one that comes next."""
        paths = [(s, n) for s, stage in enumerate(self._stages) for n in range(len(stage.outputs))]
        self._tensors = grouped(paths, lambda path: nest.schedule.tensor(path).name)
        self._is_tiled = layout.language is not None
        self._views = tiles.undeclared_views(program) if self._is_tiled else {}
        self._launches = labels.launch_lines(nest.schedule) if self._is_tiled else {}
        self._pending: list[tuple[ir.Stmt | CodeLine, _Spot]] = []
        self.lines: list[CodeLine] = []
        self.values: dict[str, str] = {}
        for parameter in program.parameters:
            self._parameter(parameter)
        for buffer in layout.root.allocations if layout.root else ():
            self._allocation(ir.Allocate(buffer), 0, "")
        self._push(layout.root.body if layout.root else program.body, _Spot(0))
        while self._pending:
            stmt, spot = self._pending.pop()
            self._names.go_to(spot.depth)
            if isinstance(stmt, CodeLine):
                self.lines.append(stmt)
            else:
                self._statement(stmt, spot)

    def _push(self, body: ir.Statements, spot: _Spot) -> None:
        self._pending += [(stmt, spot) for stmt in reversed(body)]

    def _add(self, depth: int, text: str, key: str, *facts: str) -> None:
        self.lines.append(CodeLine(depth, text, key, asides(facts)))

    def _tensor(self, buffer: ir.Buffer, name: str) -> Path | None:
        """The first tensor that stands for a buffer, which the listing calls `name`."""
        schedule, paths = self._nest.schedule, self._tensors.get(buffer.name, [])
        if sum(schedule.tensor(path).same_buffer is None for path in paths) > 1:
            written = (p for p in paths if p[0] >= self._first and buffer in self._written(p[0]))
            paths = list(written) or [path for path in paths if path[0] < self._first]
        if not paths:
            return None
        path = schedule.tensor(paths[0]).same_buffer or paths[0]
        self.values[name] = tensor_id(path)
        return path

    def _written(self, number: int) -> list[ir.Buffer]:
        stmt = self._sites[number - self._first].stmt
        if isinstance(stmt, ir.Block):
            return [region.buffer for region in stmt.writes]
        if isinstance(stmt, ir.TileOp):
            return [region.buffer for region in tiles.writes(stmt)]
        return [stmt.buffer] if isinstance(stmt, ir.Store) else []

    def _named(self, buffer: ir.Buffer, depth: int) -> str:
        """Names go by pointer, so buffers that share one must keep their own."""
        if buffer.data in self._views:
            return buffer.name
        return self._names.define(buffer.data, buffer.name, depth)

    def _after_declaring(self, buffer: ir.Buffer, depth: int, key: str) -> None:
        for view in self._views.get(buffer.data, ()):
            text = f"view {view.name}: {self._names.printer.typed(view)} of {buffer.name}"
            self._add(depth, text, key)

    def _layout(self, buffer: ir.Buffer, block: ir.Block | None = None) -> str:
        layout = tiles.stated_layout(buffer, block) if self._is_tiled else None
        return f"layout {self._names.printer.text(layout)}" if layout else ""

    def _parameter(self, parameter: ir.Buffer | ir.Var) -> None:
        if isinstance(parameter, ir.Var):
            name = self._names.define(parameter, parameter.name, 0)
            self._add(0, f"parameter {name}: {parameter.dtype}", "")
            return
        name = self._named(parameter, 0)
        text = f"{name}: {parameter.dtype}{self._names.printer.subscript(parameter.shape)}"
        path = self._tensor(parameter, name)
        if path is None:
            self._add(0, f"parameter {text}", "")
            return
        word, key = ("input", stage_id(path[0])) if path[0] < self._first else ("output", "")
        size = held_text(self._nest.schedule.tensor(path))
        self._add(0, f"{word} {text}", key or tensor_id(path), *size, self._layout(parameter))
        self._after_declaring(parameter, 0, key or tensor_id(path))

    def _allocation(
        self, stmt: ir.Allocate, depth: int, key: str, block: ir.Block | None = None
    ) -> None:
        buffer = stmt.buffer
        path = self._tensor(buffer, self._named(buffer, depth))
        facts = held_text(self._nest.schedule.tensor(path)) if path else []
        key = key or (tensor_id(path) if path else "")
        facts += self._layout(buffer, block), *_stated(stmt.annotations)
        self._add(depth, self._names.printer.line(stmt), key, *facts)
        self._after_declaring(buffer, depth, key)

    def _site(self) -> Site | None:
        """The one that comes next."""
        return self._sites[self._next - self._first] if self._next < len(self._stages) else None

    def _statement(self, stmt: ir.Stmt, spot: _Spot) -> None:
        self._push(following(stmt), spot)
        site, key = None if spot.owner else self._site(), spot.owner
        if isinstance(stmt, ir.For):
            self._loop(stmt, spot, site)
            return
        if site and site.stmt is stmt and len(site.loops) == spot.loops:
            key, self._next = stage_id(self._next), self._next + 1
        else:
            site = None
        if isinstance(stmt, ir.Block):
            self._block(stmt, spot, key, site)
        elif isinstance(stmt, ir.Allocate):
            self._allocation(stmt, spot.depth, key)
        elif not isinstance(stmt, ir.Scope):
            self._plain(stmt, spot, key)

    def _plain(self, stmt: ir.Stmt, spot: _Spot, key: str) -> None:
        names, body = self._names, nested(stmt)
        if isinstance(stmt, ir.Let):
            names.define(stmt.var, stmt.var.name, spot.depth)
        elif isinstance(stmt, ir.Declare) and stmt.buffer.name not in self.values:
            self._tensor(stmt.buffer, stmt.buffer.name)
        elif isinstance(stmt, ir.Ids):
            for var in stmt.vars:
                names.define(var, var.name, spot.depth)
        text, facts = names.printer.line(stmt), []
        if self._is_tiled and key:
            text, facts = names.printer.tile_line(stmt), self._tile_facts(self._next - 1)
        if isinstance(stmt, ir.Attr) and not tiles.is_kernel(stmt):
            text = f"with {text}"
            if isinstance(stmt.subject, ir.Var | ir.Buffer):
                facts.append(f"of {names.printer.text(stmt.subject)}")
        # What stands among blocks counts to the next one.
        number = self._next - bool(key)
        margin = asides(facts) + self._margin.accesses.of_statement(number, stmt, names.printer)
        self.lines.append(CodeLine(spot.depth, text + ":" * bool(body), key, margin))
        self._push(body, spot._replace(depth=spot.depth + 1))

    def _tile_facts(self, number: int) -> list[str]:
        return labels.tile_facts(self._stages[number], self._launches.get(number, ()))

    def _loop(self, loop: ir.For, spot: _Spot, site: Site | None) -> None:
        name = self._names.loop(
            loop.var, loop.span.start, loop.span.extent, loop.thread, spot.depth
        )
        shown = ir.For(loop.var, loop.span, (), "range", None, loop.step)
        text = self._names.printer.line(shown if name == loop.thread else loop) + ":"
        if site and spot.loops < len(site.loops) and site.loops[spot.loops].stmt is loop:
            path = list(self._nest.outward(self._nest.innermost(self._next)))[~spot.loops]
            self.lines += self._margin.loop(path, spot.depth, name, text, loop.thread or loop.style)
        else:
            self._add(spot.depth, text, spot.owner, *_stated(loop.annotations))
        self._push(loop.body, _Spot(spot.depth + 1, spot.loops + 1, spot.owner))

    def _block(self, block: ir.Block, spot: _Spot, key: str, site: Site | None) -> None:
        names, depth, facts = self._names, spot.depth + 1, []
        if site:
            number = self._first + site.position
            facts = [*self._margin.tiles(number), *self._stages[number].annotated("intrinsic")]
        title = f"block {block.name or '(unnamed)'}:"
        if site and site.op == "kernel":
            self._add(spot.depth, "kernel:", key, *self._tile_facts(self._first + site.position))
        else:
            self._add(spot.depth, title, key, *facts, *_stated(block.annotations))
        if block.predicate:
            self._add(depth, f"where {names.printer.text(names.simplified(block.predicate))}", key)
        for domain in block.iterators:
            if domain.value and (line := names.bind(domain.var, domain.value, depth)):
                self._add(depth, line, key, labels.ROW_WORDS[Kind(domain.kind)] * bool(domain.kind))
        for buffer in block.allocations:
            self._allocation(ir.Allocate(buffer), depth, "", block)
        for match in block.matches:
            source = names.printer.text(match.source)
            name = names.define(match.buffer.data, match.buffer.name, depth)
            self._add(depth, f"match {name} = {source}", key)
            # Matching defines these, and each buffer's have the same names.
            strides = {f"stride{n}": each for n, each in enumerate(match.buffer.strides)}
            for field, symbol in {"offset": match.buffer.offset, **strides}.items():
                if isinstance(symbol, ir.Var):
                    names.spell(symbol, f"{name}.{field}")
        inner = _Spot(depth, spot.loops, "" if site and site.is_container else key)
        self._push(block.body, inner)
        if block.init:
            self._push(block.init, inner._replace(depth=depth + 1))
            self._pending.append((CodeLine(depth, "init:", key), inner))


def _stated(annotations: tuple[ir.Entry, ...]) -> list[str]:
    return list(map(text_of, annotations))

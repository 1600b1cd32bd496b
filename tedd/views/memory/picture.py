"""The memory view: for each kernel or loop nest, its buffers with a tile, and then its requests."""

from collections.abc import Iterator, Sequence

from tedd.analysis.memory.figures import Traffic, by_holding
from tedd.analysis.memory.planes import Plane
from tedd.analysis.memory.references import BLOCKS, Level, Reference
from tedd.analysis.wording import loop_name
from tedd.base.phrases import and_more, some
from tedd.errors import InputError
from tedd.model.finding import Finding, Setting
from tedd.model.schedule import Path, itervar_id, stage_id
from tedd.views.memory import cards, grids
from tedd.views.memory.sketch import (
    LEADING,
    Frame,
    Paint,
    Panel,
    Reel,
    Shape,
    Sketch,
    Stroke,
    Swatch,
    Writing,
    fitted,
    paragraph,
)
from tedd.views.memory.table import kernel_text, tile_text, witness_text

_MARGIN = 20
_GAP = 24
_TEXT = 2 * cards.WIDTH + _GAP
_MOST_NESTS = 12
_MOST_PANELS = 12
_NEAR_ROUNDS = 8
"""A page has so many of a loop's first rounds, and as many again spread over the rest."""
_LEGEND: dict[Paint, str] = {
    "read": "read",
    "write": "written",
    "both": "read and written",
    "padding": "padding",
    "wasted": "moved, but not wanted",
    "error": "waits for its turn",
}


class MemoryPicture:
    def __init__(
        self, traffic: Traffic, findings: Sequence[Finding], focus: str | None, title: str = ""
    ) -> None:
        self._traffic, self.sketch = traffic, Sketch(_TEXT + 2 * _MARGIN, _MARGIN)
        self._nests: list[_NestPicture] = []
        nests: dict[Path | None, list[Reference]] = {}
        for each in traffic.references:
            levels = each.context.levels
            nests.setdefault(levels[0].path if levels else None, []).append(each)
        chosen, shown = _focused(traffic, focus, list(nests.values()))
        if title:
            self._add([Writing(0, LEADING / 2, title, size=15, is_bold=True)], LEADING + 8)
        left = list(findings)
        # A witness must be seen, however many nests come before its own.
        shown.sort(key=lambda nest: not any(f.witness for f in _about(nest, findings)))
        for references in shown[:_MOST_NESTS]:
            own = _about(references, left)
            left = [finding for finding in left if finding not in own]
            self._add_nest(references, own, chosen)
        self._add_findings([each for each in left if each.witness])
        remarks = [*traffic.left_out, *traffic.hardware]
        if len(shown) > _MOST_NESTS:
            more = and_more(len(shown) - _MOST_NESTS, "loop nest")
            remarks.insert(0, f"… {more}; name a stage or a loop as the focus to see its own.")
        self._add(list(_legend(self.sketch)), LEADING + 4 if shown else 0)
        self._add_text(" ".join(remarks) or "No loads or stores.", "quiet")
        self.sketch.height += _MARGIN - 4

    def reels(self) -> list[Reel]:
        return [reel for layer, nest in enumerate(self._nests) for reel in nest.reels(layer)]

    def _add(self, shapes: Sequence[Shape], height: float, key: str = "") -> None:
        self.sketch.panels.append(Panel(_MARGIN, self.sketch.height, shapes, key))
        self.sketch.height += height

    def _add_text(self, text: str, paint: Paint, key: str = "") -> None:
        lines = paragraph(text, _TEXT, paint)
        self._add(lines, len(lines) * LEADING + 4, key)

    def _add_nest(
        self, references: list[Reference], findings: list[Finding], chosen: Path | None
    ) -> None:
        traffic, sketch = self._traffic, self.sketch
        pairs = zip(traffic.by_kernel, traffic.kernels, strict=True)
        whole, kernel = next(pair for pair in pairs if references[0] in pair[0])
        is_whole = len(whole) == len(references)
        title = kernel_text(kernel if is_whole else traffic.kernel_of(references), is_whole)
        self._add([Writing(0, LEADING / 2, fitted(title, _TEXT * 0.85), "text", 13, True)], LEADING)
        nest = _NestPicture(traffic, references, findings, chosen, sketch.height + 4)
        self._nests.append(nest)
        sketch.panels += nest.panels
        sketch.layers.append(nest.layer(nest.loop, nest.values))
        sketch.height = nest.bottom
        self._add_cards(references)
        self._add_findings(findings)
        self._add([Stroke(0, 6, _TEXT, 6)], 16)

    def _add_cards(self, references: list[Reference]) -> None:
        traffic = self._traffic
        drawn: dict[tuple[int, str, str], cards.Card] = {}
        for each in references:
            if not each.context.is_init and each.holding.scope != "local":
                card = cards.card_of(each, traffic.request(each), traffic.access(each))
                drawn |= {(each.context.stage, each.kind, each.text): card} if card else {}
        # The tall ones have the conflicts, and those with the most columns the wasted sectors.
        worst = sorted(drawn, key=lambda key: -len(drawn[key].shapes))[:_MOST_PANELS]
        kept = [key for key in drawn if key in worst]
        for row in (kept[n : n + 2] for n in range(0, len(kept), 2)):
            for n, key in enumerate(row):
                left = _MARGIN + n * (cards.WIDTH + _GAP)
                panel = Panel(left, self.sketch.height, drawn[key].shapes, stage_id(key[0]))
                self.sketch.panels.append(panel)
            self.sketch.height += max(drawn[key].height for key in row) + LEADING
        if len(drawn) > len(kept):
            self._add_text(
                f"… {and_more(len(drawn) - len(kept), 'access')} in the text form", "quiet"
            )

    def _add_findings(self, findings: list[Finding]) -> None:
        for finding in findings:
            where = f" {witness_text(finding.witness)}" if finding.witness else ""
            text = f"{finding.severity} [{finding.code}] {finding.message}{where}"
            self._add_text(text, finding.severity, finding.ids[0] if finding.ids else "")


class _NestPicture:
    """The buffers of one loop nest, and what any round of its loops touches of them."""

    def __init__(
        self,
        traffic: Traffic,
        references: list[Reference],
        findings: list[Finding],
        chosen: Path | None,
        top: float,
    ) -> None:
        self._traffic, self._references, self._top = traffic, references, top
        self._witnesses = [finding.witness for finding in findings if finding.witness]
        self._loops = {
            level.path: level
            for each in references
            for level in each.context.levels
            if level.path and level.extent != 1
        }
        self.loop = chosen if chosen in traffic.under else self._usual_loop()
        self.values = self._first_values()
        self.panels: list[Panel] = []
        self._grids: list[tuple[grids.Grid, float, float]] = []
        self.bottom = top + LEADING + 8
        self._place_grids()

    def _usual_loop(self) -> Path | None:
        """That of the blocks, or else the outermost."""
        blocks = [path for path, level in self._loops.items() if level.thread in BLOCKS]
        return blocks[-1] if blocks else next(iter(self._loops), None)

    def _first_values(self) -> dict[str, int]:
        """The witness's round, or else the second, which tells more than a tile in the corner."""
        if self._witnesses:
            return _by_name(self._witnesses[0].at)
        level = self._loops.get(self.loop) if self.loop else None
        return {level.var.name: 1} if level else {}

    def _place_grids(self) -> None:
        named = {witness.buffer for witness in self._witnesses}
        buffers = sorted(
            by_holding(self._references).items(),
            key=lambda item: item[0].buffer.name not in named and item[0].scope == "local",
        )
        made = [
            grids.Grid(Plane(holding, users, as_declared=holding.buffer.name in named))
            for holding, users in buffers[:_MOST_PANELS]
        ]
        for row in (made[n : n + 4] for n in range(0, len(made), 4)):
            for n, grid in enumerate(row):
                left, writer = _MARGIN + n * (grids.WIDTH + _GAP), grid.plane.holding.writer
                key = "" if writer is None else stage_id(writer)
                self.panels.append(Panel(left, self.bottom, list(grid.frame()), key))
                self._grids.append((grid, left, self.bottom))
            self.bottom += max(grid.bottom for grid in row) + 2 * LEADING + 4
        if len(buffers) > len(made):
            more = f"… {and_more(len(buffers) - len(made), 'buffer')} in the text form"
            self.panels.append(Panel(_MARGIN, self.bottom, paragraph(more, _TEXT, "quiet")))
            self.bottom += LEADING + 8

    def layer(self, loop: Path | None, values: dict[str, int]) -> list[Panel]:
        """The tiles of one round, in which the loops that `values` does not name are at 0."""
        traffic = self._traffic
        around = [each for each in traffic.around(loop) if each.extent != 1] if loop else []
        held = {level.var: values.get(level.var.name, 0) for level in around}
        inside = traffic.under[loop] if loop else self._references
        users, among = by_holding(inside), set(inside)
        settings = ", ".join(f"{var.name} = {value:,}" for var, value in held.items())
        caption = f"What {self._subject(loop, around)} touches{f', at {settings}' * bool(held)}"
        title = Writing(0, LEADING / 2, fitted(caption, _TEXT), "quiet")
        panels = [Panel(_MARGIN, self._top, [title])]
        for grid, left, top in self._grids:
            holding = grid.plane.holding
            tile = grid.tile(among, held)
            shapes, size = list(tile or ()), "not touched" if tile is not None else "unknown"
            if holding in users and (figure := traffic.tile(holding, users[holding], held)).bytes:
                is_more = figure.bytes * 8 > grid.plane.bits
                size = tile_text(figure, " · used ×", " in all" * is_more)
            shapes.append(Writing(0, grid.bottom + 12, size, "quiet", 11))
            for witness in self._witnesses:
                place = grid.plane.place(witness.element)
                if place and witness.buffer == holding.buffer.name:
                    shapes += grid.witness(*place)
            panels.append(Panel(left, top, shapes))
        return panels

    def _subject(self, loop: Path | None, around: list[Level]) -> str:
        if loop is None:
            return "it"
        tags = {level.thread for level in self._loops.values() if level.thread in BLOCKS}
        if tags and tags == {level.thread for level in around}:
            return "one block"
        return f"one round of {loop_name(self._traffic.schedule, loop)}"

    def reels(self, layer: int) -> Iterator[Reel]:
        for path, level in self._loops.items():
            name, title = level.var.name, loop_name(self._traffic.schedule, path)
            shown = self.values.get(name, 0) if path == self.loop else None
            others = self.values if self._witnesses else {}
            frames = [
                Frame(n, self.layer(path, {**others, name: n}))
                for n in sorted({*_rounds(level.extent), shown or 0})
            ]
            title += f" ({level.thread})" if level.thread else ""
            yield Reel(itervar_id(path), title, level.extent, layer, frames, shown)


def _rounds(extent: int | None) -> list[int]:
    near = list(range(min(extent or _NEAR_ROUNDS, _NEAR_ROUNDS)))
    rest = (extent or 0) - _NEAR_ROUNDS
    spread = (_NEAR_ROUNDS - 1 + -(-rest * n // _NEAR_ROUNDS) for n in range(1, _NEAR_ROUNDS + 1))
    return [*near, *spread] if rest > 0 else near


def _by_name(settings: Sequence[Setting]) -> dict[str, int]:
    return {setting.name: setting.value for setting in settings}


def _about(references: list[Reference], findings: Sequence[Finding]) -> list[Finding]:
    stages = {stage_id(each.context.stage) for each in references}
    return [finding for finding in findings if finding.ids and finding.ids[0] in stages]


def _focused(
    traffic: Traffic, focus: str | None, nests: list[list[Reference]]
) -> tuple[Path | None, list[list[Reference]]]:
    """The loop that `focus` names, if it does, and the nests that hold that loop or stage."""
    if focus is None:
        return None, nests
    schedule = traffic.schedule
    for path, inside in traffic.under.items():
        loop = schedule.itervar(path)
        if focus in (itervar_id(path), loop_name(schedule, path), loop.name, loop.thread):
            return path, [nest for nest in nests if inside[0] in nest]

    def names(reference: Reference) -> tuple[str, ...]:
        stage = reference.context.stage
        return stage_id(stage), schedule.stages[stage].name, reference.holding.buffer.name

    if found := [nest for nest in nests if any(focus in names(each) for each in nest)]:
        return None, found
    loops = [loop_name(schedule, path) for path in traffic.under]
    raise InputError(
        f"there is no loop, stage or buffer {focus!r} that touches memory; the loops are "
        f"{some(loops) or 'none'}"
    )


def _legend(sketch: Sketch) -> Iterator[Shape]:
    panels = [*sketch.panels, *(panel for layer in sketch.layers for panel in layer)]
    patches = (shape for panel in panels for shape in panel.shapes if isinstance(shape, Swatch))
    # A witness has colours of its own, and an outline by which it is told apart.
    used, left = {patch.fill for patch in patches if patch.outline != "error"}, 0.0
    for paint, meaning in (pair for pair in _LEGEND.items() if pair[0] in used):
        yield Swatch(left, 3, 10, 10, paint, "line" if paint == "wasted" else None, 0.5)
        yield Writing(left + 15, LEADING / 2, meaning, "quiet", 11)
        left += 36 + 6.2 * len(meaning)

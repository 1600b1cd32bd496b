"""The buffers of one loop nest as grids, with what any round of its loops touches of them."""

from collections.abc import Iterator, Sequence

from tedd.analysis.memory.figures import Traffic, by_holding
from tedd.analysis.memory.planes import Plane
from tedd.analysis.memory.references import BLOCKS, Level, Reference
from tedd.analysis.wording import loop_name
from tedd.base.phrases import and_more
from tedd.model.finding import Finding, Setting
from tedd.model.schedule import Path, itervar_id, stage_id
from tedd.views.memory import cards, grids
from tedd.views.memory.sketch import (
    LEADING,
    Frame,
    Panel,
    Reel,
    Writing,
    fitted,
    paragraph,
)
from tedd.views.memory.table import tile_text

MARGIN = 20
GAP = 24
TEXT_WIDTH = 2 * cards.WIDTH + GAP
MOST_PANELS = 12


class NestPicture:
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
        self.tiles_in_a_round = len(self._loops) * len(self._grids)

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
            for holding, users in buffers[:MOST_PANELS]
        ]
        for row in (made[n : n + 4] for n in range(0, len(made), 4)):
            for n, grid in enumerate(row):
                left, writer = MARGIN + n * (grids.WIDTH + GAP), grid.plane.holding.writer
                key = "" if writer is None else stage_id(writer)
                self.panels.append(Panel(left, self.bottom, list(grid.frame()), key))
                self._grids.append((grid, left, self.bottom))
            self.bottom += max(grid.bottom for grid in row) + 2 * LEADING + 8
        if len(buffers) > len(made):
            more = f"… {and_more(len(buffers) - len(made), 'buffer')} in the text form"
            self.panels.append(Panel(MARGIN, self.bottom, paragraph(more, TEXT_WIDTH, "quiet")))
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
        title = Writing(0, LEADING / 2, fitted(caption, TEXT_WIDTH), "quiet")
        panels = [Panel(MARGIN, self._top, [title])]
        for grid, left, top in self._grids:
            holding = grid.plane.holding
            tile = grid.tile(among, held)
            shapes, size = list(tile or ()), "not touched" if tile is not None else "unknown"
            if holding in users and (figure := traffic.tile(holding, users[holding], held)).bytes:
                is_more = figure.bytes * 8 > grid.plane.bits
                size = tile_text(figure, " · used ×", " in all" * is_more)
            shapes.append(Writing(0, grid.bottom + 16, size, "quiet", 11))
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

    def reels(self, layer: int, near: int) -> Iterator[Reel]:
        for path, level in self._loops.items():
            name, title = level.var.name, loop_name(self._traffic.schedule, path)
            shown = self.values.get(name, 0) if path == self.loop else None
            others = self.values if self._witnesses else {}
            frames = [
                Frame(n, self.layer(path, {**others, name: n}))
                for n in sorted({*_rounds(level.extent, near), shown or 0})
            ]
            title += f" ({level.thread})" if level.thread else ""
            yield Reel(itervar_id(path), title, level.extent, layer, frames, shown)


def _rounds(extent: int | None, count: int) -> list[int]:
    near = list(range(min(extent or count, count)))
    rest = (extent or 0) - count
    spread = (count - 1 + -(-rest * n // count) for n in range(1, count + 1))
    return [*near, *spread] if rest > 0 else near


def _by_name(settings: Sequence[Setting]) -> dict[str, int]:
    return {setting.name: setting.value for setting in settings}

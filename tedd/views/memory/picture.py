"""The memory view: for each kernel or loop nest, its buffers with a tile, and then its requests."""

from collections.abc import Iterator, Sequence

from tedd.analysis.memory.figures import Traffic, traffic_of
from tedd.analysis.memory.references import Reference
from tedd.analysis.wording import loop_name
from tedd.base.phrases import and_more, some
from tedd.errors import InputError
from tedd.model.finding import Finding
from tedd.model.schedule import Path, ScheduleData, itervar_id, stage_id
from tedd.views.diagram import Options
from tedd.views.memory import cards
from tedd.views.memory.layouts import card_shapes, layout_cards, layouts_remark
from tedd.views.memory.nests import GAP, MARGIN, MOST_PANELS, TEXT_WIDTH, NestPicture
from tedd.views.memory.sketch import (
    LEADING,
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
from tedd.views.memory.table import drawn_findings, finding_text, kernel_text

_MOST_NESTS = 12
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
        self, schedule: ScheduleData, findings: Sequence[Finding], options: Options
    ) -> None:
        traffic, findings = traffic_of(schedule, options.device), drawn_findings(findings)
        self._traffic, self.sketch = traffic, Sketch(TEXT_WIDTH + 2 * MARGIN, MARGIN)
        self._nests: list[NestPicture] = []
        nests: dict[Path | None, list[Reference]] = {}
        for each in traffic.references:
            levels = each.context.levels
            nests.setdefault(levels[0].path if levels else None, []).append(each)
        if schedule.language:
            self._add_findings(findings)
            self._add_layouts(schedule, options.focus)
            findings = []
        focus = None if schedule.language else options.focus
        chosen, shown = _focused(traffic, focus, list(nests.values()))
        left = list(findings)
        # A witness must be seen, however many nests come before its own.
        shown.sort(key=lambda nest: not any(f.witness for f in _about(nest, findings)))
        for references in shown[:_MOST_NESTS]:
            own = _about(references, left)
            left = [finding for finding in left if finding not in own]
            self._add_nest(references, own, chosen)
        self._add_findings([each for each in left if each.witness or options.focus is None])
        remarks = [*traffic.left_out, *traffic.hardware]
        if len(shown) > _MOST_NESTS:
            more = and_more(len(shown) - _MOST_NESTS, "loop nest")
            remarks.insert(0, f"… {more}; name a stage or a loop as the focus to see its own.")
        self._add(list(_legend(self.sketch)), LEADING + 4 if shown else 0)
        self._add_text(" ".join(remarks) or "No loads or stores.", "quiet")
        self.sketch.height += MARGIN - 4

    def reels(self, near: int) -> list[Reel]:
        """Each has `near` of its loop's first rounds, and as many again spread over the rest."""
        return [reel for layer, nest in enumerate(self._nests) for reel in nest.reels(layer, near)]

    @property
    def tiles_in_a_round(self) -> int:
        """How many there are to draw for one round of every loop."""
        return sum(nest.tiles_in_a_round for nest in self._nests)

    def _add(self, shapes: Sequence[Shape], height: float, key: str = "") -> None:
        self.sketch.panels.append(Panel(MARGIN, self.sketch.height, shapes, key))
        self.sketch.height += height

    def _add_text(self, text: str, paint: Paint, key: str = "") -> None:
        lines = paragraph(text, TEXT_WIDTH, paint)
        self._add(lines, len(lines) * LEADING + 4, key)

    def _add_layouts(self, schedule: ScheduleData, focus: str | None) -> None:
        writers = {t.name: n for n, stage in enumerate(schedule.stages) for t in stage.outputs}
        for card in layout_cards(schedule, focus):
            stage = next((stage_id(writers[name]) for name in card.names if name in writers), "")
            self._add(*card_shapes(card, TEXT_WIDTH), stage)
        self._add_text(layouts_remark(schedule), "quiet")

    def _add_nest(
        self, references: list[Reference], findings: list[Finding], chosen: Path | None
    ) -> None:
        traffic, sketch = self._traffic, self.sketch
        pairs = zip(traffic.by_kernel, traffic.kernels, strict=True)
        whole, kernel = next(pair for pair in pairs if references[0] in pair[0])
        is_whole = len(whole) == len(references)
        title = kernel_text(kernel if is_whole else traffic.kernel_of(references), is_whole)
        self._add(
            [Writing(0, LEADING / 2, fitted(title, TEXT_WIDTH * 0.85), "text", 13, True)], LEADING
        )
        nest = NestPicture(traffic, references, findings, chosen, sketch.height + 4)
        self._nests.append(nest)
        sketch.panels += nest.panels
        sketch.layers.append(nest.layer(nest.loop, nest.values))
        sketch.height = nest.bottom
        self._add_cards(references)
        self._add_findings(findings)
        self._add([Stroke(0, 6, TEXT_WIDTH, 6)], 16)

    def _add_cards(self, references: list[Reference]) -> None:
        traffic = self._traffic
        drawn: dict[tuple[int, str, str], cards.Card] = {}
        for each in references:
            if not each.context.is_init and each.holding.scope != "local":
                card = cards.card_of(each, traffic.request(each), traffic.access(each))
                drawn |= {(each.context.stage, each.kind, each.text): card} if card else {}
        # The tall ones have the conflicts, and those with the most columns the wasted sectors.
        worst = sorted(drawn, key=lambda key: -len(drawn[key].shapes))[:MOST_PANELS]
        kept = [key for key in drawn if key in worst]
        for row in (kept[n : n + 2] for n in range(0, len(kept), 2)):
            for n, key in enumerate(row):
                left = MARGIN + n * (cards.WIDTH + GAP)
                panel = Panel(left, self.sketch.height, drawn[key].shapes, stage_id(key[0]))
                self.sketch.panels.append(panel)
            self.sketch.height += max(drawn[key].height for key in row) + LEADING
        if len(drawn) > len(kept):
            self._add_text(
                f"… {and_more(len(drawn) - len(kept), 'access')} in the text form", "quiet"
            )

    def _add_findings(self, findings: list[Finding]) -> None:
        for finding in findings:
            self._add_text(
                finding_text(finding), finding.severity, finding.ids[0] if finding.ids else ""
            )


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

"""The figures as lines of text."""

import textwrap
from collections.abc import Iterator, Sequence

from tedd.analysis.memory.notes import CODES
from tedd.analysis.wording import bytes_text
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.model.finding import Finding, Witness
from tedd.model.memory import AccessFigures, KernelFigures, LoopFigures, MemoryFigures, Tile
from tedd.views.columns import aligned
from tedd.views.diagram import Line

_WIDEST = 56
"""Characters of an access. The rest of a long one is in its `text`, and in the code view."""


def table_of(figures: MemoryFigures, findings: Sequence[Finding] = ()) -> list[Line]:
    """Of the findings, it ends with those that the memory view draws."""
    told = [line for each in drawn_findings(findings) for line in _finding_lines(each)]
    return [*_figure_lines(figures), *told]


def drawn_findings(findings: Sequence[Finding]) -> list[Finding]:
    return [
        each for each in findings if each.witness or each.severity == "error" or each.code in CODES
    ]


def finding_text(finding: Finding) -> str:
    where = f" {_witness_text(finding.witness)}" if finding.witness else ""
    return f"{finding.severity} [{finding.code}] {finding.message}{where}"


def _finding_lines(finding: Finding) -> list[Line]:
    lines = textwrap.wrap(finding_text(finding), 96, subsequent_indent="  ", break_on_hyphens=False)
    return [Line(0, text) for text in ("", *lines)]


def _figure_lines(figures: MemoryFigures) -> list[Line]:
    lines = [Line(0, "", remark=text) for text in (*figures.hardware, *figures.left_out)]
    if not figures.accesses:
        return [*lines, *[Line(0, "No loads or stores.")] * (not figures.left_out)]
    by_kernel = grouped(figures.accesses, lambda each: each.kernel)
    by_id = {(each.function, each.id): each for each in figures.loops}
    for number, kernel in enumerate(figures.kernels):
        accesses = by_kernel.get(number, [])
        loops = [loop for key in kernel.loops if (loop := by_id.get((kernel.function, key)))]
        lines += Line(0, ""), Line(0, kernel_text(kernel))
        lines += [*_access_lines(accesses), *_loop_lines(loops)]
    return lines


def kernel_text(kernel: KernelFigures, is_whole: bool = True) -> str:
    """Unless `is_whole`, it stands for only one loop nest of its function."""
    title = f"kernel {kernel.name}" if kernel.gpu else (is_whole and kernel.function) or kernel.name
    where = f" in {kernel.function}" if kernel.gpu and kernel.function else ""
    known = kernel.operations
    parts = ["unknown arithmetic" if known is None else counted(known, "operation")]
    size = "unknown" if kernel.global_bytes is None else f"{bytes_text(kernel.global_bytes)} of"
    parts.append(f"{size} global traffic")
    if kernel.intensity:
        parts.append(f"{_number(kernel.intensity)} operations a byte")
    return f"{title}{where}: {' · '.join(parts)}"


def request_text(access: AccessFigures) -> str:
    """Such as "32 sectors, 4 would do"; empty where there are neither sectors nor banks."""
    least = "at least " if access.sampled else ""
    if access.sectors is not None:
        spare = f", {access.least_sectors} would do" * (access.least_sectors != access.sectors)
        return f"{least}{counted(access.sectors, 'sector')}{spare}"
    if access.conflict_ways == 1:
        return "no conflict found" if access.sampled else "no conflict"
    return f"{least}{access.conflict_ways}-way conflict" if access.conflict_ways else ""


def _stride_text(access: AccessFigures) -> str:
    if access.stride is not None:
        return f"{access.stride:,}"
    return "?" if access.unknown else "irregular" if access.is_irregular else "-"


def _access_lines(accesses: list[AccessFigures]) -> Iterator[Line]:
    rows = [["stage", "", "access", "scope", "stride", "vector", "worst warp"]]
    for each in accesses:
        kind = "init" if each.is_init and each.kind == "write" else each.kind
        lanes = f"×{each.lanes}" if each.lanes > 1 else ""
        stride, request = _stride_text(each), request_text(each)
        if each.unknown and each.stride is not None:
            request = "?"
        text = each.text if len(each.text) <= _WIDEST else f"{each.text[: _WIDEST - 2]}…]"
        rows.append([each.stage, kind, text, each.scope, stride, lanes, request])
    heading, *texts = aligned(rows) or [""]
    yield Line(1, heading)
    for each, text in zip(accesses, texts, strict=True):
        yield Line(1, text, remark=f"unknown: {each.unknown}" if each.unknown else "")


def _loop_lines(loops: list[LoopFigures]) -> Iterator[Line]:
    shown = [loop for loop in loops if loop.extent != 1 and loop.tiles]
    rows = [["one round of", "rounds", "touches (×reuse)"]]
    for loop in shown:
        name = f"{loop.stage}.{loop.loop}" + (f" ({loop.thread})" if loop.thread else "")
        extent = "?" if loop.extent is None else f"{loop.extent:,}"
        rows.append([name, extent, " · ".join(f"{t.buffer} {tile_text(t)}" for t in loop.tiles)])
    yield from (Line(bool(text), text) for text in ["", *aligned(rows)] if shown)


def tile_text(tile: Tile, before: str = " ×", after_size: str = "") -> str:
    """Such as "4 KiB ×32", where `before` leads to the reuse."""
    if tile.bytes is None:
        return "?"
    reuse = "?" if tile.reuse is None else _number(tile.reuse)
    return bytes_text(tile.bytes) + after_size + ("" if reuse == "1" else before + reuse)


def _witness_text(witness: Witness) -> str:
    """The finding's message already has the values of the loops."""
    element = f"[{', '.join(map(str, witness.element))}]" if witness.element else ""
    return f"Witness: {witness.buffer}{element}."


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"

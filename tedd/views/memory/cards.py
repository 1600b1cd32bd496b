"""One request drawn on its sectors or its banks; on a CPU, some rounds on their cache lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tedd.analysis.memory.lines import LINE_BYTES
from tedd.analysis.memory.references import Reference
from tedd.analysis.memory.requests import (
    BANKS,
    SECTOR_BITS,
    WORD_BITS,
    Request,
    served_together,
)
from tedd.base.phrases import counted
from tedd.ir.dtypes import bits_of
from tedd.model.device import WARP
from tedd.model.memory import AccessFigures
from tedd.views.memory.sketch import LEADING, Paint, Shape, Stroke, Swatch, Writing, fitted
from tedd.views.memory.table import request_text

WIDTH = 424
_LEFT = 48
_PITCH = (WIDTH - _LEFT) / WARP
_THREADS = 2 * LEADING + 6
_SQUARE = _PITCH - 3
_BELOW = _THREADS + _SQUARE + 24
_COLUMN = 40
_TALLEST = 112


class Card(NamedTuple):
    shapes: list[Shape]
    height: float


def card_of(reference: Reference, request: Request, figures: AccessFigures) -> Card | None:
    """None where there is no request to draw."""
    starts, paint = request.starts, reference.kind
    if request.conflict_ways and starts:
        figure, is_costly = request_text(figures), request.conflict_ways > 1
        row, body = "threads", list(_on_banks(request, paint))
    elif request.sectors and request.least_sectors and starts:
        figure, is_costly = request_text(figures), request.sectors >= 2 * request.least_sectors
        row, body = "threads", list(_on_units(starts, request.bits, SECTOR_BITS, "sectors", paint))
    elif request.stride and request.along and not reference.context.launch:
        bits = bits_of(reference.holding.buffer.dtype)
        rounds = min(request.along.extent or WARP, WARP)
        step = abs(request.stride) * bits
        starts = tuple(n * step for n in range(rounds))
        lines = len({n * step // (LINE_BYTES * 8) for n in range(rounds)})
        figure = (
            f"stride {request.stride:,}: {counted(rounds, 'round')} of {request.along.var.name} "
            f"on {counted(lines, 'cache line')}"
        )
        is_costly = step >= LINE_BYTES * 8
        row, body = "rounds", list(_on_units(starts, bits, LINE_BYTES * 8, "lines", paint))
    else:
        return None
    vector = f" · vectors of {request.lanes}" * (request.lanes > 1)
    title = fitted(f"{figures.stage} {reference.kind}s {reference.text}", WIDTH * 0.88)
    head: list[Shape] = [
        Writing(0, LEADING / 2, title, is_bold=True),
        Writing(
            0, LEADING * 1.5, fitted(figure + vector, WIDTH), "error" if is_costly else "quiet"
        ),
        Writing(0, _THREADS + _SQUARE / 2, row, "quiet", 10),
    ]
    for n, start in enumerate(starts):
        fill = None if start is None else paint
        head.append(Swatch(_LEFT + n * _PITCH, _THREADS, _SQUARE, _SQUARE, fill, fill or "line"))
    bottom = max(each.y + each.height for each in body if isinstance(each, Swatch))
    return Card(body + head, bottom)


def _wire(thread: int, x: float, paint: Paint = "line") -> Stroke:
    return Stroke(_LEFT + thread * _PITCH + _SQUARE / 2, _THREADS + _SQUARE, x, _BELOW, paint)


def _on_units(
    starts: Sequence[int | None], bits: int, unit: int, name: str, paint: Paint
) -> Iterator[Shape]:
    """A column for each sector or line that is fetched, filled where its bytes are wanted."""
    wanted: dict[int, set[tuple[int, int]]] = {}
    for start in sorted(each for each in starts if each is not None):
        for n in range(start // unit, (start + bits - 1) // unit + 1):
            ends = max(start - n * unit, 0), min(start + bits - n * unit, unit)
            wanted.setdefault(n, set()).add(ends)
    pitch = min(_PITCH, (WIDTH - _LEFT) / len(wanted))
    width, lefts = pitch * _SQUARE / _PITCH, {n: _LEFT + k * pitch for k, n in enumerate(wanted)}
    yield Writing(0, _BELOW + _COLUMN / 2, name, "quiet", 10)
    for thread, first in enumerate(starts):
        if first is not None:
            yield _wire(thread, lefts[first // unit] + width / 2)
    for n, pieces in wanted.items():
        is_full = sum(high - low for low, high in pieces) >= unit
        unwanted: Paint | None = None if is_full else "wasted"
        yield Swatch(lefts[n], _BELOW, width, _COLUMN, unwanted, "line", 0.5)
        for low, high in sorted(pieces):
            top, height = _BELOW + _COLUMN * low / unit, _COLUMN * (high - low) / unit
            yield Swatch(lefts[n], top, width, height - 0.5 * (height > 2), paint)


def _on_banks(request: Request, paint: Paint) -> Iterator[Shape]:
    """Each bank's queue of words, for the worst group of threads that are served together."""
    together = served_together(request.bits)
    groups = [range(n, n + together) for n in range(0, WARP, together)]
    threads = max(groups, key=lambda group: max(map(len, _queues(request, group))))
    queues = _queues(request, threads)
    step = min(_PITCH, _TALLEST / max(map(len, queues)))
    yield Writing(0, _BELOW + _SQUARE / 2, "banks", "quiet", 10)
    for thread in threads:
        if (start := request.starts[thread]) is not None:
            bank = start // WORD_BITS % BANKS
            clash: Paint = "error" if len(queues[bank]) > 1 else "line"
            yield _wire(thread, _LEFT + bank * _PITCH + _SQUARE / 2, clash)
    for bank, words in enumerate(queues):
        left = _LEFT + bank * _PITCH
        if not words:
            yield Swatch(left, _BELOW, _SQUARE, _SQUARE, "empty", "line", 0.5)
        for turn in range(len(words)):
            fill = "error" if turn else paint
            yield Swatch(left, _BELOW + turn * step, _SQUARE, step * _SQUARE / _PITCH, fill)


def _queues(request: Request, threads: range) -> list[set[int]]:
    queues: list[set[int]] = [set() for _ in range(BANKS)]
    for start in (request.starts[n] for n in threads):
        if start is not None:
            for word in range(start // WORD_BITS, (start + request.bits - 1) // WORD_BITS + 1):
                queues[word % BANKS].add(word)
    return queues

"""The instructions by which a warp loads, stores and multiplies fragments."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tedd.analysis.results.tiles.copies import check_alignment
from tedd.analysis.results.tiles.memories import Pointer, move
from tedd.analysis.results.tiles.operands import Operands, Outcome, UnknownFormError
from tedd.analysis.results.tiles.values import DATA, MURKY, Graded, computed, worse
from tedd.ir import grammar as ir
from tedd.model.device import WARP

_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)$")
_BITS = {"fp16": 16, "bf16": 16, "tf32": 32, "fp32": 32, "int32": 32}
_BITS |= dict.fromkeys(("int8", "uint8", "e4m3", "e5m2"), 8)
_ROW_BYTES = 16
_TILE = "the tile of"


def _halves(given: Operands, rows: Pointer, count: int, is_turned: bool, writes: bool) -> Pointer:
    """Where each lane's 16-bit elements are, two for each matrix. Eight lanes point to its rows."""
    lanes = given.lanes()
    if rows.offset is None:
        return rows
    is_used = lanes < 8 * count
    check_alignment(given.crew.picked(is_used), rows.picked(is_used), _ROW_BYTES, writes=writes)
    matrix, half = np.divmod(np.arange(2 * count)[:, None], 2)
    across = lanes % 4 * 2 + half
    row, column = (across, lanes // 4) if is_turned else (lanes // 4, across)
    starts = np.broadcast_to(rows.offset, lanes.shape)
    offsets = starts[np.arange(len(lanes)) - lanes + 8 * matrix + row] + 2 * column
    return rows._replace(bits=16, offset=offsets)


def _in_halves(given: Operands, words: Sequence[Pointer]) -> Pointer:
    """The same for registers, given as one pointer for each word."""
    if any(each.offset is None or each.memory is not words[0].memory for each in words):
        raise UnknownFormError
    shape = given.crew.threads.shape
    offsets = [np.broadcast_to(each.offset + half, shape) for each in words for half in (0, 2)]
    return words[0]._replace(bits=16, offset=np.stack(offsets))


def _ptx_matrices(given: Operands) -> None:
    count, stores = len(given.args) - 1, given.name == "ptx.stmatrix"
    if not {"m8n8", "b16", f"x{count}"} <= set(given.words):
        raise UnknownFormError
    rows = given.pointer(0 if stores else count)
    shared = _halves(given, rows, count, "trans" in given.words, stores)
    registers = _in_halves(given, [given.place(n + stores) for n in range(count)])
    move(given.crew, *((shared, registers) if stores else (registers, shared)), 2)


def _tilelang_load(given: Operands) -> None:
    given.expect(4)
    count, first = given.uniform(1), given.pointer(3)
    shared = _halves(given, given.pointer(2), count, bool(given.uniform(0)), False)
    move(given.crew, _in_halves(given, [first.moved(4 * n) for n in range(count)]), shared, 2)


def _tilelang_store(given: Operands) -> None:
    count = given.uniform(1)
    given.expect(3 + count)
    shared = _halves(given, given.pointer(2), count, bool(given.uniform(0)), True)
    words = _stacked(given, [given.value(3 + n) for n in range(count)])
    shared.memory.write(given.crew, shared, 2, Graded(*(part.repeat(2, 0) for part in words)))


def _stacked(given: Operands, values: Sequence[Graded]) -> Graded:
    shape = given.crew.threads.shape
    parts = zip(*values, strict=True)
    return Graded(*(np.stack([np.broadcast_to(each, shape) for each in part]) for part in parts))


def _product(given: Operands, a: Graded, b: Graded, c: Graded) -> Graded:
    """mma of 16 by 8. Each operand has its registers on the first axis; A's rows take turns.

    Four lanes hold two rows of A and a column of B. Those of a result's row and column go into it.
    """
    lanes = given.lanes()
    quads, count = (-1, WARP // 4, 4), len(c.number)
    rows = [_of_quads(Graded(a.number[n::2], a.grade[n::2]), quads) for n in (0, 1)]
    columns = _of_quads(b, quads)
    warp = np.arange(len(lanes)) // WARP
    register = np.arange(count)[:, None]
    row = (
        np.stack(part)[register * 2 // count, warp, lanes // 4] for part in zip(*rows, strict=True)
    )
    column = (part[warp, lanes % 4 * 2 + register % (count // 2)] for part in columns)
    return computed("Add", (c, computed("Mul", (Graded(*row), Graded(*column)))))


def _of_quads(value: Graded, quads: tuple[int, ...]) -> Graded:
    number, grade = value.number.sum(axis=0), value.grade.max(axis=0)
    return Graded(number.reshape(quads).sum(axis=2), grade.reshape(quads).max(axis=2))


def _shape_of(given: Operands) -> tuple[int, int, int]:
    found = next(filter(None, map(_SHAPE.match, given.words)), None)
    if found is None:
        raise UnknownFormError
    return int(found[1]), int(found[2]), int(found[3])


def _ptx_product(given: Operands) -> None:
    types = [word for word in given.words if word in ("f16", "f32", "s32")]
    results = 2 if types[:1] == ["f16"] else 4
    right, left = divmod(len(given.args) - 2 * results, 3)
    if _shape_of(given)[:2] != (16, 8) or left or right < 1 or "f64" in given.words:
        raise UnknownFormError
    values = [given.value(n) for n in range(results, len(given.args))]
    a, b, c = values[: 2 * right], values[2 * right : 3 * right], values[3 * right :]
    number, grade = _product(given, *(_stacked(given, each) for each in (a, b, c)))
    for n in range(results):
        given.assign(n, Graded(number[n], grade[n]))


def _registers(given: Operands, n: int, dtype: str, count: int) -> tuple[Pointer, Graded]:
    """`count` elements from a pointer and the offset after it, as words of 32 bits."""
    if dtype not in _BITS:
        raise UnknownFormError
    bits = _BITS[dtype]
    words = np.arange(count * bits // 32)[:, None] * 4
    at = given.pointer(n)._replace(bits=bits).moved(given.exact(n + 1) * bits // 8 + words)
    number, grade = at.memory.read(given.crew, at, 4)
    return at, Graded(number.sum(axis=0), np.maximum(grade.max(axis=0), DATA))


def _tilelang_product(given: Operands) -> None:
    m, n, k = _shape_of(given)
    if (m, n) != (16, 8) or len(given.words) < 6:
        raise UnknownFormError
    sizes = zip((0, 2, 4), given.words[3:6], (m * k, k * n, m * n), strict=True)
    (_, a), (_, b), (at, c) = (_registers(given, i, t, size // WARP) for i, t, size in sizes)
    at.memory.write(given.crew, at, 4, _product(given, a, b, c))


def _describe(given: Operands) -> None:
    """Only where its tile starts is kept of a descriptor, under the descriptor's name."""
    cell, names = given.args[0], given.crew.names
    if not isinstance(cell, ir.Load):
        raise UnknownFormError
    key = _TILE, cell.buffer.name
    if given.name == "tl.initialize_wgmma_descriptor":
        names[key] = given.pointer(1)
    elif key in names:
        names[key] = names[key].moved(given.exact(1))


def _warpgroup_product(given: Operands) -> None:
    """What it does to its accumulator; and of each operand, the start, which it is sure to read."""
    given.expect(10, 11)
    first, columns, crew = len(given.args) - 5, _shape_of(given)[1], given.crew
    at, held = _registers(given, first, given.words[-1], columns // 2)
    grade = worse(held.grade * (given.exact(first + 2) != 0), MURKY)
    for n in (first - 4, first - 2):
        if tile := crew.names.get((_TILE, getattr(given.args[n], "name", ""))):
            start = tile.moved(given.exact(n + 1) * _ROW_BYTES)
            # Which results a bad value spoils is not modelled, so only a race shows.
            start.memory.read(crew, start, _ROW_BYTES)
    at.memory.write(crew, at, 4, Graded(held.number, grade))
    crew.block.journal.doubt("the operands of wgmma (only the start of each is followed)")


KNOWN: dict[str, Callable[[Operands], Outcome]] = {
    **dict.fromkeys(("ptx.ldmatrix", "ptx.stmatrix"), _ptx_matrices),
    "tl.ptx_ldmatrix": _tilelang_load,
    "tl.ptx_stmatrix": _tilelang_store,
    **dict.fromkeys(("ptx.mma", "ptx.mma_f16acc", "ptx.mma_int"), _ptx_product),
    **dict.fromkeys(("tl.initialize_wgmma_descriptor", "tl.increase_descriptor_offset"), _describe),
    "ptx_mma": _tilelang_product,
    **dict.fromkeys(("tl.ptx_wgmma_ss", "tl.ptx_wgmma_rs"), _warpgroup_product),
}

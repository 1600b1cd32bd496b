"""The instructions that move bytes: loads, stores, and asynchronous copies."""

import math
import re
from collections.abc import Callable

import numpy as np

from tedd.analysis.results.tiles.events import Hazard, Party
from tedd.analysis.results.tiles.memories import Crew, Pointer, event_of, move
from tedd.analysis.results.tiles.operands import Operands, Outcome, UnknownFormError
from tedd.analysis.results.tiles.signals import phases_at
from tedd.analysis.results.tiles.values import DATA, Graded, computed, digest, stirred
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.layouts import fields_of
from tedd.ir.lengths import constant
from tedd.ir.values import Array
from tedd.ir.walks import variables

_TYPE = re.compile(r"[busf](\d+)$")
_VECTOR = re.compile(r"v(\d)$")
_ORDERING = {"volatile", "relaxed", "acquire", "release", "mmio"}
_CAST = re.compile(r"tvm_builtin_cast_\w+?x(\d)_\w+x\d$")
_WIDEST_ALIGNMENT = 16
_ZERO = Graded(digest("0.0"), DATA)


def check_alignment(crew: Crew, at: Pointer, size: int, *, writes: bool) -> None:
    if at.offset is None or at.memory.is_private or not crew.is_certain:
        return
    offsets = at.offset + np.zeros(len(crew.threads), np.int64)
    if (is_off := offsets % min(size, _WIDEST_ALIGNMENT) != 0).any():
        party = Party(event_of(crew, at, writes), int(crew.threads[is_off][0]))
        crew.block.journal.add(Hazard("misaligned", party, int(offsets[is_off][0]), size=size))


def _shape(given: Operands) -> tuple[int, int]:
    """How many registers it moves, and the bytes of each."""
    bits = [int(found[1]) for word in given.words if (found := _TYPE.match(word))]
    count = next((int(found[1]) for word in given.words if (found := _VECTOR.match(word))), 1)
    if not bits or not _ORDERING.isdisjoint(given.words):
        raise UnknownFormError
    given.expect(count + 1)
    return count, bits[-1] // 8


def _load(given: Operands) -> None:
    count, size = _shape(given)
    source = given.pointer(count)
    check_alignment(given.crew, source, count * size, writes=False)
    for n in range(count):
        _to_register(given, n, source.moved(n * size), size)


def _to_register(given: Operands, n: int, source: Pointer, size: int) -> None:
    register = given.place(n)
    if register.bits == size * 8:
        move(given.crew, register, source, size)
    else:
        given.assign(n, _value_at(given.crew, source, size))


def _value_at(crew: Crew, at: Pointer, size: int) -> Graded:
    number, grade = at.memory.read(crew, at, size)
    return Graded(number[0], np.maximum(grade.max(axis=0), DATA))


def _store(given: Operands) -> None:
    count, size = _shape(given)
    crew, target = given.crew, given.pointer(0)
    check_alignment(crew, target, count * size, writes=True)
    for n in range(1, count + 1):
        at = target.moved((n - 1) * size)
        if isinstance(given.args[n], ir.Load) and (register := given.place(n)).bits == size * 8:
            move(crew, at, register, size)
        else:
            at.memory.refine(size)
            at.memory.write(crew, at, size, computed("stored", (given.value(n),)))


def _cached_load(given: Operands) -> Graded:
    given.expect(1)
    source = given.pointer(0)
    return _value_at(given.crew, source, source.bits // 8)


def _helper(given: Operands) -> None:
    """One of the functions of C that tirx writes for its operations."""
    if not (found := _CAST.match(given.name)):
        raise UnknownFormError
    target, source = given.pointer(0), given.pointer(1)
    wide, narrow = source.bits // 8, target.bits // 8
    values = [_value_at(given.crew, source.moved(n * wide), wide) for n in range(int(found[1]))]
    for n, value in enumerate(values):
        target.memory.write(given.crew, target.moved(n * narrow), narrow, value)


def _ptx_copy(given: Operands) -> None:
    given.expect(4 if given.name.endswith("src_size") else 3)
    size = given.uniform(2)
    taken = given.exact(3) if len(given.args) == 4 else np.full(len(given.crew.threads), size)
    if not np.isin(taken, (0, size)).all():
        raise UnknownFormError
    _start(given, size, taken != 0)


def _tilelang_copy(given: Operands) -> None:
    given.expect(3, 4)
    is_read = (
        given.exact(3) != 0 if len(given.args) == 4 else np.ones(len(given.crew.threads), bool)
    )
    _start(given, given.uniform(2) * given.pointer(0).bits // 8, is_read)


def _start(given: Operands, size: int, is_read: Array) -> None:
    """cp.async. A thread that reads nothing writes zeros."""
    target, source = given.pointer(0), given.pointer(1)
    for which in (each for each in (is_read, ~is_read) if each.any()):
        crew, at = given.crew.picked(which), target.picked(which)
        check_alignment(crew, at, size, writes=True)
        if which is is_read:
            check_alignment(crew, source.picked(which), size, writes=False)
            cells = move(crew, at, source.picked(which), size)
        else:
            cells = at.memory.write(crew, at, size, _ZERO)
        if cells is not None:
            _keep_in_flight(crew, at, cells)


def _keep_in_flight(crew: Crew, at: Pointer, cells: Array) -> None:
    journal, memory, unit = crew.block.journal, at.memory, at.memory.unit

    def land(which: Array) -> None:
        journal.events.append(event_of(crew, at, True))
        memory.land(cells[:, which], unit, journal.now)

    memory.shadows.in_flight(cells, journal.now)
    crew.block.order.start_copy(crew.threads, land)


def _stated_bytes(given: Operands, n: int) -> int:
    """Of the part of memory that a pointer of TileLang is for."""
    match given.args[n : n + 1]:
        case [ir.Call("tvm_access_ptr", [ir.Call(_, _, dtype), _, _, ir.Int(count), *_])]:
            return count * bits_of(dtype) // 8
    raise UnknownFormError


def _tensor_map(given: Operands) -> None:
    """Only the bytes of its box matter, and stand for it."""
    settings = fields_of(given.call.attributes)
    dtype, rank = settings.get("descriptor_dtype"), constant(settings.get("rank", 0))
    if not (isinstance(dtype, ir.Text) and rank and isinstance(given.args[0], ir.Var)):
        raise UnknownFormError
    given.expect(4 * rank + 1)
    box, steps = ([given.uniform(k * rank + 1 + n) for n in range(rank)] for k in (2, 3))
    if set(steps) != {1} or constant(settings.get("interleave", 0)) or bits_of(dtype.value) % 8:
        raise UnknownFormError
    given.crew.names[given.args[0]] = Graded(math.prod(box) * bits_of(dtype.value) // 8)


def _box_bytes(given: Operands, n: int, others: int) -> int:
    """By the tensor map in an argument. There are `others` beside it and the coordinates."""
    ranks = [int(word[0]) for word in given.words if word in ("1d", "2d", "3d", "4d", "5d")]
    given.expect(*(1 + others + rank for rank in ranks))
    found = [given.crew.names.get(var) for var in variables(given.args[n])]
    if len(found) != 1 or not isinstance(found[0], Graded) or found[0].worst:
        raise UnknownFormError
    if any(part in word for word in given.words for part in ("im2col", "gather", "cta_group::2")):
        raise UnknownFormError
    return int(found[0].number)


def _ptx_bulk_load(given: Operands) -> None:
    size, last = _box_bytes(given, 1, 2), len(given.args) - 1
    origin = [Graded(digest(variables(given.args[1])[0].name), DATA)]
    origin += map(given.value, range(2, last))
    _bulk_load(given, given.pointer(0), size, given.pointer(last), computed("box", origin))


def _tilelang_bulk_load(given: Operands) -> None:
    if given.args and type(given.args[0]) is ir.Var:
        origin = computed("box", [given.value(n) for n in (0, *range(3, len(given.args)))])
        _bulk_load(given, given.pointer(2), _stated_bytes(given, 2), given.place(1), origin)
    else:
        size = given.uniform(3)
        origin = _value_at(given.crew, given.pointer(1), size)
        _bulk_load(given, given.pointer(0), size, given.place(2), origin)


def _bulk_load(given: Operands, at: Pointer, size: int, signal: Pointer, origin: Graded) -> None:
    """It is done once its mbarrier's phase ends. The device keeps a box inside its tensor."""
    crew, barrier = given.crew, phases_at(given, signal)[0][0]
    if len(crew.threads) != 1:
        raise UnknownFormError
    at.memory.refine(at.bits // 8)
    unit = at.memory.unit
    numbers = stirred(np.arange(size // unit)[:, None], origin.number)
    cells = at.memory.write(crew, at, size, Graded(numbers, origin.grade))
    if cells is not None:
        at.memory.shadows.in_flight(cells, crew.block.journal.now)
        barrier.copies.append(lambda: at.memory.land(cells, unit, None))
    barrier.signal(given.order.clock_of(crew.threads), expected=-size)


def _ptx_bulk_store(given: Operands) -> None:
    _bulk_store(given, _box_bytes(given, 0, 1), given.pointer(len(given.args) - 1))


def _tilelang_bulk_store(given: Operands) -> None:
    _bulk_store(given, _stated_bytes(given, 1), given.pointer(1))


def _bulk_store(given: Operands, size: int, source: Pointer) -> None:
    journal = given.crew.block.journal
    # Of a box that hangs over its tensor's edge, a part is dropped.
    value = source.memory.read(given.crew, source, size)
    journal.use(int(value.grade[0].max()), "an output")
    journal.doubt("the stores by TMA (where and when they write is not modelled)")


KNOWN: dict[str, Callable[[Operands], Outcome]] = {
    **dict.fromkeys(("ptx.ld", "ptx.ld_vec", "ptx.ld_vec256"), _load),
    **dict.fromkeys(("ptx.st", "ptx.st_vec", "ptx.st_vec256"), _store),
    "cuda.ldg": _cached_load,
    "cuda.func_call": _helper,
    **{f"ptx.cp_async_{c}{form}": _ptx_copy for c in ("ca", "cg") for form in ("", "_src_size")},
    "tl.ptx_cp_async": _tilelang_copy,
    "tensormap_encode_tiled": _tensor_map,
    **{f"ptx.cp_async_bulk_tensor_g2s_{to}": _ptx_bulk_load for to in ("cluster", "cta")},
    "ptx.cp_async_bulk_tensor_s2g": _ptx_bulk_store,
    "tl.tma_load": _tilelang_bulk_load,
    "tl.tma_store": _tilelang_bulk_store,
}

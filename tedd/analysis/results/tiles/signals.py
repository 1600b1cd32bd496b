"""The instructions that order threads: barriers, mbarriers, and the waits for copies."""

from collections.abc import Callable

import numpy as np

from tedd.analysis.results.tiles.memories import Pointer, stop_of
from tedd.analysis.results.tiles.operands import Operands, Outcome, UnknownFormError
from tedd.analysis.results.tiles.ordering import Phases, Wait
from tedd.analysis.results.tiles.values import DATA, Graded
from tedd.analysis.tile_figures import GROUP_THREADS
from tedd.ir import grammar as ir
from tedd.ir.values import Array

_MBARRIER_BYTES = 8


def _barrier(given: Operands, count: int | None = None) -> Wait:
    """Its arguments, as far as it has any, are its number and how many threads meet at it."""
    given.expect(0, 1, 2)
    order, threads = given.order, given.crew.threads
    names = given.exact(0) if given.args else np.zeros(len(threads), int)
    count = given.uniform(1) if len(given.args) == 2 else count
    for name in np.unique(names):
        own, stays = threads[names == name], "arrive" not in given.name
        # Only the forms spelled "barrier" are for a warp whose lanes have parted.
        if "barrier" not in given.name and len(apart := order.parted(own, given.crew.statement)):
            given.crew.block.journal.add(stop_of("apart", given.crew, int(apart[0])))
        order.arrive(own, int(name), count, stays=stays)
    return order.are_through


def _storage_sync(given: Operands) -> Wait | None:
    if given.words[:1] == ["warp"]:
        _warp_barrier(given)
        return None
    if not given.words or not given.words[0].startswith("shared"):
        raise UnknownFormError
    return _barrier(given)


def _warp_barrier(given: Operands) -> None:
    given.order.join_warps(given.crew.threads)


def _commit(given: Operands) -> None:
    given.expect(0)
    given.order.commit(given.crew.threads)


def _await_groups(given: Operands) -> None:
    given.expect(0, 1)
    given.order.await_copies(given.crew.threads, given.uniform(0) if given.args else -1)


def _address(given: Operands) -> Pointer:
    """TileLang names an mbarrier as an element, and tirx by a pointer."""
    return given.place(0) if given.args and type(given.args[0]) is ir.Load else given.pointer(0)


def _each_address(given: Operands, at: Pointer) -> list[tuple[int, Array]]:
    if at.offset is None or at.memory.is_private:
        raise UnknownFormError
    offsets = np.broadcast_to(at.offset, given.crew.threads.shape)
    return [(int(offset), offsets == offset) for offset in np.unique(offsets)]


def phases_at(given: Operands, at: Pointer) -> list[tuple[Phases, Array]]:
    """The mbarriers that `at` points to, each with a mask of the threads for which it does."""
    known, found = given.order.phases, _each_address(given, at)
    if any((at.memory, offset) not in known for offset, _ in found):
        raise UnknownFormError
    at.memory.read(given.crew, at, _MBARRIER_BYTES)  # It must come after the mbarrier is set up.
    return [(known[at.memory, offset], which) for offset, which in found]


def _initialize(given: Operands) -> None:
    given.expect(2)
    at, counts, nothing = _address(given), given.exact(1), np.zeros(given.order.size, np.int32)
    at.memory.write(given.crew, at, _MBARRIER_BYTES, Graded(counts, DATA))
    for offset, which in _each_address(given, at):
        given.order.phases[at.memory, offset] = Phases(int(counts[which][0]), nothing, nothing)


def _signal(
    *, arrives: bool, counts: bool = False, expects: bool = False
) -> Callable[[Operands], None]:
    """Its second argument, if any, `counts` the arrivals of a thread or `expects` bytes."""

    def signal(given: Operands) -> None:
        given.expect(1 + (counts or expects))
        for barrier, which in phases_at(given, _address(given)):
            threads = given.crew.threads[which]
            stated = int(given.exact(1)[which].sum()) if counts or expects else 0
            arrivals = stated if counts else len(threads) * arrives
            # More threads than a phase lacks: it ends with the first of them.
            first = threads[: max(barrier.count - barrier.arrived, 1)] if arrives else threads
            clock = given.order.clock_of(threads if counts else first)
            barrier.signal(clock, arrivals, stated * expects)

    return signal


def _arrive_after_copies(given: Operands) -> None:
    """Once the threads' copies are done. They are taken to be done at once."""
    given.order.await_copies(given.crew.threads, -1)
    _signal(arrives=True)(given)


def _await_phase(given: Operands) -> Wait:
    given.expect(2)
    order, journal, own = given.order, given.crew.block.journal, given.crew.threads
    barriers, parities = phases_at(given, _address(given)), given.exact(1) % 2

    def have_ended(threads: Array) -> Array:
        """What is not modelled may have ended it too."""
        is_ready = np.full(len(own), journal.is_unsure)
        for barrier, which in barriers:
            is_over = which & (parities != barrier.phase % 2) & np.isin(own, threads)
            if is_over.any():
                order.learn(own[is_over], barrier.released)
                while barrier.finished:
                    barrier.finished.pop()()
            is_ready |= is_over
        return np.asarray(is_ready[np.searchsorted(own, threads)])

    return have_ended


_BARRIERS = (
    *("cuda.cta_sync", "tl.named_barrier_arrive"),
    *(f"ptx.{a}_{b}" for a in ("bar", "barrier") for b in ("sync", "sync_count", "arrive")),
)
KNOWN: dict[str, Callable[[Operands], Outcome]] = {
    **dict.fromkeys(_BARRIERS, _barrier),
    "cuda.warpgroup_sync": lambda given: _barrier(given, GROUP_THREADS["warpgroup"]),
    "tvm_storage_sync": _storage_sync,
    **dict.fromkeys(("cuda.warp_sync", "ptx.bar_warp_sync", "tl.sync_warp"), _warp_barrier),
    **dict.fromkeys(("ptx.cp_async_commit_group", "ptx_commit_group"), _commit),
    **dict.fromkeys(("ptx.cp_async_wait_group", "ptx.cp_async_wait_all"), _await_groups),
    "ptx_wait_group": _await_groups,
    **dict.fromkeys(("ptx.mbarrier_init", "ptx_init_barrier_thread_count"), _initialize),
    **dict.fromkeys(("ptx.mbarrier_arrive_nocount", "ptx_arrive_barrier"), _signal(arrives=True)),
    "ptx.mbarrier_arrive": _signal(arrives=True, counts=True),
    **dict.fromkeys(
        ("ptx.mbarrier_arrive_expect_tx", "ptx_arrive_barrier_expect_tx"),
        _signal(arrives=True, expects=True),
    ),
    "tl.ptx_cp_async_barrier_noinc": _arrive_after_copies,
    "tl.mbarrier_expect_tx": _signal(arrives=False, expects=True),
    **dict.fromkeys(("cuda.mbarrier_wait", "tl.mbarrier_wait_parity"), _await_phase),
}

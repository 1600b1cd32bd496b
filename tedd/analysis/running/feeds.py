"""A value for each parameter: those that the user gave, checked, and random ones for the rest."""

import contextlib
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tedd.analysis.running.draws import Demand, drawn
from tedd.analysis.running.slots import Slot, evaluated_size, leaves, symbols_of
from tedd.analysis.wording import listed
from tedd.base.phrases import counted, some
from tedd.errors import InputError, InputTypeError, Keyword, TeddError
from tedd.ir import grammar as ir

_SOME_SIZE = 5
"""For a size that has no name, where there is a fallback."""

GivenSizes = Mapping[str, int | Sequence[int]]
"""A number for each symbolic size; or, by an input's name, its whole shape."""


def by_name(slots: Sequence[Slot], inputs: Sequence[Any], params: Any) -> dict[str, Any]:
    """`inputs` go to the parameters that `params` leaves, in order. One dict names them itself."""
    named = dict(params) if isinstance(params, Mapping) else {}
    if isinstance(params, Sequence):  # As Relax's importers give them: the last parameters.
        if len(params) > len(slots):
            raise InputError(Keyword("params"), f" has too many values; {_takes(slots)}")
        named = {s.name: v for s, v in zip(slots[len(slots) - len(params) :], params, strict=True)}
    elif params is not None and not isinstance(params, Mapping):
        raise InputTypeError(Keyword("params"), " is a dict of arrays by name, or a list of them")
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        named, inputs = {**named, **inputs[0]}, ()
    if unknown := [str(name) for name in named if name not in {slot.name for slot in slots}]:
        raise InputError(f"there is no input named {some(unknown)}; {_takes(slots)}")
    free = [slot for slot in slots if slot.name not in named]
    if len(inputs) > len(free):
        raise InputError(
            f"{counted(len(inputs), 'input')} given, which is too many; {_takes(free)}"
        )
    return named | {slot.name: value for slot, value in zip(free, inputs, strict=False)}


def by_shape(slots: Sequence[Slot], inputs: Sequence[Any], params: Any) -> dict[str, Any]:
    """As `by_name`, but each input goes to the first free parameter that it fits.

    A TE schedule does not know the order of its arguments, and a kernel's outputs may come first.
    """
    named = by_name(slots, inputs, params)
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        return named
    placed = by_name(slots, (), params)
    for value in inputs:
        for slot in (each for each in slots if each.name not in placed):
            with contextlib.suppress(TeddError):
                _Feeder({}, dict, None).checked(slot, value)
                placed[slot.name] = value
                break
    return placed if len(placed) == len(named) else named


def _takes(slots: Sequence[Slot]) -> str:
    return f"it takes {some(list(map(str, slots))) or 'none'}"


@dataclass(frozen=True)
class Feed:
    values: Sequence[Any]
    """For each parameter: an array, a number, a tuple, or an object as the user gave it."""
    random: Sequence[str]
    """The parameters whose values were made up."""
    sizes: Mapping[str, int]


def feed_of(
    slots: Sequence[Slot],
    given: Mapping[str, Any],
    sizes: GivenSizes,
    demands: Callable[[], Mapping[str, Demand]],
    fallback: Iterator[int] | None = None,
) -> Feed:
    """`fallback` gives the sizes that nothing else does. With none, they are asked for."""
    feeder = _Feeder(sizes, demands, fallback)
    ready = {s.name: feeder.checked(s, given[s.name]) for s in slots if s.name in given}
    missing = [slot for slot in slots if slot.name not in given]
    feeder.settle(missing)
    values = [ready[slot.name] if slot.name in given else feeder.made(slot) for slot in slots]
    used = {name: feeder.sizes[name] for name in symbols_of(slots) if name in feeder.sizes}
    return Feed(values, [slot.name for slot in missing], used)


def input_notes(feed: Feed) -> list[str]:
    sizes = ", ".join(f"{name} = {size}" for name, size in feed.sizes.items())
    notes = [f"Random values for {some(feed.random, 3)}."] if feed.random else []
    return notes + [f"Sizes: {sizes}."] * bool(sizes)


def check_sizes(sizes: GivenSizes | None, slots: Sequence[Slot] | None = None) -> GivenSizes:
    if not isinstance(sizes, Mapping | None):
        raise InputTypeError(Keyword("sizes"), ' is a dict, such as {"batch": 1}')
    symbols, inputs = symbols_of(slots or ()), [slot.name for slot in leaves(slots or ())]
    for name, size in (sizes or {}).items():
        is_shape = name not in symbols and isinstance(size, Sequence)
        if slots is not None and name not in (*symbols, *inputs):
            has = f"it has {some(symbols)}" if symbols else "no size of it has a name"
            raise InputError(Keyword("sizes"), f" names {name}, which it does not have; {has}")
        parts = size if is_shape and isinstance(size, Sequence) else [size]
        if not all(isinstance(each, numbers.Integral) and int(each) >= 0 for each in parts):
            raise InputError(Keyword("sizes"), f" has {size!r} for {name}; give whole numbers")
    return sizes or {}


def plain_array(value: Any) -> Any:
    """A tensor of TVM's, of PyTorch's or of NumPy's, or a list, as an array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)


class _Feeder:
    def __init__(
        self,
        sizes: GivenSizes,
        demands: Callable[[], Mapping[str, Demand]],
        fallback: Iterator[int] | None,
    ) -> None:
        self.sizes = {n: int(s) for n, s in sizes.items() if not isinstance(s, Sequence)}
        self.shapes = {n: tuple(s) if isinstance(s, Sequence) else (s,) for n, s in sizes.items()}
        self._demands, self.fallback = demands, fallback

    @cached_property
    def demands(self) -> Mapping[str, Demand]:
        return self._demands()

    def checked(self, slot: Slot, value: Any) -> Any:
        if slot.kind == "object":
            return value
        if slot.kind == "tuple":
            if not isinstance(value, Sequence) or len(value) != len(slot.fields):
                raise InputError(
                    f"{slot.name} is a tuple; pass {counted(len(slot.fields), 'item')}"
                )
            return tuple(map(self.checked, slot.fields, value))
        array = plain_array(value)
        dtype = _dtype(slot) if slot.dtype else array.dtype
        if array.dtype.kind in "OUS" or (array.dtype.kind == "f" and dtype.kind in "iub"):
            what = f"an array of {array.dtype}" if array.dtype.kind == "f" else type(value).__name__
            raise InputTypeError(f"{what} was given for {slot}; pass an array of that type")
        if dtype.kind in "iu" and (array.astype(dtype) != array).any():
            raise InputError(
                f"a value was given that {slot} cannot hold; pass an array of that type"
            )
        if slot.kind == "tensor":
            self.fit(slot, array.shape)
            return np.asarray(array, dtype, order="C")
        if array.ndim != (slot.kind == "shape"):
            raise InputTypeError(f"{slot.name} is a {slot.kind}, and not an array; pass one")
        self.fit(slot, tuple(array.reshape(-1).tolist()))
        return tuple(array.tolist()) if slot.kind == "shape" else array.astype(dtype).item()

    def fit(self, slot: Slot, shape: Sequence[int]) -> None:
        """Learn the sizes that a real shape shows, and refuse one that cannot be."""
        if slot.shape is None:
            return
        pairs = list(zip(slot.shape, shape, strict=False))
        for size, real in pairs:
            if isinstance(size, ir.Var):
                self.sizes.setdefault(size.name, real)
        fits = all(evaluated_size(size, self.sizes) in (None, real) for size, real in pairs)
        if not fits or len(shape) != len(slot.shape):
            known = [f"{n} = {self.sizes[n]}" for n in symbols_of([slot]) if n in self.sizes]
            raise InputError(
                f"the shape {list(shape)} was given for {slot}{' with ' * bool(known)}"
                f"{', '.join(known)}; pass the inputs in the order of the parameters, or in a dict"
            )

    def settle(self, slots: Sequence[Slot]) -> None:
        """Find every size that the random values need."""
        unnamed = []
        for slot in leaves(slots):
            if slot.kind == "object" or (slot.kind == "tensor" and not slot.dtype):
                raise InputError(f"no value can be made up for {slot}; pass it as an input")
            if slot.kind == "scalar":
                continue
            if slot.name in self.shapes:
                self.fit(slot, self.shapes[slot.name])
            elif slot.shape is None or (None in slot.shape and not self.fallback):
                unnamed.append(slot)
        symbols = [name for name in symbols_of(slots) if name not in self.sizes]
        if self.fallback:
            self.sizes.update(zip(symbols, self.fallback, strict=False))
            symbols = []
        if symbols or unnamed:
            wanted = listed([*symbols, *(f"the shape of {slot}" for slot in unnamed)])
            shapes = {
                slot.name: tuple(evaluated_size(size, {}) or 1 for size in slot.shape or [None])
                for slot in unnamed
            }
            raise InputError(
                f"random inputs need {wanted}; pass inputs, or give each by name, as in ",
                Keyword("sizes", {**dict.fromkeys(symbols, 1), **shapes}),
            )

    def made(self, slot: Slot) -> Any:
        if slot.kind == "tuple":
            return tuple(map(self.made, slot.fields))
        sizes = [evaluated_size(size, self.sizes) for size in slot.shape or ()]
        shape = tuple(_SOME_SIZE if size is None else size for size in sizes)
        if slot.kind == "scalar":
            demand = Demand(is_positive=True)
            return shape[0] if shape else drawn(slot.name, (), slot.dtype, demand).item()
        shape = self.shapes.get(slot.name, shape)
        if slot.kind == "shape":
            return shape
        _dtype(slot)
        return drawn(slot.name, shape, slot.dtype, self.demands.get(slot.name, Demand()))


def _dtype(slot: Slot) -> np.dtype[Any]:
    try:
        return np.dtype(slot.dtype)
    except TypeError as error:
        raise InputError(
            f"NumPy has no type for {slot}; `pip install ml_dtypes`, or cast inside the program"
        ) from error

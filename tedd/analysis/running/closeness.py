"""Whether two results are the same, but for the rounding that a change of order brings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tedd.ir.dtypes import bits_of
from tedd.ir.values import Array

Results = Mapping[str, Array]
"""What a run gave, by the name of each output."""

_FLOATS = {"float64": (1e-9, 2**-52), "float32": (1e-4, 2**-23), "float16": (1e-2, 2**-10)}
"""Each with its relative tolerance, and the step between two of its numbers near 1."""
_BFLOAT, _TINY_FLOAT = (5e-2, 2**-7), (0.25, 2**-3)
_NOISES = 16
_LOOSEST = 0.25
_FEW = 0.1
_SMALL = 0.02
"""The part of the elements that count as small."""
_MOST_SPAN = 100
"""A typical element counts as at most so many times a small one."""


class Deviation(NamedTuple):
    """How a result differs."""

    text: str
    error: float | None = None
    """The largest absolute difference; None where there is no number to give."""
    may_be_jumps: bool = False
    """It looks as when rounding tips an argmax or a cast: in integers, or in a few elements."""


def _precision(dtype: str) -> tuple[float, float] | None:
    if "float" not in dtype:
        return None
    scalar = dtype.partition("x")[0]
    return _FLOATS.get(scalar) or (_BFLOAT if bits_of(scalar) == 16 else _TINY_FLOAT)


def nudged(value: Array, steps: int, seed: Sequence[int]) -> Array:
    """With most elements `steps` up or down in their last bit, so that it rounds otherwise."""
    if not (precision := _precision(str(value.dtype))):
        return value
    signs = np.random.default_rng(seed).integers(-1, 2, value.shape, np.int8)
    wide = value.astype(np.float64 if value.dtype == np.float64 else np.float32)
    return np.asarray(wide + wide * signs * (steps * precision[1])).astype(value.dtype)


def _wide(value: Array) -> Array:
    return np.asarray(value, np.float64)


def _sizes(value: Array) -> tuple[float, float]:
    """Those of a small element and of a typical one."""
    sizes = np.abs(value[np.isfinite(value) & (value != 0)])
    small, typical = np.quantile(sizes, (_SMALL, 0.5)) if sizes.size else (0.0, 0.0)
    return float(small), float(typical)


def noise_between(one: Results, other: Results) -> dict[str, float]:
    """The few largest differences are left out: they come from a test that went the other way."""
    found = {}
    for name, value in one.items():
        if _precision(str(value.dtype)) and name in other and other[name].shape == value.shape:
            with np.errstate(all="ignore"):
                apart = np.abs(_wide(value) - _wide(other[name]))
            apart = apart[np.isfinite(apart)]
            found[name] = float(np.quantile(apart, 0.99)) if apart.size else 0.0
    return found


def jumps_between(one: Results, others: Sequence[Results]) -> dict[str, Array]:
    """The farthest that each element moves."""
    found = {}
    for name, value in one.items():
        alike = [each[name] for each in others if name in each and each[name].shape == value.shape]
        with np.errstate(all="ignore"):
            apart = [np.abs(_wide(value) - _wide(each)) for each in (value, *alike)]
        found[name] = np.nan_to_num(apart, posinf=0).max(axis=0)
    return found


def telling_part(values: Iterable[Array]) -> float:
    """The part of the elements in which a fault can show: the finite ones, unless all are 0."""
    wide = [_wide(each) for each in values]
    if not any(each.any() for each in wide):
        return 0.0
    return float(sum(np.isfinite(each).sum() for each in wide) / sum(each.size for each in wide))


@dataclass(frozen=True)
class Tolerance:
    """An element may differ by `atol + rtol * abs(expected)`. What is None suits the program."""

    rtol: float | None = None
    atol: float | None = None
    dtypes: frozenset[str] = frozenset()
    """Those that the program computes in."""
    sum_dtypes: frozenset[str] = frozenset()
    """Those of them in which it may add up a sum."""
    largest_input: int = 1
    """In elements. It tells how long a sum may be."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """How far each output moves when the inputs are `nudged`."""
    jumps: Mapping[str, Array] | None = None
    """How far each element moves when they are nudged harder; None until that has been tried."""

    def _bounds(self, name: str, expected: Array) -> tuple[float, float]:
        if not _precision(own := str(expected.dtype)):
            return self.rtol or 0.0, self.atol or 0.0
        rtol, _ = max(filter(None, map(_precision, {own, *self.dtypes})))
        _, step = max(filter(None, map(_precision, self.sum_dtypes)), default=(0.0, 0.0))
        terms = self.largest_input / max(expected.size, 1)
        rtol = min(max(rtol, 2 * step * math.sqrt(terms)), _LOOSEST)
        rtol = rtol if self.rtol is None else self.rtol
        if self.atol is not None:
            return rtol, self.atol
        noise = _NOISES * self.noise.get(name, 0.0)
        small, typical = _sizes(_wide(expected))
        atol = rtol * typical + noise * (self.rtol is None)
        # A mask may make most elements huge. But small ones may be what is left where terms cancel,
        # so they set the scale only if the noise is known.
        return rtol, min(atol, rtol * _MOST_SPAN * small + noise) if noise else atol

    def beyond(self, name: str, expected: Array, found: Array) -> Array:
        """Which elements differ. Two NaNs do not."""
        rtol, atol = self._bounds(name, expected)
        if not rtol and not atol and expected.dtype.kind in "iub":
            wrong = expected != found
        else:
            wrong = ~np.isclose(_wide(found), _wide(expected), rtol, atol, equal_nan=True)
        if self.jumps and name in self.jumps:
            with np.errstate(all="ignore"):
                apart, jump = np.abs(_wide(found) - _wide(expected)), self.jumps[name]
            wrong &= ~((jump > 0) & (apart <= jump + atol))
        return np.asarray(wrong)

    def deviation(self, expected: Results, found: Results) -> Deviation | None:
        if expected.keys() != found.keys():
            return Deviation(f"it has {len(found)} outputs, where the start has {len(expected)}")
        for name, value in expected.items():
            if value.shape != found[name].shape:
                shapes = f"{list(found[name].shape)}, where the start's has {list(value.shape)}"
                return Deviation(f"{name} has the shape {shapes}")
            if (wrong := self.beyond(name, value, found[name])).any():
                return self._told(name, value, found[name], wrong)
        return None

    def _told(self, name: str, expected: Array, found: Array, wrong: Array) -> Deviation:
        with np.errstate(all="ignore"):
            apart = np.nan_to_num(np.abs(_wide(found) - _wide(expected)), nan=np.inf, posinf=np.inf)
        at = np.unravel_index(np.argmax(np.where(wrong, apart, -1)), wrong.shape)
        rtol, atol = self._bounds(name, expected)
        old, new, error = float(expected[at]), float(found[at]), float(apart[at])
        place = f"at {list(map(int, at))}, " if at else ""
        size = f", by up to {error:.3g}" * math.isfinite(error)
        allowed = f"; {atol + rtol * abs(old):.2g} is allowed" * bool(size and (atol or rtol))
        return Deviation(
            f"{name} differs in {int(wrong.sum()):,} of {wrong.size:,} elements{size} "
            f"({place}{old:.7g} became {new:.7g}{allowed})",
            error,
            math.isfinite(error) and (expected.dtype.kind in "iub" or wrong.mean() <= _FEW),
        )

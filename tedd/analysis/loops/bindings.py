"""How a block's loops relate to its iterators, as far as the bindings alone can tell.

A sum whose scales are the products of the inner extents is a split. Quotients and remainders
that together make up one value are a fuse. A sum that overlaps, skips or is shifted is a window.
"""

import re
from dataclasses import dataclass

from tedd.analysis.loops.guards import guards_of
from tedd.analysis.loops.links import Link, fuse, link, split
from tedd.analysis.loops.sites import Axis, Site
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr
from tedd.ir.printer import text_of
from tedd.ir.ranges import ceiling, same
from tedd.ir.sums import Amount, Term, amount, as_length, constant_part, linear, multiplied
from tedd.ir.walks import variables

# compute_at calls its loops ax0, ax1, ...; an inner piece of a split always gains _1, _2, ...
_MADE_BY_COMPUTE_AT = re.compile(r"ax\d+")
_OUTERMOST_PIECE = re.compile(r"ax\d+(_0|_ax\d+|_fused)*")


@dataclass(frozen=True, eq=False)
class _Summand:
    """One term of a sum, or several that a guard ties together."""

    terms: list[Term]
    """Before `scale` is applied."""
    scale: Amount
    extent: Amount


@dataclass(frozen=True, eq=False)
class _Digit:
    """`whole % upper // lower`: one of the axes that were fused into `whole`."""

    whole: ir.Expr
    lower: Amount
    upper: Amount | None


def inferred_links(site: Site) -> list[Link]:
    return _Inference(site).links() if site.iterators else []


def window(site: Site, iterator: Axis, value: ir.Expr, extent: Length, *, inferred: bool) -> Link:
    """`iterator` covers `extent` values of its axis, at a place that outer loops decide."""
    text = f"{text_of(extent)} of {text_of(iterator.extent)}"
    return link("Window", [iterator], axes_in(site, value), text=text, inferred=inferred)


def axes_in(site: Site, value: ir.Expr) -> list[Axis]:
    """The axes that `value` depends on, outermost first."""
    used = set(variables(value))
    return [axis for var, axis in site.scope.items() if var in used]


class _Inference:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._loops = {loop.stmt.var: loop for loop in site.loops}
        self._owned = {loop.axis for loop in site.loops if loop.owner is site}
        bounds = [(g.terms, g.high) for g in guards_of(site) if g and g.high is not None]
        self._bounds = sorted(bounds, key=lambda bound: -len(bound[0]))
        self._links: list[Link] = []
        self._digits: dict[Amount, list[tuple[_Digit, Axis]]] = {}
        self._made: dict[ir.Expr, Axis] = {}

    def links(self) -> list[Link]:
        for iterator, value in self._site.bindings:
            self._explain(iterator, value)
        while self._digits:
            # The longest first, since explaining it may find further digits of a shorter one.
            key = max(self._digits, key=lambda key: len(self._text(as_length(key))))
            self._join(self._digits.pop(key))
        return self._links

    def _explain(self, axis: Axis, value: ir.Expr) -> None:
        """Link `axis` to the loops that its `value` is made of."""
        site = self._site
        targets = axes_in(site, value)
        if not targets:
            return
        terms, offset = linear(value, site.scope)
        aligned = same(offset, 0) or same(offset, amount(axis.start))
        # How another block's loops came about is that block's to tell.
        owned = not self._owned.isdisjoint(targets)
        parts = self._parts(terms) if owned else []
        if isinstance(value, ir.Var):
            self._links.append(link("Bind", [axis], targets))
        elif aligned and self._tiles(parts):
            self._cut(axis, parts)
        elif parts and any(loop.sites > 1 for loop in site.loops) and self._inner_run(parts):
            self._window(axis, value, parts)
        else:
            self._links.append(link("Other", [axis], targets, text=self._text(value)))

    def _window(self, axis: Axis, value: ir.Expr, parts: list[_Summand]) -> None:
        inner = self._inner_run(parts)
        held = self._whole([(a, s * p.scale) for p in inner for a, s in p.terms], inner)
        placing = [atom for part in parts[: -len(inner)] for atom, _ in part.terms]
        outer = dict.fromkeys(loop for atom in placing for loop in axes_in(self._site, atom))
        found = window(self._site, axis, value, held.extent, inferred=True)
        self._links.append(Link(found.sources, (*outer, held), found.relation))

    def _cut(self, axis: Axis, parts: list[_Summand]) -> None:
        """Link `axis` to `parts`, which tile it."""
        digit = _digit(parts[0].terms[0][0]) if len(parts) == len(parts[0].terms) == 1 else None
        if digit:
            self._add_digit(digit, axis)
            return
        position = len(self._links)
        pieces = [self._axis(part) for part in parts]
        self._links.insert(position, split(axis, pieces, inferred=len(pieces) > 1))

    def _axis(self, part: _Summand) -> Axis:
        atom = part.terms[0][0]
        if len(part.terms) > 1:
            return self._whole(part.terms, self._parts(part.terms), part.extent)
        if isinstance(atom, ir.Var):
            return self._site.scope[atom]
        if atom not in self._made:
            self._made[atom] = Axis(object(), self._digit_name(atom), 0, as_length(part.extent))
            self._cut(self._made[atom], [part])
        return self._made[atom]

    def _digit_name(self, atom: ir.Expr) -> str:
        """Such as "fused // 8", where `atom` spells out every piece of `fused`."""
        digit = _digit(atom)
        terms = linear(digit.whole, self._site.scope)[0] if digit else []
        if digit is None or len(terms) < 2:
            return self._text(atom)
        return self._text(atom).replace(f"({self._text(digit.whole)})", self._name(terms))

    def _name(self, terms: list[Term]) -> str:
        """For the axis that `terms` are pieces of: "i" for i_0 and i_1."""
        names = [self._text(atom) for atom, _ in terms]
        stem = names[0].rpartition("_")[0]
        while stem and not all(name.startswith(stem + "_") for name in names):
            stem = stem.rpartition("_")[0]
        related = stem and all(re.fullmatch(r"(_\d+)+(_init)?", n[len(stem) :]) for n in names)
        return stem if related else f"({', '.join(names)})"

    def _whole(
        self, terms: list[Term], parts: list[_Summand], extent: Amount | None = None
    ) -> Axis:
        """The axis that `parts` tile, which is no longer a loop unless there is only one."""
        if len(parts) == 1:
            return self._axis(parts[0])
        if extent is None:
            extent = self._guarded(terms, multiplied(part.extent for part in parts))
        whole = Axis(object(), self._name(terms), 0, as_length(extent))
        self._cut(whole, parts)
        return whole

    def _add_digit(self, digit: _Digit, axis: Axis) -> None:
        self._digits.setdefault(amount(digit.whole), []).append((digit, axis))

    def _join(self, digits: list[tuple[_Digit, Axis]]) -> None:
        """Link the digits of one value to it: by a fuse if they are all of it."""
        value = digits[0][0].whole
        terms, offset = linear(value, self._site.scope)
        parts = self._parts(terms)
        ordered = _in_order(digits)
        if ordered and same(offset, 0) and self._tiles(parts):
            position = len(self._links)
            whole = self._whole(terms, parts)
            self._links.insert(position, fuse(ordered, whole, inferred=True))
            return
        for _, axis in digits:
            targets = axes_in(self._site, value)
            self._links.append(link("Other", [axis], targets, text=f"part of {self._text(value)}"))

    def _parts(self, terms: list[Term]) -> list[_Summand]:
        """The terms, outermost first; none if the range of one is unknown."""
        parts = [
            _Summand([(atom, 1)], scale, extent)
            for atom, scale in terms
            if (extent := self._extent(atom)) is not None
        ]
        if len(parts) < len(terms):
            return []
        for guarded, extent in self._bounds:
            if 1 < len(guarded) < len(terms):
                parts = self._tie(parts, guarded, extent)
        if all(isinstance(part.scale, int) for part in parts):
            parts.sort(key=lambda part: (-constant_part(part.scale), same(part.extent, 1)))
        return parts

    def _tie(self, parts: list[_Summand], guarded: list[Term], extent: Amount) -> list[_Summand]:
        """Merge the parts of an inner split with a tail, which would otherwise seem to overlap."""
        atoms = {atom for atom, _ in guarded}
        loose = [part for part in parts if len(part.terms) == 1]
        run = [part for part in loose if part.terms[0][0] in atoms]
        if len(run) != len(guarded):
            return parts
        scale = run[-1].scale
        given = [(part.terms[0][0], part.scale) for part in run]
        if set(given) != {(atom, inner * scale) for atom, inner in guarded}:
            return parts
        if not self._tiles(self._parts(guarded)):
            return parts
        tied = _Summand(guarded, scale, extent)
        return [tied if part is run[0] else part for part in parts if part not in run[1:]]

    def _tiles(self, parts: list[_Summand]) -> bool:
        return bool(parts) and len(self._inner_run(parts)) == len(parts)

    def _inner_run(self, parts: list[_Summand]) -> list[_Summand]:
        """The most innermost parts that count up from 0 with no gap or overlap."""
        run: list[_Summand] = []
        stride: Amount = 1
        for part in reversed(parts):
            fits = same(part.scale, stride) or same(part.extent, 1)
            if not fits or (run and self._starts_window(part, run[0])):
                break
            run.insert(0, part)
            stride = stride * part.extent
        return run

    def _starts_window(self, outer: _Summand, inner: _Summand) -> bool:
        """Whether `inner` is a loop of compute_at, where the arithmetic would suit a split too."""
        above = self._loops.get(variables(outer.terms[-1][0])[-1])
        below = self._loops.get(variables(inner.terms[0][0])[0])
        if above is None or below is None or above.sites <= below.sites:
            return False
        stem = _MADE_BY_COMPUTE_AT.match(below.axis.name)
        return bool(
            stem and (stem[0] not in above.axis.name or _OUTERMOST_PIECE.fullmatch(below.axis.name))
        )

    def _extent(self, atom: ir.Expr) -> Amount | None:
        if isinstance(atom, ir.Var):
            axis = self._site.scope[atom]
            return amount(axis.extent) if amount(axis.start) == 0 else None
        digit = _digit(atom)
        if digit is None:
            return None
        if any(
            axes_in(self._site, as_expr(as_length(end or 0))) for end in (digit.lower, digit.upper)
        ):
            return None
        span = digit.upper
        if span is None:
            terms, _ = linear(digit.whole, self._site.scope)
            parts = self._parts(terms)
            if not parts:
                return None
            span = self._guarded(terms, 1 + sum((p.extent - 1) * p.scale for p in parts))
        return ceiling(span, digit.lower)

    def _guarded(self, terms: list[Term], extent: Amount) -> Amount:
        """The bound that the predicate puts on a sum; `extent` if there is none."""
        return next((high for tested, high in self._bounds if set(tested) == set(terms)), extent)

    def _text(self, value: Length) -> str:
        return self._site.printer.text(value)


def _digit(atom: ir.Expr) -> _Digit | None:
    if not isinstance(atom, ir.Binary) or amount(atom.b) == 0:
        return None
    divisor = amount(atom.b)
    match atom.op, atom.a:
        case "FloorDiv", ir.Binary("FloorMod", whole, upper):
            return _Digit(whole, divisor, amount(upper))
        case "FloorDiv", whole:
            return _Digit(whole, divisor, None)
        case "FloorMod", ir.Binary("FloorDiv", whole, lower) if amount(lower) != 0:
            return _Digit(whole, amount(lower), amount(lower) * divisor)
        case "FloorMod", whole:
            return _Digit(whole, 1, divisor)
    return None


def _in_order(digits: list[tuple[_Digit, Axis]]) -> list[Axis]:
    """The axes of the digits, outermost first; none unless each starts where the last ends."""
    rest = list(digits)
    ordered: list[Axis] = []
    lower: Amount | None = 1
    while rest:
        fitting = [pair for pair in rest if lower is not None and same(pair[0].lower, lower)]
        if not fitting:
            return []
        rest = [pair for pair in rest if pair is not fitting[0]]
        lower = fitting[0][0].upper
        ordered.insert(0, fitting[0][1])
    return ordered if len(ordered) > 1 else []

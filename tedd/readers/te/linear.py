"""Index expressions as sums of multiples, for the few facts that TVM does not hand over."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from tedd.readers.te.nodes import Nodes, Ref

_MOST_STEPS = 2_000
"""An expression that shares its parts can unfold exponentially; past this it is one term."""


@dataclass(frozen=True, slots=True)
class Linear:
    """`constant` plus each term times its coefficient. A term is any node that is no sum."""

    terms: dict[Ref, int] = field(default_factory=dict)
    constant: int = 0

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + coefficient * times
        kept = {term: coefficient for term, coefficient in terms.items() if coefficient}
        return Linear(kept, self.constant + other.constant * times)

    @property
    def step(self) -> int:
        """A number that divides every value; 0 if the value is always zero."""
        return math.gcd(self.constant, *self.terms.values())


def linear(nodes: Nodes, root: Ref) -> Linear:
    terms: dict[Ref, int] = defaultdict(int)
    constant = 0
    todo = [(root, 1)]
    for _ in range(_MOST_STEPS):
        if not todo:
            return Linear({term: scale for term, scale in terms.items() if scale}, constant)
        node, scale = todo.pop()
        kind, fields = nodes.types[node], nodes.fields[node]
        a, b = int(fields.get("a", 0)), int(fields.get("b", 0))
        if kind == "IntImm":
            constant += int(fields["value"]) * scale
        elif kind in ("Add", "Sub"):
            todo += [(b, scale if kind == "Add" else -scale), (a, scale)]
        elif kind == "Mul" and (number := nodes.integer(b)) is not None:
            todo.append((a, scale * number))
        elif kind == "Mul" and (number := nodes.integer(a)) is not None:
            todo.append((b, scale * number))
        elif kind == "Cast" and "int" in nodes.fields[nodes.ref(node, "value")].get("dtype", ""):
            todo.append((nodes.ref(node, "value"), scale))
        else:
            terms[node] += scale
    return Linear({root: 1})

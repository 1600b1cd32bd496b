"""Where each term of a function belongs, and in what order.

Relay's graph form has no scopes, so a term goes to the innermost block that holds all its uses.
"""

from collections import defaultdict
from collections.abc import Iterator

from tedd.base import limits
from tedd.model.graph import NodeKind
from tedd.readers.graph_terms import GraphBlock, GraphTerm

_GROUP_MARKS: dict[str, NodeKind] = {
    "Compiler": "external",
    "Codegen": "external",
    "Composite": "composite",
    "Primitive": "fused",
}


def group_kind(function: GraphTerm) -> NodeKind | None:
    """The kind of group that a call to `function` is, if any."""
    if function.kind != "function":
        return None
    return next((kind for mark, kind in _GROUP_MARKS.items() if function.attrs.get(mark)), None)


def stands_at_each_use(term: GraphTerm) -> bool:
    """Text repeats these wherever they are used, so it cannot tell whether they were shared."""
    if term.kind == "constant":
        return term.type is not None and term.type.shape == ()
    return term.kind in ("global", "literal")


class Plan:
    """The steps of one function: (term, False) to compute a term, (let, True) to bind a let."""

    def __init__(self, function: GraphTerm) -> None:
        self.free: dict[GraphTerm, None] = {}
        """The variables that nothing binds, in order of first use."""
        self.inlined: set[GraphTerm] = set()
        """The group functions that are only ever called."""
        self.steps: dict[GraphBlock, list[tuple[GraphTerm, bool]]] = defaultdict(list)
        order = self._order(function)
        scopes = _scopes(function, order)
        for term, binds in order[:-1]:
            self.steps[scopes[term]].append((term, binds))
        self._find_inlined(order)

    def _order(self, function: GraphTerm) -> list[tuple[GraphTerm, bool]]:
        order: list[tuple[GraphTerm, bool]] = []
        seen = {function}
        stack = [(function, _parts(function, seen, order))]
        while stack:
            for part in stack[-1][1]:
                if part in seen:
                    continue
                seen.add(part)
                if part.kind == "variable":
                    self.free[part] = None
                elif not stands_at_each_use(part):
                    stack.append((part, _parts(part, seen, order)))
                    break
            else:
                order.append((stack.pop()[0], False))
        return order

    def _find_inlined(self, order: list[tuple[GraphTerm, bool]]) -> None:
        functions = {term: term for term, _ in order if group_kind(term)}
        if not functions:
            return
        for term, binds in order:
            if binds and term.args[1] in functions:
                functions[term.args[0]] = functions[term.args[1]]
        called: set[GraphTerm] = set()
        passed: set[GraphTerm] = set()
        for term, _ in order:
            skipped = {"call": 1, "let": 2}.get(term.kind, 0)
            if term.kind == "call" and (function := functions.get(term.args[0])):
                fits = len(function.blocks[0].parameters) == len(term.args) - 1
                (called if fits else passed).add(function)
            values = (*term.args[skipped:], *[block.result for block in term.blocks])
            passed.update(functions[value] for value in values if value in functions)
        self.inlined = called - passed


def _parts(
    term: GraphTerm, seen: set[GraphTerm], order: list[tuple[GraphTerm, bool]]
) -> Iterator[GraphTerm]:
    if term.kind == "let":
        variable, value, body = term.args
        seen.add(variable)
        yield value
        order.append((term, True))
        yield body
        return
    yield from term.args
    for block in term.blocks:
        seen.update(block.parameters)
        yield block.result


def _scopes(
    function: GraphTerm, order: list[tuple[GraphTerm, bool]]
) -> dict[GraphTerm, GraphBlock]:
    top = function.blocks[0]
    scopes = {top.result: top}
    outer: dict[GraphBlock, GraphBlock] = {}
    depth = {top: 0}

    def use(term: GraphTerm, scope: GraphBlock) -> None:
        other = scopes.setdefault(term, scope)
        while other is not scope:
            if depth[other] > depth[scope]:
                other = outer[other]
            else:
                scope = outer[scope]
        scopes[term] = scope

    for term, binds in reversed(order[:-1]):
        if binds:
            continue
        scope = scopes[term]
        for argument in term.args:
            use(argument, scope)
        for block in term.blocks:
            outer[block], depth[block] = scope, depth[scope] + 1
            limits.limit_nesting(depth[block], "the graph")
            use(block.result, block)
    return scopes

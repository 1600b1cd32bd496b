"""Which node of a graph made each call of a run.

TVM names a call by its kernel, which many nodes may share, so the key is the order. With the
branches that the run took, a function's nodes are in one order, and it must be that of its calls.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tedd.model.graph import GROUPS, GraphData, Node

CLOSURE = "vm.builtin.invoke_closure"
DYNAMIC = "vm.builtin.call_tir_dyn"
"""What TVM 0.19 calls every kernel that is handed symbolic sizes."""

_Scope = tuple[int, int] | None


class Heard(NamedTuple):
    """One thing that a run did."""

    kind: Literal["call", "enter", "leave", "then", "else"]
    name: str = ""
    """Of the kernel that it calls, or of the function that it enters."""
    arguments: tuple[tuple[int, ...] | int, ...] = ()
    """The shape of each tensor, and the value of each integer."""
    bytes: int | None = None


@dataclass
class _Activation:
    """One run of a function."""

    name: str
    parts: list["int | _Activation"] = field(default_factory=list)
    """Its calls, by their numbers in the whole run, and the functions that it ran."""
    keys: list[str] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    is_cut: bool = True
    """The run ended inside it."""


def nodes_of_calls(
    graph: GraphData, heard: Sequence[Heard], dynamic: Collection[str] = (), *, is_cut: bool = False
) -> list[Node | None]:
    """For each call, its node; None where that is not certain.

    :param dynamic: the kernels that are heard as `DYNAMIC`.
    """
    found: list[Node | None] = [None] * sum(each.kind == "call" for each in heard)
    matcher = _CallMatcher(graph, dynamic)
    pending: list[tuple[_Activation, _Scope]] = [(_activations(heard, is_cut), None)]
    while pending:
        activation, scope = pending.pop()
        for part, node in zip(activation.parts, matcher.nodes(activation, scope), strict=True):
            if isinstance(part, int):
                found[part] = node
            else:
                pending += [(part, each) for each in matcher.scope_of(part, node)]
    return found


def _activations(heard: Sequence[Heard], is_cut: bool) -> _Activation:
    stack, count = [_Activation("", is_cut=is_cut)], 0
    for each in heard:
        if each.kind in ("then", "else"):
            stack[-1].branches.append(int(each.kind == "else"))
        elif each.kind == "leave":
            stack.pop().is_cut = False
        else:
            part = count if each.kind == "call" else _Activation(each.name)
            stack[-1].parts.append(part)
            stack[-1].keys.append(each.name)
            stack += [part] if isinstance(part, _Activation) else []
            count += each.kind == "call"
    return stack[0]


class _CallMatcher:
    def __init__(self, graph: GraphData, dynamic: Collection[str]) -> None:
        self.graph, self.dynamic = graph, dynamic
        self.members: dict[_Scope, list[Node]] = defaultdict(list)
        self.functions: dict[str, _Scope] = {graph.function or "": None}
        for node in graph.nodes:
            if node.kind == "function" and node.callee:
                self.functions[node.callee] = node.index, 0
            elif self.key(node) or node.kind == "if":
                self.members[node.inside].append(node)
        # Relay's profiler tells of no branch and of no call between functions.
        self.is_blind = graph.dialect == "relay" and any(
            node.kind in ("if", "match", "function", "call") for node in graph.nodes
        )

    def key(self, node: Node) -> str:
        if node.op.startswith("invoke_") and node.op.endswith("closure"):
            return CLOSURE
        if node.kind in ("global", "function"):
            return ""
        callee = node.callee
        if node.op == "vm.call_tir_dyn":
            return DYNAMIC
        return DYNAMIC if callee in self.dynamic else callee

    def nodes(self, activation: _Activation, scope: _Scope) -> list[Node | None]:
        branches = iter(activation.branches)
        path = self.graph.nodes if self.is_blind else list(self.path(scope, branches))
        expected = [node for node in path if self.key(node)]
        common = set(activation.keys).intersection(map(self.key, expected))
        expected = [node for node in expected if self.key(node) in common]
        keys = [key for key in activation.keys if key in common]
        wanted = list(map(self.key, expected))[: len(keys) if activation.is_cut else None]
        if keys == wanted and not self.is_blind and next(branches, None) is None:
            in_turn = iter(expected)
            return [next(in_turn) if key in common else None for key in activation.keys]
        counts = Counter(map(self.key, expected))
        only = {self.key(node): node for node in expected if counts[self.key(node)] == 1}
        only.pop(DYNAMIC, None)
        return [only.get(key) for key in activation.keys]

    def path(self, scope: _Scope, branches: Iterator[int]) -> Iterator[Node]:
        for node in self.members[scope]:
            if node.kind != "if":
                yield node
            elif (taken := next(branches, None)) is not None:
                yield from self.path((node.index, taken), branches)

    def scope_of(self, activation: _Activation, caller: Node | None) -> list[_Scope]:
        """The body that it ran, if that is known."""
        if caller and caller.kind in GROUPS:
            return [(caller.index, 0)]
        if activation.name != CLOSURE:
            return [self.functions[activation.name]] if activation.name in self.functions else []
        made = self.graph.nodes[caller.inputs[0]] if caller and caller.inputs else None
        if made is None or made.op != "make_closure":
            return []
        name = self.graph.nodes[made.inputs[0]].callee
        return [self.functions[name]] if name in self.functions else []

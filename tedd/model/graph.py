"""The Graph snapshot: one description of a model, for Relay and for Relax.

One flat list
-------------
Every node, at any depth, is in `Graph.nodes`, so that nothing needs recursion. A node comes after
its inputs. A node that owns bodies (a fused call, an `if`, a function) is followed directly by
the nodes inside them, which read outer nodes like any other. Each node gives one value, perhaps a
tuple. Lets and aliases are dissolved: an input is always the node that gave the value.

A call to a fused, composite or external function is a *group*: it holds its own copy of the body,
wired to the call's arguments. Any other function is held once, by a "function" node.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tedd.errors import InputError
from tedd.model.graph_lowered import keeps_books, written_positions
from tedd.model.graph_syntax import Syntax
from tedd.model.graph_type import NOTHING, Type
from tedd.model.schedule import ScheduleData, Size

NodeKind = Literal[
    "input",  # a parameter of the graph
    "weight",  # one that `params=` or `num_input` marks as a weight
    "constant",  # a scalar has its number in attrs["value"]; other data is never held
    "parameter",  # of a function, or bound by the pattern of a match
    "op",  # an operator call; call_tir and its kin name their target in `callee`
    "tuple",
    "item",  # of a tuple, at attrs["index"]
    "builtin",  # ref, ref_read, ref_write or match_cast
    "constructor",  # of an algebraic data type
    "if",  # its input is the condition
    "match",  # its input is the value matched
    "function",  # a local one, or the definition of the global one named in `callee`
    "global",  # the global function named in `callee`, used as a value
    "call",  # of the global function in `callee`; if that is empty, of its first input
    "fused",
    "composite",
    "external",  # a function for an external code generator
    "layer",  # made by `Graph.layers`
    "unknown",  # an unfamiliar kind of expression, whose class is in `op`
]

GROUPS = frozenset({"fused", "composite", "external", "layer"})
"""The kinds whose value is simply the result of their one body."""

LEAVES = frozenset({"input", "weight", "constant"})
"""The kinds that bring data into the graph."""


def node_id(index: int) -> str:
    """The id of a node in every picture of its graph."""
    return f"Node_{index}"


@dataclass(frozen=True, slots=True)
class Body:
    """A branch, or the inside of a function or group."""

    result: int
    """The node that gives its value: one inside it, or an outer one that it passes on."""
    label: str = ""
    """For a branch, "then", "else" or the pattern, with a "%" for each of its parameters."""
    parameters: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Node:
    """An input, a constant or an operation."""

    index: int
    """Its position in `Graph.nodes`."""
    name: str
    """Unique in the graph: the variable's name, else one made from the op ("conv2d_3")."""
    kind: NodeKind
    op: str
    """The operator without "relax." ("nn.conv2d"), the name of a composite or layer, or else what
    it is: "input", "constant", "tuple", "get_item", "if", "fused", ..."""
    inputs: tuple[int, ...] = ()
    """Its operands, in order. Always earlier nodes."""
    type: Type | None = None
    """None where the program has no types."""
    attrs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Numbers, strings, None, tuples and dicts. Relax's shape and scalar arguments are here too.
    Relay's are those that differ from the default, as in its text, and always the layouts."""
    callee: str = ""
    """The global function, kernel or packed function that it calls or defines."""
    inside: tuple[int, int] | None = None
    """The earlier node that holds it, and which of that node's bodies; None at the top level."""
    bodies: tuple[Body, ...] = ()
    span: str = field(default="", compare=False)
    """Where it came from, as "name:line:column"."""
    digest: str = field(default="", compare=False)
    """Of a constant tensor's data, if the graph was read in order to be compared."""

    @property
    def id(self) -> str:
        return node_id(self.index)

    @property
    def origin(self) -> str:
        """What it was called before it was imported. Importers give such a span no line."""
        return self.span.removesuffix(":0:0") if self.span.endswith(":0:0") else ""


@dataclass(frozen=True, slots=True)
class Binding:
    """A Relax binding that stands in a dataflow block, or only gives a value another name."""

    node: int
    block: int = 0
    """Equal for the bindings of one dataflow block; 0 outside any."""
    is_output: bool = False
    """Its block hands it on."""
    alias: str = ""
    """The further name."""


@dataclass(frozen=True, slots=True)
class Value:
    """An input, output or weight of a graph."""

    name: str
    shape: tuple[Size, ...] | None
    """None if the rank is unknown, or if it is no tensor."""
    dtype: str
    layout: str
    """Such as "NCHW"; empty unless it follows from an op that states a layout."""
    node: int
    role: str = ""
    """For a weight: "weight", "bias", "gamma", "beta", "mean", "var", "scale" or "zero_point";
    empty if no use tells."""


@dataclass(frozen=True)
class GraphData:
    """The data of a Graph: a model as tedd read it, and how to go from node to node."""

    nodes: tuple[Node, ...]
    result: int
    """The node whose value the function returns."""
    dialect: Literal["relay", "relax"]
    function: str | None = field(default=None, compare=False)
    """The name of the function that it was read from."""
    attrs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The function's attributes."""
    kernels: Mapping[str, ScheduleData] = field(default_factory=dict, hash=False)
    """The TensorIR functions that it calls, by `Node.callee`."""
    input_aliases: tuple[str, ...] = ()
    output_aliases: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader of any picture must know, such as why a kernel could not be read."""
    syntax: Syntax | None = None
    """What only `to_relay` needs; None for Relax, and for a graph derived from another."""
    bindings: tuple[Binding, ...] | None = field(default=None, compare=False)
    """What only a diff needs; None for Relay, and for a graph derived from another."""

    @cached_property
    def readers(self) -> Sequence[Sequence[int]]:
        """For each node, those that take it as an input or as the result of a body."""
        found: list[list[int]] = [[] for _ in self.nodes]
        for node in self.nodes:
            for source in dict.fromkeys((*node.inputs, *[body.result for body in node.bodies])):
                found[source].append(node.index)
        return found

    @cached_property
    def ends(self) -> Sequence[int]:
        """For each node, the index after everything that it holds."""
        ends = list(range(1, len(self.nodes) + 1))
        for node in reversed(self.nodes):
            if node.inside:
                ends[node.inside[0]] = max(ends[node.inside[0]], ends[node.index])
        return ends

    @cached_property
    def origins(self) -> Sequence[int]:
        """For each node, the one that computes its value: itself, or for a group one inside."""
        origins = list(range(len(self.nodes)))
        # Inner groups and earlier ones end first, and only they can be a group's result.
        groups = [node for node in self.nodes if node.kind in GROUPS]
        for group in sorted(groups, key=lambda node: (self.ends[node.index], -node.index)):
            origins[group.index] = origins[group.bodies[0].result]
        return origins

    @cached_property
    def fillers(self) -> Mapping[int, int]:
        """In lowered Relax, a kernel returns nothing and fills a tensor that it is given.

        For each allocated tensor, that call. Until its first call, it holds nothing to read.
        """
        found = {}
        for node in self.nodes:
            if node.kind == "op" and node.op.endswith(".alloc_tensor"):
                # An `if` reads what its branches give, but stands before them.
                later = (self.nodes[n] for n in self.readers[node.index] if n > node.index)
                first = next(later, None)
                if first and first.inside == node.inside and self._may_write(first):
                    found[node.index] = first.index
        return found

    def _may_write(self, call: Node) -> bool:
        if call.op == "call_packed":
            return not call.callee.startswith("vm.builtin.")
        is_kernel = call.callee in self.kernels or call.type == NOTHING
        return is_kernel and call.op in ("call", "vm.call_tir_dyn")

    @cached_property
    def _writers(self) -> Mapping[int, Sequence[int]]:
        """For each tensor, the calls that fill it or change it in place, in order."""
        found = {tensor: [call] for tensor, call in self.fillers.items()}
        filling = set(self.fillers.values())
        for call in self.nodes:
            in_place = call.callee in self.kernels and call.index not in filling
            if in_place and self._may_write(call) and not keeps_books(call.op, call.callee):
                program = self.kernels[call.callee].program
                tensors = [
                    n for n in call.inputs if (self.nodes[n].type or Type()).kind == "tensor"
                ]
                for position in written_positions(program) if program else ():
                    if (
                        position < len(tensors)
                        and self.nodes[tensors[position]].inside == call.inside
                    ):
                        found.setdefault(tensors[position], []).append(call.index)
        return found

    @cached_property
    def filled(self) -> Mapping[int, Sequence[int]]:
        """For each call that gives its results by writing them, those tensors."""
        found: dict[int, list[int]] = {}
        for tensor, calls in self._writers.items():
            for call in calls:
                found.setdefault(call, []).append(tensor)
        return found

    @cached_property
    def bookkeeping(self) -> frozenset[int]:
        """The allocations, kills, and shape checks of a lowered function. No data flows there."""
        calls = (node for node in self.nodes if node.kind in ("op", "call"))
        found = {node.index for node in calls if keeps_books(node.op, node.callee)}
        return frozenset(n for n in found if n in self.fillers or not self._is_data(n, found))

    def _is_data(self, index: int, others: Collection[int]) -> bool:
        """It is returned, or is a tensor that someone reads although no kernel has filled it."""
        readers = [self.nodes[n] for n in self.readers[index] if n not in others]
        is_tensor = self.nodes[index].op.endswith(".alloc_tensor")
        return index == self.result or any(
            is_tensor or n.kind not in ("op", "call") for n in readers
        )

    def source(self, value: int, reader: int | None) -> int:
        """Where a reader's data comes from: the value itself, or the call that has filled it."""
        calls = self._writers.get(value, ())
        # A reader that stands before the value holds it, and takes it at the end of a body.
        earlier = len(calls) if reader is None or reader < value else bisect_left(calls, reader)
        return calls[earlier - 1] if earlier else value

    @cached_property
    def _users(self) -> Sequence[Sequence[int]]:
        """As `readers`, but only of data. Those of a filled tensor go to the call that fills it."""
        found: list[list[int]] = [[] for _ in self.nodes]
        for value, readers in enumerate(self.readers):
            for reader in readers:
                if self.bookkeeping.isdisjoint((source := self.source(value, reader), reader)):
                    found[source].append(reader)
        return found

    @cached_property
    def _named(self) -> Mapping[str, Node]:
        return {node.id: node for node in self.nodes} | {node.name: node for node in self.nodes}

    def find(self, name: "NodeKey") -> Node:
        """The node with this name or id."""
        if isinstance(name, Node | Value):
            return self.nodes[name.index if isinstance(name, Node) else name.node]
        if name in self._named:
            return self._named[name]
        from difflib import get_close_matches

        names = [node.name for node in self.nodes]
        close = get_close_matches(str(name)[:100], names[:5000], 5) or names[:5]
        raise InputError(f"the graph has no node named {name!r}; try {', '.join(map(repr, close))}")

    def producer(self, value: "NodeKey") -> Node:
        """The node that computes a value, even inside a fused group or layer."""
        origin = self.origins[self.find(value).index]
        is_given = self.nodes[origin].kind in LEAVES and origin != self.result
        return self.nodes[origin if is_given else self.source(origin, None)]

    def consumers(self, value: "NodeKey") -> tuple[Node, ...]:
        """The nodes that use a value, even inside fused groups and layers."""
        origin = self.producer(value).index
        pending, users = [origin], set()
        while pending:
            for reader in self._users[pending.pop()]:
                if self.nodes[reader].kind not in GROUPS:
                    users.add(reader)
                elif self.origins[reader] == origin:
                    pending.append(reader)
        return tuple(self.nodes[user] for user in sorted(users))

    def parents(self, node: "NodeKey") -> tuple[Node, ...]:
        """Where a node has its data from, counting what its bodies read from outside."""
        start = self.find(node).index
        sources = () if start in self.bookkeeping else self.sources(start)
        return tuple(self.nodes[index] for index in sources if index not in self.bookkeeping)

    def sources(self, start: int) -> list[int]:
        """As `parents`, by index and with the bookkeeping."""
        read: list[int] = []
        for part in self.nodes[start : self.ends[start]]:
            values = (*part.inputs, *[body.result for body in part.bodies])
            read += (self.source(value, part.index) for value in values)
        return [source for source in dict.fromkeys(read) if source < start]

    def children(self, node: "NodeKey") -> tuple[Node, ...]:
        """The nodes beside this one that read it, themselves or in their bodies."""
        source = self.find(node)
        found = set()
        for index in self._users[source.index]:
            reader = self.nodes[index]
            while reader.inside and reader.inside != source.inside:
                reader = self.nodes[reader.inside[0]]
            if reader.index > source.index:
                found.add(reader.index)
        return tuple(self.nodes[index] for index in sorted(found))

    def parts(self, node: "NodeKey") -> tuple[Node, ...]:
        """The nodes directly inside a layer, group, branch or function."""
        start = self.find(node).index
        held = self.nodes[start + 1 : self.ends[start]]
        return tuple(part for part in held if part.inside and part.inside[0] == start)

    def producers_first(self) -> tuple[Node, ...]:
        """The top-level nodes, each after all that it reads."""
        return tuple(node for node in self.nodes if node.inside is None)

    def consumers_first(self) -> tuple[Node, ...]:
        """The top-level nodes, each after all that read it."""
        return self.producers_first()[::-1]


NodeKey = str | Node | Value
"""A node, or what `Graph.find` takes to one."""

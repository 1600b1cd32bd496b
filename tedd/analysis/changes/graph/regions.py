"""What happened in each region: ops added, removed, folded or replaced, or wires moved."""

from collections.abc import Hashable, Iterator

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.graph.flow import is_scalar, types_differ
from tedd.analysis.changes.graph.pairs import NEW, OLD, SIDES, Pairs, Rewrite, Wire
from tedd.analysis.changes.graph.wording import ids, summary, tally, word, working
from tedd.analysis.graph import ops
from tedd.base.groups import grouped
from tedd.base.phrases import counted, some
from tedd.model.change import Change
from tedd.model.graph import Node
from tedd.model.graph_type import NOTHING

_CASTS = ("astype", "cast")


def region_change(pairs: Pairs, region: Rewrite) -> Change | None:
    if not any(region.ops):
        return _rewiring(pairs, region.wires)
    old, new = (working(pairs.flows[side], region.ops[side]) for side in SIDES)
    sources = [_sources(pairs, region, side) for side in SIDES]
    ends = [wire.ends[NEW] for wire in region.wires]
    made = [n for n in ends if n is not None and pairs.flows[NEW].nodes[n].kind == "constant"]
    if old and not new and made and len(made) == len(ends):
        result = "a constant" if len(set(made)) == 1 else counted(len(set(made)), "constant")
        message = f"{counted(len(old), 'op')} folded to {result}: {tally(old)}"
        message += "".join(f"; {text}" for text in _retypings(pairs, region))
        return Change("folded", message, ids(region.ops[OLD]), ids(made))
    kind, message = _what_happened(pairs, region, old, new)
    for side, verb in ((OLD, "no longer reads"), (NEW, "now reads")):
        only = [node for value, node in sources[side].items() if value not in sources[1 - side]]
        if only and region.wires:
            message += f"; {verb} {some([word(node) for node in only])}"
    retypings = _retypings(pairs, region) or _detours(pairs, region, old, new)
    message += "".join(f"; {text}" for text in retypings)
    before, after = (
        ids([*[node.index for node in main[-1:]], *region.ops[side]])
        for side, main in enumerate(list(filter(_is_heavy, nodes)) or nodes for nodes in (old, new))
    )
    return Change(kind, message, before, after)


def _what_happened(
    pairs: Pairs, region: Rewrite, old: list[Node], new: list[Node]
) -> tuple[str, str]:
    if not old or not new:
        kind = "added" if new else "removed"
        if not region.wires:
            nodes, flow = (new, pairs.flows[NEW]) if new else (old, pairs.flows[OLD])
            needed = any(flow.has_effect(n.index) or n.kind == "function" for n in nodes)
            return kind, f"{'' if needed else 'unused '}{summary(nodes)} {kind}"
        flow = pairs.flows[NEW if new else OLD]
        fillers = flow.graph.fillers
        if all(node.index in fillers for node in old or new):
            calls = dict.fromkeys(word(flow.nodes[fillers[n.index]]) for n in old or new)
            return kind, f"{summary(old or new)} {kind} for the result of {some(list(calls))}"
        readers = list(dict.fromkeys(_reader(pairs, wire) for wire in region.wires))
        return kind, f"{summary(old or new)} {kind} before {some(readers)}"
    heavy = [node for node in new if _is_heavy(node)]
    if len(heavy) == 1 and len(old) > 1 and sum(map(_is_heavy, old)) > 1:
        message = f"{summary(old)} combined into one {word(heavy[0])}"
        others = [node for node in new if node is not heavy[0]]
        return "combined", f"{message}, with {tally(others)}" if others else message
    return "replaced", f"{summary(old)} replaced by {summary(new)}"


def _retypings(pairs: Pairs, region: Rewrite) -> list[str]:
    """Where a region hands on another dtype, or gives the function another type of result."""
    texts = []
    for wire in region.wires:
        ends = zip(pairs.flows, wire.ends, strict=True)
        old, new = (None if n is None else flow.nodes[n].type for flow, n in ends)
        if old and new and types_differ(old, new):
            if wire.reader is None:
                texts.append(f"result {arrow(str(old), str(new))}")
            elif old.dtype and new.dtype and old.dtype != new.dtype:
                texts.append(f"dtype {arrow(old.dtype, new.dtype)}")
    return list(dict.fromkeys(texts))


def _detours(pairs: Pairs, region: Rewrite, old: list[Node], new: list[Node]) -> list[str]:
    """The dtypes that casts alone bring in or take out on the way, as in a round trip."""
    if not all(word(node) in _CASTS for node in (*old, *new)):
        return []
    ends = (pairs.flows[NEW].nodes[n] for w in region.wires if (n := w.ends[NEW]) is not None)
    was, now, last = ({n.type.dtype for n in each if n.type} for each in (old, new, ends))
    return [
        f"{verb} {', '.join(sorted(only))}"
        for verb, only in (("no longer via", was - now - last), ("via", now - was - last))
        if only and last and all(only) and all(node.type for node in (*old, *new))
    ]


def precision_changes(pairs: Pairs) -> Iterator[Change]:
    """Ops whose like came back in another dtype, wherever that was: such as a lost accumulator."""
    old, new = (
        grouped((n for n in working(flow, pairs.free_ops(side)) if n.type and n.type.dtype), word)
        for side, flow in enumerate(pairs.flows)
    )
    for name, nodes in old.items():
        both = nodes, new.get(name, [])
        was, now = (sorted({node.type.dtype for node in each if node.type}) for each in both)
        if now and set(was).isdisjoint(now):
            message = f"{name}: dtype {arrow(', '.join(was), ', '.join(now))}"
            before, after = (ids(node.index for node in each) for each in both)
            yield Change("type", message, before, after)


def _is_heavy(node: Node) -> bool:
    return ops.is_convolution(node) or ops.is_op(node, ops.DENSE | ops.MATMULS)


def _sources(pairs: Pairs, region: Rewrite, side: int) -> dict[Hashable, Node]:
    """The paired values from which one side of a region gets what it hands on."""
    flow = pairs.flows[side]
    read = [n for index in region.ops[side] for n in flow.operands[index]]
    read += [end for wire in region.wires if (end := wire.ends[side]) is not None]
    return {
        pairs.value(side, n): flow.nodes[n]
        for n in read
        if not pairs.is_free(side, n) and flow.nodes[n].kind != "constant"
        # A call that now fills a tensor is still read, by way of that tensor.
        if pairs.flows[1 - side].nodes[pairs.partner[side][n]].type != NOTHING
    }


def _reader(pairs: Pairs, wire: Wire) -> str:
    return word(pairs.flows[NEW].nodes[wire.reader[NEW]]) if wire.reader else "the output"


def _rewiring(pairs: Pairs, wires: list[Wire]) -> Change | None:
    """The changed operands of one reader, all of them leaves or paired nodes."""
    pair = wires[0].reader
    old, new = (
        [None if (n := wire.ends[side]) is None else pairs.flows[side].nodes[n] for wire in wires]
        for side in SIDES
    )
    if pair and pairs.flows[NEW].nodes[pair[NEW]].callee:
        inlined = not any(new) and all(node and is_scalar(node) for node in old)
        if inlined and not pairs.flows[OLD].nodes[pair[OLD]].callee:
            return None  # Lowering writes scalars into the kernel.
    values = [
        [node and pairs.value(side, node.index) for node in nodes]
        for side, nodes in enumerate((old, new))
    ]
    if len(wires) == 2 and values[OLD] == values[NEW][::-1]:
        text = f"operands {wires[0].position} and {wires[1].position} swapped"
    else:
        text = some(
            [
                (f"operand {wire.position} " if pair else "") + _operand_change(was, now)
                for wire, was, now in zip(wires, old, new, strict=True)
            ]
        )
    numbers = all(node and is_scalar(node) for node in (*old, *new))
    before, after = pair or (pairs.flows[OLD].result, pairs.flows[NEW].result)
    message = f"{_reader(pairs, wires[0])}: {text}"
    return Change("constant" if numbers else "rewired", message, ids([before]), ids([after]))


def _operand_change(old: Node | None, new: Node | None) -> str:
    if old is None or new is None:
        return f"({word(new)}) added" if new else f"({word(old)}) removed" if old else ""
    if word(old) != word(new):
        dtypes = [node.type.dtype if node.type else "" for node in (old, new)]
        retyped = all(dtypes) and dtypes[0] != dtypes[1]
        return arrow(word(old), word(new)) + f" ({arrow(*dtypes)})" * retyped
    if is_scalar(old):
        return arrow(f"{word(old)} {old.type}", f"{word(new)} {new.type}")
    other = "another " + word(new).removeprefix("a ")
    return arrow(old.name, new.name if new.name != old.name else other)

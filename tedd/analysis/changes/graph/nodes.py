"""How paired nodes differ: in op, attributes, type, kernel, place or number."""

from collections.abc import Iterator, Sequence

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.graph.flow import types_differ
from tedd.analysis.changes.graph.pairs import NEW, OLD, SIDES, Pairs
from tedd.analysis.changes.graph.wording import attribute_changes, ids, tally, word
from tedd.analysis.changes.schedule.compare import schedule_changes
from tedd.analysis.changes.sequences import out_of_order
from tedd.base.groups import grouped
from tedd.base.phrases import some
from tedd.model.change import Change
from tedd.model.graph import GROUPS, LEAVES, Node
from tedd.model.graph_type import NOTHING

_FIXED = LEAVES | {"parameter"}
"""Kinds whose place says nothing: they compute nothing there."""


def node_changes(pairs: Pairs) -> Iterator[Change]:
    old, new = pairs.flows
    for before, after in pairs.pairs:
        was, now = old.nodes[before], new.nodes[after]
        if found := _difference(pairs, was, now):
            yield Change(*found, (was.id,), (now.id,))
        if _place(pairs, OLD, before) != _place(pairs, NEW, after) and now.kind not in _FIXED:
            yield Change(
                "moved", f"{word(now)} moved to {_scope(pairs, now)}", (was.id,), (now.id,)
            )
    for kernel, merged in pairs.merged.items():
        message = _merger([old.nodes[index] for index in merged], new.nodes[kernel])
        yield Change("lowered", message, ids(merged), ids([kernel]))
    yield from _kernel_changes(pairs)
    yield from _copy_changes(pairs)
    yield from _effect_changes(pairs)


def _difference(pairs: Pairs, was: Node, now: Node) -> tuple[str, str] | None:
    old, new = pairs.flows
    types = arrow(str(was.type), str(now.type)) if types_differ(was.type, now.type) else ""
    if now.kind in LEAVES:
        subject = "constant" if now.kind == "constant" else f"input {now.name}"
        if "constant" not in (was.kind, now.kind) and was.name != now.name:
            subject += f" (was {was.name})"
        if not types and was.digest and now.digest and was.digest != now.digest:
            readers = list(dict.fromkeys(word(new.nodes[n]) for n, _ in new.uses[now.index]))
            place = f" for {some(readers)}" if readers else ""
            return "constant", f"the constant {now.type}{place} has other data"
        return ("type", f"{subject}: {types}") if types else None
    result = f"; result {types}" if types else ""
    if was.kind in GROUPS and now.kind not in GROUPS:
        return "lowered", _merger(old.graph.parts(was), now) + result
    if now.kind == "op" and now.callee and not was.callee:
        return "lowered", f"{word(was)} lowered to {now.op} {now.callee}{result}"
    if (was.kind, was.op) != (now.kind, now.op) and was.callee == now.callee != "":
        in_place = NOTHING in (was.type, now.type)
        return "replaced", f"{now.callee}: {arrow(was.op, now.op)}{'' if in_place else result}"
    both_read = was.callee in old.graph.kernels and now.callee in new.graph.kernels
    if old.ops[was.index] != new.ops[now.index] or (was.callee != now.callee and not both_read):
        return "replaced", f"{_full(was, now)} replaced by {_full(now, was)}{result}"
    absent = _absent(pairs, OLD, was, now), _absent(pairs, NEW, now, was)
    if texts := attribute_changes(was.attrs, now.attrs, absent, ("hash",)):
        implied = any("layout" in text.partition(" ")[0] for text in texts)
        implied = implied and (was.type and was.type.dtype) == (now.type and now.type.dtype)
        return "attribute", f"{word(was)}: {', '.join(texts)}{'' if implied else result}"
    if types and (_is_retyped(pairs, was, now) or not _has_other_operands(pairs, was, now)):
        return "type", f"{word(now)}: {types}"
    return None


def _absent(pairs: Pairs, side: int, node: Node, other: Node) -> str:
    """What it means that a node lacks an attribute which its partner has."""
    flow = pairs.flows[side]
    if flow.graph.dialect == "relay":
        return "default"
    # A shape or scalar that is written in place is an attribute, and any other an operand.
    operands, others = flow.operands[node.index], pairs.flows[1 - side].operands[other.index]
    if len(operands) <= len(others):
        return "unset"
    extra = (flow.nodes[n] for n in operands if pairs.partner[side].get(n) not in others)
    return f"the value of {some(list(dict.fromkeys(map(word, extra)))) or 'an operand'}"


def _merger(parts: Sequence[Node], kernel: Node) -> str:
    ops = [node for node in parts if node.kind not in (*LEAVES, "item", "tuple")]
    return f"{tally(ops)} merged into the kernel {kernel.callee}"


def _full(node: Node, other: Node) -> str:
    """A name that tells two nodes apart."""
    if word(node) != word(other):
        return word(node)
    return " ".join(filter(None, [node.op, node.callee, *[body.label for body in node.bodies]]))


def _is_retyped(pairs: Pairs, was: Node, now: Node) -> bool:
    """Whether a node gives another dtype, though it reads the same ones."""
    old, new = (
        [
            each.type and each.type.dtype
            for each in (node, *[flow.nodes[n] for n in flow.operands[node.index]])
        ]
        for flow, node in zip(pairs.flows, (was, now), strict=True)
    )
    return old[0] != new[0] and set(old[1:]) == set(new[1:])


def _has_other_operands(pairs: Pairs, was: Node, now: Node) -> bool:
    """Whether a new type may simply follow from what the node reads."""
    old, new = pairs.flows
    before, after = old.operands[was.index], new.operands[now.index]
    return len(before) != len(after) or any(
        pairs.value(OLD, a) != pairs.value(NEW, b)
        or types_differ(old.nodes[a].type, new.nodes[b].type)
        for a, b in zip(before, after, strict=True)
    )


def _place(pairs: Pairs, side: int, index: int) -> object:
    scope = pairs.flows[side].scope[index]
    return scope and (pairs.value(side, scope[0]), scope[1])


def _scope(pairs: Pairs, node: Node) -> str:
    scope = pairs.flows[NEW].scope[node.index]
    if scope is None:
        return "the top level"
    owner = pairs.flows[NEW].nodes[scope[0]]
    label = owner.bodies[scope[1]].label
    return f"the {label} branch" if label else f"the body of {word(owner)}"


def _kernel_changes(pairs: Pairs) -> Iterator[Change]:
    """Many calls share a kernel, which is compared once."""
    old, new = (flow.graph for flow in pairs.flows)
    calls = grouped(pairs.pairs, lambda p: (old.nodes[p[OLD]].callee, new.nodes[p[NEW]].callee))
    compared = {
        (was, now): sites
        for (was, now), sites in calls.items()
        if was in old.kernels and now in new.kernels
        if was == now or pairs.flows[OLD].ops[sites[0][OLD]] == pairs.flows[NEW].ops[sites[0][NEW]]
    }
    # A kernel may have changed though none of its calls is paired.
    known = {name for names in compared for name in names}
    compared |= {
        (name, name): [] for name in old.kernels if name in new.kernels and name not in known
    }
    for (was, now), sites in compared.items():
        before, after = (ids(site[side] for site in sites) for side in SIDES)
        after = after or ids(node.index for node in new.nodes if node.callee == now)
        for change in schedule_changes(old.kernels[was], new.kernels[now]):
            yield Change("kernel", f"in {now}, {change.message}", before, after)


def _copy_changes(pairs: Pairs) -> Iterator[Change]:
    for side in SIDES:
        for original, copies in grouped(pairs.copies[side], pairs.copies[side].__getitem__).items():
            many, one = ids([*copies, original]), ids([pairs.partner[side][original]])
            name = word(pairs.flows[side].nodes[original])
            if side == OLD:
                yield Change("merged", f"{len(many)} equal {name} merged into one", many, one)
            else:
                yield Change("duplicated", f"{name} now computed {len(many)} times", one, many)


def _effect_changes(pairs: Pairs) -> Iterator[Change]:
    effects = sorted(pair for pair in pairs.pairs if pairs.flows[NEW].has_effect(pair[NEW]))
    for position in out_of_order([after for _, after in effects]):
        before, after = effects[position]
        message = f"{word(pairs.flows[NEW].nodes[after])} changed places with another side effect"
        yield Change("reordered", message, ids([before]), ids([after]))

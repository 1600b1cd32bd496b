"""Ops that changed places with a call that writes to their operand, and so read other data."""

from collections.abc import Iterator, Sequence

from tedd.analysis.changes.graph.flow import GraphFlow
from tedd.analysis.changes.graph.pairs import NEW, Pairs
from tedd.analysis.changes.graph.wording import ids, word
from tedd.model.change import Change
from tedd.model.graph import Node


def write_changes(pairs: Pairs) -> Iterator[Change]:
    old, new = pairs.flows
    partner = pairs.partner[NEW]
    for was, now in pairs.pairs:
        for tensor in _written(new, new.nodes[now]):
            if partner.get(tensor) not in _written(old, old.nodes[was]):
                continue
            earlier = {reader for reader, _ in old.uses[partner[tensor]]}
            for reader in dict.fromkeys(reader for reader, _ in new.uses[tensor]):
                # The order of two side effects is compared anyway.
                is_told = new.has_effect(reader) and new.has_effect(now)
                if is_told or not _reads_data(new.nodes[reader]):
                    continue
                if partner.get(reader) in earlier and (partner[reader] < was) != (reader < now):
                    message = (
                        f"{word(new.nodes[reader])} now reads {new.nodes[tensor].name} "
                        f"{'before' if reader < now else 'after'} {word(new.nodes[now])} writes it"
                    )
                    yield Change("reordered", message, ids([partner[reader]]), ids([reader]))


def _reads_data(node: Node) -> bool:
    """A tuple or a branch only hands the tensor on."""
    return node.kind in ("op", "call")


def _written(flow: GraphFlow, call: Node) -> Sequence[int]:
    if not call.callee:
        return ()
    operands, positions = flow.operands[call.index], call.attrs.get("inplace_indices")
    if call.op == "call_tir_inplace" and isinstance(positions, tuple):
        return [operands[n] for n in positions if n in range(len(operands))]
    return [n for n in flow.graph.filled.get(call.index, ()) if n in flow.uses]

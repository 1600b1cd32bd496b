"""The changes between two Graphs: `matching` pairs their nodes, and the rest tells what differs."""

from collections.abc import Iterator

from tedd.analysis.changes.graph.bindings import dataflow_changes, writing_changes
from tedd.analysis.changes.graph.groups import NOT_MEANING, group_changes
from tedd.analysis.changes.graph.matching import match, parameters_of
from tedd.analysis.changes.graph.nodes import node_changes
from tedd.analysis.changes.graph.pairs import NEW, OLD, SIDES, Pairs
from tedd.analysis.changes.graph.regions import precision_changes, region_change
from tedd.analysis.changes.graph.symbols import with_symbols_of
from tedd.analysis.changes.graph.wording import attribute_changes, ids
from tedd.analysis.changes.graph.writes import write_changes
from tedd.analysis.changes.sequences import out_of_order
from tedd.base.memo import remembered
from tedd.base.phrases import counted, some
from tedd.model.change import Change
from tedd.model.graph import GraphData, Node


def graph_changes(before: GraphData, after: GraphData) -> list[Change]:
    """Those of the function and its inputs, then the others in program order."""
    if before is after:
        return []
    pairs = paired_graphs(before, after)
    has_bindings = before.bindings is not None and after.bindings is not None
    regions = pairs.regions()
    inner = [
        *node_changes(pairs),
        *write_changes(pairs),
        *filter(None, (region_change(pairs, region) for region in regions)),
        *precision_changes(pairs),
        *group_changes(pairs, regions),
        *(dataflow_changes(pairs) if has_bindings else ()),
    ]
    places = _places(pairs)
    inner.sort(key=lambda c: places[NEW][c.after[0]] if c.after else places[OLD][c.before[0]])
    found = [*_function_changes(before, after), *_input_changes(pairs), *inner]
    return found or ([*writing_changes(pairs)] if has_bindings else [])


@remembered(lambda before, after: (id(before), id(after)))
def paired_graphs(before: GraphData, after: GraphData) -> Pairs:
    return match(with_symbols_of(before, after), after)


def _places(pairs: Pairs) -> tuple[dict[str, float], dict[str, float]]:
    """Each node's place in the later graph. One that is gone follows the last that was kept."""
    old: dict[str, float] = {}
    place = 0
    for node in pairs.flows[OLD].nodes:
        place = pairs.partner[OLD].get(node.index, place)
        old[node.id] = place + 0.5
    return old, {node.id: node.index for node in pairs.flows[NEW].nodes}


def _function_changes(before: GraphData, after: GraphData) -> Iterator[Change]:
    if before.dialect != after.dialect:
        yield Change("dialect", f"{before.dialect.title()} became {after.dialect.title()}")
    if texts := attribute_changes(before.attrs, after.attrs, ("unset", "unset"), NOT_MEANING):
        yield Change("attribute", f"the function: {', '.join(texts)}")
    was, now = ("global_symbol" in graph.attrs for graph in (before, after))
    if was != now and before.dialect == after.dialect == "relax":
        yield Change("attribute", f"the function is now {'public' if now else 'private'}")


def _input_changes(pairs: Pairs) -> Iterator[Change]:
    def told(nodes: list[Node], what: str) -> str:
        if len(nodes) == 1:
            return f"input {nodes[0].name} {what}"
        return f"{counted(len(nodes), 'input')} {what}: {some([node.name for node in nodes])}"

    for side in SIDES:
        others, partner = pairs.flows[1 - side].nodes, pairs.partner[side]
        inputs = parameters_of(pairs.flows[side])
        if alone := [node for node in inputs if node.index not in partner]:
            kind, mine = ("removed", "added")[side], ids(node.index for node in alone)
            yield Change(kind, told(alone, kind), *((mine, ()), ((), mine))[side])
        kept = [node for node in inputs if node.index in partner]
        if bound := [node for node in kept if others[partner[node.index]].kind == "constant"]:
            what = ("bound to constant data", "made from constant data")[side]
            mine, theirs = ids(n.index for n in bound), ids(partner[n.index] for n in bound)
            yield Change("bound", told(bound, what), *((mine, theirs), (theirs, mine))[side])
    old_inputs = {node.index for node in parameters_of(pairs.flows[OLD])}
    kept = [
        n for n in parameters_of(pairs.flows[NEW]) if pairs.partner[NEW].get(n.index) in old_inputs
    ]
    ranks = [pairs.partner[NEW][node.index] for node in kept]
    if moved := out_of_order(ranks):
        nodes = [kept[position] for position in moved]
        before, after = ids(ranks[n] for n in moved), ids(node.index for node in nodes)
        yield Change("reordered", told(nodes, "moved in the signature"), before, after)

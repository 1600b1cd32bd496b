"""Nodes under construction, and what is settled last: their names and the types left unsaid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tedd.model.graph import GROUPS, Body, Node, NodeKind
from tedd.model.graph_names import UniqueNames, stem_of
from tedd.model.graph_type import UNKNOWN, Type
from tedd.readers.digests import data_digest


@dataclass(slots=True)
class Draft:
    kind: NodeKind
    op: str
    inputs: tuple[int, ...]
    type: Type | None
    attrs: Mapping[str, Any]
    callee: str
    inside: tuple[int, int] | None
    span: str
    name: str
    """The name that the program gave it, if any."""
    source: Any
    bodies: list[Body] = field(default_factory=list)


def implied_type(draft: Draft, drafts: Sequence[Draft]) -> Type | None:
    """The type that follows from a node's parts. Relay text has none for `if`, `match` or refs."""
    inputs = [drafts[index].type for index in draft.inputs]
    results = [drafts[body.result].type for body in draft.bodies]
    first = inputs[0] if inputs else None
    if draft.kind in GROUPS or draft.kind in ("if", "match"):
        return results[0] if len(set(results)) == 1 else None
    if draft.kind == "tuple" and all(part and not part.fields for part in inputs):
        # Only one level: the types of tuples of shared tuples would grow exponentially.
        return Type("tuple", fields=tuple(part or UNKNOWN for part in inputs))
    if draft.kind == "item" and first and 0 <= draft.attrs["index"] < len(first.fields):
        index: int = draft.attrs["index"]
        return first.fields[index]
    if draft.kind == "builtin" and draft.op == "ref_write":
        return Type("tuple")
    if draft.kind == "builtin" and draft.op == "ref" and first and first.kind != "ref":
        return Type("ref", fields=(first,))
    if draft.kind == "builtin" and draft.op == "ref_read" and first and first.kind == "ref":
        return first.fields[0]
    return None


def finish(drafts: Sequence[Draft], dialect: str) -> tuple[Node, ...]:
    """The nodes, named. The program's own names go first, and among them those at the top."""
    names = UniqueNames()
    # A repeated Relay name gets its counter as in TVM's text: "x", then "x1".
    separator = "" if dialect == "relay" else "_"
    given = [n for n, draft in enumerate(drafts) if draft.name]
    for n in sorted(given, key=lambda n: drafts[n].inside is not None):
        drafts[n].name = names.take(drafts[n].name, separator)
    for draft in drafts:
        if not draft.name and draft.kind == "item":
            draft.name = names.take(f"{drafts[draft.inputs[0]].name[:80]}.{draft.attrs['index']}")
        elif not draft.name:
            draft.name = names.take(draft.callee or stem_of(draft.op))
    return tuple(
        Node(
            n,
            d.name,
            d.kind,
            d.op,
            d.inputs,
            d.type,
            d.attrs,
            d.callee,
            d.inside,
            tuple(d.bodies),
            d.span,
            "" if "value" in d.attrs else data_digest(d.source),
        )
        for n, d in enumerate(drafts)
    )

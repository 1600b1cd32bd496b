"""Naming the intrinsics of tensorized blocks when the trace cannot be replayed."""

from collections import defaultdict
from typing import Any

from tedd.readers.tensorir.nest import Nest
from tedd.readers.tensorir.statements import body_text, op_of
from tedd.readers.tensorir.versions import intrinsic_body


def intrinsics_in(nest: Nest, trace: Any) -> dict[int, str]:
    """By site, the intrinsic of the trace whose body the block has. Blocks keep no other mark."""
    used = {str(inst.attrs[0]) for inst in trace.insts if inst.kind.name == "Tensorize"}
    names = defaultdict(list)
    for name in sorted(used):
        body = intrinsic_body(name)
        names[body_text(body.block.body if op_of(body) == "block" else body, {})].append(name)
    blocks = [site for site in nest.sites if used and site.op == "block"]
    found = {
        site.position: names.get(body_text(site.stmt.block.body, {}))
        for site in blocks
        if site.stmt.block.match_buffers
    }
    return {position: " or ".join(fitting) for position, fitting in found.items() if fitting}

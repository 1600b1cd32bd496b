"""Where a `split` cuts. TVM 0.19 prints that into the metadata, which most dumps leave out."""

from itertools import accumulate

from tedd.readers.graph_terms import GraphTerm, Spelled, list_value

_KEY = "indices_or_sections"


def restore_cuts(split: GraphTerm) -> None:
    """Take the missing attribute from the split's type, if that tells it."""
    cuts, axis = split.attrs.get(_KEY), split.attrs.get("axis", 0)
    if split.literals.get(_KEY) != "" or "BoxInt" not in str(cuts) or not split.type:
        return
    parts = split.type.fields
    if isinstance(cuts, tuple):
        shapes = [part.shape or () for part in parts[:-1]]
        sizes = [s[axis] for s in shapes if isinstance(axis, int) and -len(s) <= axis < len(s)]
        known = [size for size in sizes if isinstance(size, int)]
        if len(known) != len(cuts) or not known:
            return
        restored = list_value([Spelled(cut, f"box({cut})") for cut in accumulate(known)])
    else:
        restored = Spelled(len(parts), f"box({len(parts)})")
    split.attrs = {**split.attrs, _KEY: restored.value}
    split.literals = {**split.literals, _KEY: restored.text}

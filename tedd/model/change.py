"""One difference between two snapshots."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Change:
    """Something that happened to a program, in the compiler's terms.

    >>> change = tedd.diff(before, after).changes[0]  # doctest: +SKIP
    >>> change.kind, change.message  # doctest: +SKIP
    ('split', 'C: i (1024) split into i.outer (32) x i.inner (32)')
    """

    kind: str
    """A short word that programs may rely on, such as "split", "moved" or "fused"."""
    message: str
    before: tuple[str, ...] = ()
    """Ids of the stages, loops or nodes concerned in the earlier snapshot, the main one first."""
    after: tuple[str, ...] = ()
    """Likewise in the later snapshot."""

    def __str__(self) -> str:
        return self.message

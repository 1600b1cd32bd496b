"""One difference between two snapshots."""

from dataclasses import dataclass, field

from tedd.base.legible import printable, visible


@dataclass(frozen=True, slots=True)
class Change:
    """Something that happened to a program, in the compiler's terms.

    >>> before = tedd.snapshot(sch)
    >>> outer, inner = sch.split(i, [None, 32])
    >>> (change,) = tedd.diff(before, sch).changes
    >>> change.kind, change.message
    ('split', 'C: i (1024) split into i_0 (32) x i_1 (32)')
    """

    kind: str
    """A short word that programs may rely on, such as "split", "moved" or "fused"."""
    message: str
    before: tuple[str, ...] = ()
    """Ids of the stages, loops or nodes concerned in the earlier snapshot, the main one first."""
    after: tuple[str, ...] = ()
    """Likewise in the later snapshot."""
    heading: str = field(default="", compare=False, repr=False)
    """The stage's name, where the message is that and then `detail`."""
    detail: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        return printable(visible(self.message).replace("\n", "\\n"))

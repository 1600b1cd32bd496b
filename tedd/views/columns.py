"""Tables as lines of text."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """The first row is the heading. A column with nothing under it is left out.

    `right` has the positions of the columns that are set flush right.
    """
    columns = []
    for position, column in enumerate(zip(*rows, strict=True)):
        if any(column[1:]):
            pad, width = str.rjust if position in right else str.ljust, max(map(len, column))
            columns.append([pad(cell, width) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]

"""What people write in tirx and TVM never prints reads as TVM reads it."""

from dataclasses import replace

import pytest

import tedd
from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tests.tiles.support import edited, from_text, live

pytestmark = pytest.mark.current
VIEW = "mine = part.local(16)"
FETCH = "Tx.warp.copy(As, A[bx * 64 + k * 32 : bx * 64 + k * 32 + 32, :])"


def declared(snapshot):
    """TVM keeps a parent's layout where text has the plain one, which means the same."""
    statements = (stmt for stmt, _ in descend(snapshot.program.body))
    return [replace(s.buffer, layout=None) for s in statements if isinstance(s, ir.Declare)]


@pytest.mark.parametrize(
    "lines",
    [
        ["wide = As.view(8, -1)", "flat = wide.view(-1)"],
        ['tail = T.decl_buffer((64,), "float16", data=As.data, byte_offset=256)'],
        [
            'tail = T.decl_buffer((64,), "float32", data=As.data, elem_offset=64)',
            'halves = tail.view("float16")',
            'doubles = tail.view("float64")',
        ],
    ],
    ids=["inferred size", "offset in bytes", "offset in another dtype"],
)
def test_a_view_has_tvms_shape_and_offset(tmp_path, lines):
    edit = VIEW, "\n    ".join([VIEW, *lines])
    ours = declared(from_text(tmp_path, *edit))
    assert len(ours) == 1 + len(lines)
    assert ours == declared(tedd.snapshot(live(tmp_path, edited(*edit))))


@pytest.mark.parametrize("copy", ["Tx.warp.copy(As, A[:32])", "Tx.warp.copy(As[k], A[bx])"])
def test_the_axes_that_a_region_leaves_out_are_whole(tmp_path, copy):
    theirs = tedd.snapshot(live(tmp_path, edited(FETCH, copy)))
    assert tedd.diff(from_text(tmp_path, FETCH, copy), theirs).changes == ()


@pytest.mark.parametrize("statement", ["B[0, 0] = A[0]", "B[0] = A[0, 0]"])
def test_an_element_needs_every_index(tmp_path, statement):
    with pytest.raises(tedd.TeddError, match="has rank 2, and not 1"):
        from_text(tmp_path, FETCH, statement)

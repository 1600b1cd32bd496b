"""What a diff says of two tile programs."""

import re

import pytest

import tedd
from tests.tiles.support import RELAY, from_text

SQRT = "Tx.warp.sqrt(part, part)"
ROWS = "(32, 16):(1@laneid, 1)"


@pytest.mark.parametrize(
    ("edits", "kind", "message"),
    [
        (("sqrt", "exp"), "operation", "`sqrt part -> part` became `exp part -> part`"),
        (
            ("Tx.warp.sqrt", "Tx.cta.sqrt"),
            "operation",
            "`sqrt part -> part` is now carried out by a block, and not by a warp",
        ),
        (
            (SQRT, "Tx.warp.sqrt(part[0:16, :], part[0:16, :])"),
            "tile",
            "`sqrt part -> part` became `sqrt part[0:16, 0:16] -> part[0:16, 0:16]`",
        ),
        (
            (SQRT, "Tx.warp.sqrt(part, As)"),
            "body",
            "`sqrt part -> part` became `sqrt As -> part`",
        ),
        (
            ("TileLayout(S[32, 16])", "TileLayout(S[(32, 16) : (1, 32)])"),
            "layout",
            "As: layout row-major -> (32, 16):(1, 32)",
        ),
        (("1 @ laneid", "2 @ laneid"), "layout", f"part: layout {ROWS} -> (32, 16):(2@laneid, 1)"),
        (("warp_id([2])", "warp_id([4])"), "extent", "warp = warp_id(2) -> warp = warp_id(4)"),
        (
            ("in range(2)", 'in T.serial(2, annotations={"num_stages": 3})'),
            "pipeline",
            "k: pipeline stages none -> 3",
        ),
        (
            ("T.cuda.cta_sync()\n        if", "if"),
            "removed",
            "`cuda.cta_sync()` removed",
        ),
        (
            ("layout=ROWS", "layout=ROWS, allocated_addr=[64]"),
            "buffer",
            "part: address none -> [64]",
        ),
    ],
)
def test_one_edit_is_one_change(tmp_path, edits, kind, message):
    first, *others = tedd.diff(from_text(tmp_path), from_text(tmp_path, *edits)).changes
    assert (first.kind, first.message) == (kind, message)
    assert first.before or first.after
    # A view of a buffer follows it.
    assert all(other.message.startswith(("mine", "view mine")) for other in others)


def test_no_edit_of_a_number_goes_untold(tmp_path):
    before = from_text(tmp_path)
    numbers = list(re.finditer(r"(?<![\w.])\d+", RELAY))
    assert len(numbers) > 25
    for found in numbers:
        text = f"{RELAY[: found.start()]}{int(found[0]) + 1}{RELAY[found.end() :]}"
        after = from_text(tmp_path, RELAY, text)
        assert tedd.diff(before, after).changes, text


def test_other_names_are_no_change(tmp_path):
    renamed = from_text(tmp_path, "As", "staged", "bx", "block")
    assert str(tedd.diff(from_text(tmp_path), renamed)) == "No changes."


@pytest.mark.current
def test_another_tile_size_is_told_of_the_buffer_and_of_the_grid():
    from tests.cases.tirx_kernels import elementwise

    told = [(c.kind, c.message) for c in tedd.diff(elementwise(), elementwise(tile=64)).changes]
    assert ("tile", "As: float32[32, 32] -> float32[64, 64]") in told
    assert {kind for kind, _ in told} == {"tile", "extent"}

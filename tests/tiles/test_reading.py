"""Tile programs as stages: from text with no TVM, and from TVM's own objects."""

import pytest

import tedd
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.effects import EFFECTS
from tedd.ir.walks import descend
from tedd.readers.tir.statements import lift_function
from tests.tiles.support import RELAY, edited, from_text, live, saved, sources, stage

SQRT, BARRIER = "Tx.warp.sqrt(part, part)", "T.cuda.cta_sync()"
FETCH = "Tx.warp.copy(As, A[0:32, :])"


def test_an_operation_is_a_stage_with_a_body_a_scope_and_what_it_touches(tmp_path):
    snap = from_text(tmp_path)
    copy = stage(snap, "copy to As")
    assert copy.compute == "copy A[bx*64 + k*32:+32, 0:16] -> As"
    assert (copy.op, copy.level, copy.scope) == ("tile", "warp", "shared")
    assert [access.region for access in copy.reads] == ["[bx*64 + k*32:+32, 0:16]"]
    assert sources(snap, "copy to part") == ["copy to As"]
    assert [each.name for each in snap.stages if each.placement == "input"] == ["A"]
    assert [each.name for each in snap.stages if each.is_output] == ["copy to B"]


def test_a_store_through_a_view_writes_its_owner(tmp_path):
    snap = from_text(tmp_path)
    (store,) = (n for n, each in enumerate(snap.stages) if each.op == "store")
    assert [tensor.name for tensor in snap.stages[store].outputs] == ["part"]
    assert (store, 0) in stage(snap, "copy to B").inputs


@pytest.mark.parametrize(
    ("call", "body", "reads_old_value"),
    [
        ("sum(part, As, [1])", "sum As -> part (axes=[1])", False),
        ("sum(part, As, accum=True)", "sum As, part -> part (accum=True)", True),
        ("gemm(part, As, As, part)", "gemm As, As -> part", False),
        ("gemm(part, As, As, part, beta=1.0)", "gemm As, As, part -> part (beta=1.0)", True),
        ("zero(part)", "zero -> part", False),
        ("exp(part)", "exp part -> part", True),
    ],
)
def test_an_operation_reads_its_target_only_if_it_adds_to_it(tmp_path, call, body, reads_old_value):
    snap = from_text(tmp_path, SQRT, f"Tx.warp.{call}")
    (found,) = (each for each in snap.stages if each.compute == body)
    assert ("copy to part" in sources(snap, found.name)) == reads_old_value


@pytest.mark.parametrize(
    ("rows", "found"),
    [(":", ["zero As"]), ("0:16", ["copy to As", "zero As"]), ("lane", ["copy to As", "zero As"])],
)
def test_a_write_in_a_branch_hides_earlier_ones_from_the_rest_of_it(tmp_path, rows, found):
    branch = f"if warp == 1 and lane < 4:\n            Tx.zero(As[{rows}, :])"
    snap = from_text(tmp_path, "if warp == 1:", branch)
    assert sources(snap, "copy to part") == found


def test_an_operation_that_is_not_in_the_table_is_opaque(tmp_path):
    snap = from_text(tmp_path, SQRT, "Tx.warp.shuffle(part, As)")
    found = stage(snap, "shuffle")
    assert found.compute == "shuffle part, As"
    assert [tensor.name for tensor in found.outputs] == ["part", "As"]
    notes = [each for each in tedd.check(snap) if "shuffle" in each.message]
    assert [each.code for each in notes] == ["partly-checked"]


@pytest.mark.parametrize(
    ("call", "op", "level"),
    [
        (BARRIER, "barrier", "block"),
        ("T.cuda.warp_sync()", "barrier", "warp"),
        ('T.ptx.bar(T.uint32(0), "", "sync", "")', "barrier", "block"),
        ("T.ptx.bar.sync(0, 32)", "signal", None),
        ("T.ptx.cp_async.wait_group(0)", "signal", None),
        ('T.cuda.printf("bar")', "evaluate", None),
    ],
)
def test_barriers_are_told_from_other_calls(tmp_path, call, op, level):
    last = from_text(tmp_path, BARRIER, call).stages[-1]
    assert (last.op, last.level) == (op, level)


@pytest.mark.parametrize(
    ("test", "is_role"),
    [("warp == 0", True), ("lane < 16", True), ("bx == 0", False), ("warp + k == 1", False)],
)
def test_a_role_is_a_branch_that_asks_only_for_the_thread(tmp_path, test, is_role):
    snap = from_text(tmp_path, "warp == 0", test)
    assert bool(next(s for s in snap.stages if s.op == "if").annotated("role")) == is_role


@pytest.mark.parametrize("second", ["else:", "if warp == 0:"])
def test_a_role_reads_what_one_beside_it_writes_though_that_comes_later(tmp_path, second):
    loop = RELAY[RELAY.index("    for k") :]
    roles = (
        f"    if warp == 1:\n        Tx.warp.copy(part, As)\n{{}}    {second}\n        {FETCH}\n"
    )
    assert sources(from_text(tmp_path, loop, roles.format("")), "copy to part") == ["copy to As"]
    if second != "else:":
        parted = from_text(tmp_path, loop, roles.format(f"    {BARRIER}\n"))
        assert sources(parted, "copy to part") == []
        in_turn = from_text(tmp_path, loop, roles.format("").replace("warp == 1", "warp == 0"))
        assert sources(in_turn, "copy to part") == []


def test_a_tile_program_is_saved_whole(tmp_path):
    snap = from_text(tmp_path)
    snap.save(tmp_path / "kernel.json")
    again = tedd.load(tmp_path / "kernel.json")
    assert again == snap
    assert again.language == "tirx"
    assert str(tedd.draw(again)) == str(tedd.draw(snap))


@pytest.mark.current
@pytest.mark.parametrize(
    "edits",
    [
        (),
        (SQRT, "Tx.warp.select(part, As, T.float32(0), lambda i, j: i < j)"),
        (SQRT, 'Tx.warp.sum(part, As, [1], accum=True, dispatch="local", depth=2)'),
        ("layout=TileLayout(S[32, 16])", "allocated_addr=[64]"),
        ("layout=ROWS", "layout=ROWS, allocated_addr=[64]"),
    ],
)
def test_text_as_written_and_as_printed_is_the_program_that_tvm_makes(tmp_path, edits):
    func = live(tmp_path, edited(*edits))
    lines = [
        [(each.name, each.compute, each.level) for each in tedd.load(saved(tmp_path, text)).stages]
        for text in (edited(*edits), func.script())
    ]
    snap = tedd.snapshot(func)
    assert lines == [[(each.name, each.compute, each.level) for each in snap.stages]] * 2
    assert str(tedd.diff(snap, tedd.load(saved(tmp_path, func.script())))) == "No changes."


@pytest.mark.current
def test_the_table_has_every_operation_that_tvm_has():
    import tvm

    names = (name for name in tvm.ir.Op.list_op_names() if name.startswith(tiles.TIRX_OPERATION))
    assert {name.removeprefix(tiles.TIRX_OPERATION) for name in names} <= {
        *EFFECTS["tirx"],
        tiles.COMPOSED,
    }


@pytest.mark.current
def test_the_samples_are_known_throughout_and_write_what_tvm_says(tmp_path):
    from tvm.tirx import TilePrimitiveCall

    from tests.cases.tirx_kernels import KERNELS

    def calls(stmt):
        if isinstance(stmt, TilePrimitiveCall):
            yield TilePrimitiveCall.downcast(stmt)
        parts = [getattr(stmt, name, None) for name in ("body", "then_case", "else_case")]
        for part in (*getattr(stmt, "seq", ()), *(each for each in parts if each is not None)):
            yield from calls(part)

    for func in (*(kernel() for kernel in KERNELS), live(tmp_path, RELAY)):
        statements = [stmt for stmt, _ in descend(lift_function(func).program.body)]
        assert not any(isinstance(stmt, ir.Unknown) for stmt in statements)
        ours = [stmt for stmt in statements if isinstance(stmt, ir.TileOp)]
        assert ours
        for op, call in zip(ours, calls(func.body), strict=True):
            assert [r.buffer.name for r in tiles.writes(op)] == [r.source.name for r in call.dsts]


def test_text_has_an_operation_write_a_tile_of_one_element(tmp_path):
    one = 'mine = part.local(16)\n    one = T.alloc_buffer((1,), "float32", scope="local")'
    summed = "Tx.sum(one, mine)\n            Tx.copy(B[0, 0:1], one)"
    snap = from_text(tmp_path, "mine = part.local(16)", one, "Tx.warp.sqrt(part, part)", summed)
    assert "copy one -> B[0, 0]" in [each.compute for each in snap.stages]
    assert stage(snap, "sum to one").compute == "sum mine -> one"

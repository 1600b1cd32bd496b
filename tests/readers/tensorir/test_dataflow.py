import pytest

from tests.readers.tensorir.support import block, edges, lowered, s_tir, script, stage, tir

pytestmark = pytest.mark.tvm

from tvm import te

import tedd
from tedd.model.schedule import Access
from tests.cases import dlight, tensorir


def program(*blocks, shared_loop=False):
    """A function of one-line blocks over `v`, each given as (name, extent, statement)."""
    lines = [
        'def main(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32")):',
        '    X = T.alloc_buffer((8,), "int32")',
    ]
    for n, (name, extent, statement) in enumerate(blocks):
        lines += [] if shared_loop and n else [f"    for i in range({extent}):"]
        lines += [
            f'        with T.block("{name}"):',
            f"            v = T.axis.spatial({extent}, i)",
            f"            {statement}",
        ]
    return tedd.snapshot(script("\n".join(lines)))


def inputs(snap):
    return [s.name for s in snap.stages if s.placement == "input"]


def test_init_feeds_the_update_and_only_the_update_feeds_the_consumer():
    snap = tedd.snapshot(tensorir.cpu_matmul())
    assert edges(snap) == {"C_init": [], "C_update": ["A", "B", "C_init"], "C_local": ["C_update"]}
    init, update = stage(snap, "C_init").outputs[0], stage(snap, "C_update").outputs[0]
    assert (init.same_buffer, update.same_buffer) == (None, (2, 0))
    assert init.bytes == update.bytes == 512


def test_regions_name_the_iterators_that_they_depend_on():
    c = stage(tedd.snapshot(tensorir.gpu_matmul()), "C")
    assert c.reads == (Access("[v_i, v_k]", (0, 2)), Access("[v_k, v_j]", (1, 2)))
    assert c.writes == (Access("[v_i, v_j]", (0, 1)),)
    d = stage(tedd.snapshot(tensorir.stencil_compute_at()), "D")
    assert d.reads == (Access("[v_i:v_i + 3]", (0,)),)


def test_a_parameter_updated_in_place_is_an_input_and_an_output():
    snap = program(("double", 8, "A[v] = A[v] * 2"), ("copy", 8, "B[v] = A[v]"))
    assert edges(snap) == {"double": ["A"], "copy": ["double"]}
    assert stage(snap, "double").is_output
    assert stage(snap, "double").outputs[0].same_buffer == (0, 0)


def test_partial_writers_all_reach_a_reader_of_the_whole():
    snap = program(
        ("low", 4, "B[v] = 0"),
        ("high", 4, "B[v + 4] = 1"),
        ("all", 8, "A[v] = B[v]"),
        ("tail", 2, "X[v] = B[v + 6]"),
    )
    assert edges(snap) == {"low": [], "high": [], "all": ["high", "low"], "tail": ["high"]}
    assert inputs(snap) == []


@pytest.mark.parametrize(
    ("extent", "statement", "reaching"),
    [
        (8, "X[v] = 1", ["second"]),
        (4, "X[v] = X[v] + 1", ["first", "second"]),
        (4, "X[v * 2 + 1] = 1", ["first", "second"]),
        (8, "if A[v] > 0: X[v] = 1", ["first", "second"]),
        (8, "T.where(i % 2 == 0); X[v] = 1", ["first", "second"]),
        (8, "T.where(i < 5); X[v] = 1", ["first", "second"]),
        (8, "X[A[v]] = 1", ["first", "second"]),
    ],
)
def test_a_write_hides_an_earlier_one_only_if_it_surely_covers_it(extent, statement, reaching):
    snap = program(
        ("first", 8, "X[v] = 0"), ("second", extent, statement), ("use", 8, "B[v] = X[v]")
    )
    assert edges(snap)["use"] == reaching


def test_a_later_write_reaches_the_next_round_of_a_loop():
    snap = program(("read", 7, "X[v] = B[v]"), ("write", 7, "B[v + 1] = X[v]"), shared_loop=True)
    assert edges(snap) == {"read": ["B", "write"], "write": ["read"]}


def test_rounds_that_touch_different_elements_make_no_cycle():
    snap = program(("read", 8, "X[v] = B[v]"), ("write", 8, "B[v] = X[v] + 1"), shared_loop=True)
    assert edges(snap) == {"read": ["B"], "write": ["read"]}


def test_a_symbolic_reduction_needs_no_input_for_its_result():
    n, m = te.var("n"), te.var("m")
    a, k = te.placeholder((n, m), name="A"), te.reduce_axis((0, m), name="k")
    b = te.compute((n,), lambda i: te.sum(a[i, k], axis=k), name="B")
    sch = s_tir.Schedule(te.create_prim_func([a, b]))
    i, k = sch.get_loops(block(sch, "B"))
    sch.split(i, [None, 8])
    sch.decompose_reduction(block(sch, "B"), k)
    snap = tedd.snapshot(sch)
    assert (inputs(snap), edges(snap)) == (["A"], {"B_init": [], "B_update": ["A", "B_init"]})


def test_an_extern_call_is_linked_to_its_buffers():
    a = te.placeholder((8,), name="A")
    b = te.extern((8,), [a], lambda ins, outs: tir.call_packed("f", ins[0], outs[0]), name="B")
    snap = tedd.snapshot(te.create_prim_func([a, te.compute((8,), lambda i: b[i], name="C")]))
    assert (edges(snap)["B"], edges(snap)["C"]) == (["A"], ["B"])


def test_a_lowered_reduction_has_the_same_inputs():
    module = lowered(tensorir.gpu_matmul().mod)
    name = max((var.name_hint for var in module.get_global_vars()), key=len)
    snap = tedd.snapshot(module, function=name)
    assert sorted(inputs(snap)) == ["A", "B"]
    assert {s.name for s in snap.stages if s.is_output} == {"C"}
    assert [snap.stages[writer].name for writer, _ in snap.stages[-1].inputs] == [
        "C",
        "A_shared",
        "B_shared",
    ]


@pytest.mark.parametrize("case", tensorir.CASES + dlight.CASES)
def test_scheduling_adds_no_cycle_no_input_and_no_dead_block(case):
    seen = []
    snap = tedd.snapshot(case(seen))
    assert inputs(snap) == inputs(tedd.snapshot(seen[0]))
    assert all(writer < n for n, s in enumerate(snap.stages) for writer, _ in s.inputs)
    read = {writer for s in snap.stages for writer, _ in s.inputs}
    assert all(n in read or s.is_output for n, s in enumerate(snap.stages) if s.outputs)

"""TVM's lowering is the oracle for loop nests, sizes and launch shapes."""

import pytest
from hypothesis import assume, given, settings

from tests.support import only_te

pytestmark = only_te()

import tvm
from tvm import relay
from tvm.relay import testing

import tedd
from tests.cases import te_schedules as cases
from tests.cases import workloads
from tests.pictures import edges
from tests.readers.te import oracle
from tests.readers.te.random_schedules import schedules

LOWERABLE = {name: make for name, make in cases.CASES.items() if not name.startswith("bad_")}
LOWERABLE |= {"hwcn": workloads.conv2d_hwcn, "winograd": workloads.winograd}
# Lowering rewrites these: stores go to the scan's buffer, into an intrinsic, or to a hybrid body.
REWRITTEN = {"scan", "env_threads", "tensorize", "extern", "hybrid"}


def assert_same_nests(sch):
    snap = tedd.snapshot(sch)
    expected = oracle.lowered_nests(sch)
    computed = [
        n for n, s in enumerate(snap.stages) if s.op == "compute" and s.placement != "inline"
    ]
    assert sorted(expected) == computed
    for number in computed:
        stage = snap.stages[number]
        if not any(loop.reduces and loop.thread for loop in stage.itervars):
            assert oracle.snapshot_nest(snap, number) == expected[number], stage.name


def assert_same_buffers(sch):
    snap = tedd.snapshot(sch)
    expected = oracle.allocations(oracle.lowered(sch))
    ours = {t.name: (t.scope, t.bytes) for stage in snap.stages for t in stage.outputs}
    known = {name for name, (_, size) in ours.items() if size is not None} & set(expected)
    assert {name: ours[name] for name in known} == {name: expected[name] for name in known}


@pytest.mark.parametrize("case", sorted(LOWERABLE.keys() - REWRITTEN))
def test_nests(case):
    assert_same_nests(LOWERABLE[case]())


@pytest.mark.parametrize("case", sorted(LOWERABLE.keys() - {"same_tensor_names"}))
def test_buffers(case):
    assert_same_buffers(LOWERABLE[case]())


@given(schedules())
@settings(max_examples=120)
def test_random_schedules(sch):
    assume(tedd.snapshot(sch).failure is None)
    assert_same_nests(sch)
    assert_same_buffers(sch)


@pytest.mark.parametrize("case", [n for n in LOWERABLE if "cuda" in n or n in ("hwcn", "winograd")])
def test_launch_shapes(case):
    sch = LOWERABLE[case]()
    kernels = []

    def visit(stmt, launch):
        if isinstance(stmt, tvm.tir.AttrStmt) and stmt.attr_key == "thread_extent":
            if launch is None:
                kernels.append(launch := {})
            launch[stmt.node.thread_tag] = int(stmt.value)
        for child in getattr(stmt, "seq", None) or [getattr(stmt, "body", None)]:
            if child is not None:
                visit(child, launch)

    visit(oracle.lowered(sch).body, None)
    tags = [f"{kind}Idx.{axis}" for kind in ("block", "thread") for axis in "xyz"]
    expected = [tuple(launch.get(tag, 1) for tag in tags) for launch in kernels]
    assert [kernel.grid + kernel.block for kernel in tedd.snapshot(sch).kernels] == expected


def test_every_schedule_of_mobilenet():
    built = []
    create = tvm.te.create_schedule

    def keep(ops):
        built.append(create(ops))
        return built[-1]

    mod = tvm.IRModule.from_expr(testing.mobilenet.mobile_net())
    quick = tvm.transform.PassContext(opt_level=3, disabled_pass=["tir.UnrollLoop"])
    with pytest.MonkeyPatch.context() as patch, quick:
        patch.setattr(tvm.te, "create_schedule", keep)
        relay.build(mod, "llvm")
    assert len(built) > 20
    for sch in built:
        snap = tedd.snapshot(sch)
        assert snap.ranges == "exact"
        assert not [finding for finding in tedd.check(snap, "llvm") if finding.severity == "error"]
        for view in ("tree", "itervars", "dataflow"):
            figure = tedd.draw(snap, view)
            assert figure.svg.count('class="edge"') == len(edges(figure.dot))


@pytest.mark.parametrize(
    "tags",
    [
        ("vthread",),
        ("cthread",),
        ("blockIdx.x", "vthread"),
        ("vthread", "threadIdx.x"),
        ("threadIdx.x", "blockIdx.x"),
    ],
)
def test_the_innermost_real_thread_decides_the_scope(tags):
    s, _, B, C = cases._chain()
    loops = s[C].split(C.op.axis[0], 4)
    for loop, tag in zip(loops, tags, strict=False):
        s[C].bind(loop, tvm.te.thread_axis(tag))
    s[B].compute_at(s[C], loops[1])
    assert_same_buffers(s)


def test_a_scan_holds_only_what_is_read():
    te = tvm.te
    x, state = (te.placeholder((16, 32), name=name) for name in ("x", "state"))
    init = te.compute((1, 32), lambda _, i: x[0, i], name="init")
    update = te.compute((16, 32), lambda t, i: state[t - 1, i] + x[t, i], name="update")
    scan = te.scan(init, update, state, inputs=[x])
    out = te.compute((32,), lambda i: scan[9, i], name="out")
    s = te.create_schedule(out.op)
    s[scan].compute_at(s[out], s[out].split(out.op.axis[0], 8)[0])
    (held,) = (stage.outputs[0] for stage in tedd.snapshot(s).stages if stage.op == "scan")
    assert held.region == (10, 8)
    assert_same_buffers(s)


def test_bfloat16_is_a_lower_bound():
    a = tvm.te.placeholder((8,), "bfloat16", name="A")
    b = tvm.te.compute((8,), lambda i: a[i], name="B")
    s = tvm.te.create_schedule(tvm.te.compute((8,), lambda i: b[i], name="C").op)
    assert oracle.allocations(oracle.lowered(s)) == {"B": ("global", 32)}
    tensors = [stage.outputs[0] for stage in tedd.snapshot(s).stages]
    assert [(t.bytes, t.at_least) for t in tensors] == [(16, False), (16, True), (16, False)]

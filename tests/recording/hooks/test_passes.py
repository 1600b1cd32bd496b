import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

import threading

from tvm.ir.instrument import PassTimingInstrument, pass_instrument
from tvm.ir.transform import PassContext, Sequential, module_pass

import tedd
from tedd.readers.tir.live import address
from tedd.readers.versions import find_pass
from tests.cases import tensorir
from tests.recording.hooks.support import messages, names, only, recording


def module():
    return tensorir.split_with_tail().mod


def a_pass(name, work=lambda mod: mod):
    return module_pass(lambda mod, _: work(mod), opt_level=0, name=name)


def fail(_):
    raise ValueError("no good")


def build(mod):
    return getattr(tvm, "compile", tvm.build)(mod, target="llvm")


@pass_instrument
class Witness:
    def __init__(self):
        self.calls = []

    def enter_pass_ctx(self):
        self.calls.append("enter")

    def exit_pass_ctx(self):
        self.calls.append("exit")

    def should_run(self, mod, info):
        return info.name != "Vetoed"

    def run_before_pass(self, mod, info):
        self.calls.append(str(info.name))


def test_nesting_duration_and_what_is_hidden():
    mod = module()
    with recording() as trace:
        Sequential([a_pass("Idle"), find_pass("ConvertBlocksToOpaque")], name="Both")(mod)
    assert [(step.depth, step.changed) for step in trace.steps] == [(0, 1), (1, 0), (1, 1)]
    assert trace.steps[0].duration >= trace.steps[1].duration + trace.steps[2].duration > 0
    assert trace.steps[0].source.file == __file__
    assert "Idle" not in str(trace)
    assert "Idle · no change" in trace.text(unchanged=True)
    assert str(trace).count("B[i_0 * 4 + i_1]") == 1


def test_a_change_that_no_snapshot_shows_is_still_a_change():
    mod = module()
    with recording() as trace:
        a_pass("Mark", lambda mod: mod.with_attr("mark", 1))(mod)
    assert trace.steps[0].changed
    assert messages(trace.steps[0]) == ["the module's attributes changed"]


def test_changed_agrees_with_the_text_through_a_whole_build():
    @pass_instrument
    class Texts:
        def __init__(self):
            self.pairs, self.running = [], []

        def run_before_pass(self, mod, info):
            self.running.append([mod.script()])
            self.pairs.append(self.running[-1])

        def run_after_pass(self, mod, info):
            self.running.pop().append(mod.script())

    mod, texts = module(), Texts()
    with recording() as trace, PassContext(instruments=[texts]):
        build(mod)
    *passes, last = trace.steps
    assert (len(passes), last.kind) == (len(texts.pairs), "codegen")
    assert len(passes) > 40
    for step, (before, after) in zip(passes, texts.pairs, strict=True):
        # This one changes something that TVM does not print.
        assert step.changed == (before != after) or "FP8Storage" in step.name, step.name
        assert bool(step.changes) == step.changed


def test_a_pass_that_changes_its_module_in_place():
    def add_function(mod):
        mod["other"] = mod["main"].without_attr("global_symbol")
        return mod

    mod = module()
    with recording() as trace:
        a_pass("InPlace", add_function)(mod)
    (step,) = trace.steps
    assert (list(step.functions_before), list(step.functions)) == (["main"], ["main", "other"])
    assert messages(step) == ["other: function added"]


def test_modules_and_functions_added_by_hand():
    mod, trace = module(), tedd.Trace()
    trace.add(mod, "module")
    trace.add(mod.with_attr("mark", 1), "marked")
    trace.add(mod["main"], "function")
    mod["other"] = mod["main"].without_attr("global_symbol")
    trace.add(mod, "grown")
    assert [messages(step) for step in trace.steps] == [
        [],
        ["the module's attributes changed"],
        [],
        ["other: function added"],
    ]
    assert list(trace.steps[0].functions) == ["main"]


def test_modules_stay_apart():
    one, other = module(), module()
    with recording() as trace:
        for mod in (one, other, one):
            a_pass("Idle")(mod)
    assert [step.subject for step in trace.steps] == ["module 1", "module 2", "module 1"]


@pytest.mark.parametrize("order", ["context outside", "context inside", "made before"])
def test_the_users_instruments_notice_nothing(order):
    mod, witness, trace = module(), Witness(), tedd.Trace()
    pipeline = Sequential([a_pass("Kept"), a_pass("Vetoed"), a_pass("Off")], name="All")
    instruments = [witness, PassTimingInstrument()]

    def context():
        return PassContext(instruments=instruments, disabled_pass=["Off"])

    if order == "context outside":
        with context() as used:
            with trace:
                pipeline(mod)
            timings = PassTimingInstrument.render()
    else:
        used = context() if order == "made before" else None
        with trace, used or context() as used:
            pipeline(mod)
            timings = PassTimingInstrument.render()
    assert names(trace) == ["All", "Kept"]
    assert witness.calls == ["enter", "All", "Kept", "exit"]
    assert "Kept" in timings
    assert len(used.instruments) == 2


def test_overriding_the_instruments_does_not_stop_the_recording():
    mod, witness = module(), Witness()
    with recording() as trace, PassContext() as context:
        context.override_instruments([witness])
        a_pass("Seen")(mod)
    assert names(trace) == ["Seen"]
    assert witness.calls == ["enter", "Seen", "exit"]
    assert len(context.instruments) == 1


def test_a_failed_pass_is_the_last_step():
    mod = module()
    pipeline = Sequential(
        [find_pass("ConvertBlocksToOpaque"), a_pass("Bad", fail), a_pass("Never")]
    )
    with pytest.raises(ValueError, match="no good"), recording() as trace:
        pipeline(mod)
    assert [bool(step.error) for step in trace.steps] == [True, False, True]
    last = trace.steps[-1]
    assert (last.name, last.changed) == ("Bad", False)
    assert "no good" in last.error
    assert last.snapshot == trace.steps[1].snapshot == trace.steps[0].snapshot
    assert str(trace).count("no good") == 1


def test_a_pass_that_fails_after_running_others_is_still_last():
    mod = module()
    with pytest.raises(ValueError, match="no good"), recording() as trace:
        a_pass("Bad", lambda mod: fail(a_pass("Good")(mod)))(mod)
    assert [(s.name, s.depth, bool(s.error)) for s in trace.steps] == [
        ("Bad", 0, True),
        ("Good", 1, False),
        ("Bad", 1, True),
    ]


@pytest.mark.parametrize("seen", [True, False])
def test_recording_goes_on_after_a_caught_failure(seen):
    mod = module()
    unwrapped = tvm.transform.Pass.__call__
    with recording() as trace:
        with pytest.raises(ValueError, match="no good"):
            (tvm.transform.Pass.__call__ if seen else unwrapped)(a_pass("Bad", fail), mod)
        a_pass("Next")(mod)
    assert [(step.name, step.depth) for step in trace.steps] == [("Bad", 0), ("Next", 0)]
    assert ("no good" if seen else "caught before") in trace.steps[0].error
    assert trace.steps[1].error is None


def test_a_later_exception_is_not_blamed_on_a_pass():
    mod, unwrapped = module(), tvm.transform.Pass.__call__
    with pytest.raises(KeyError), recording() as trace:
        with pytest.raises(ValueError, match="no good"):
            unwrapped(a_pass("Bad", fail), mod)
        raise KeyError("unrelated")
    assert "caught before" in trace.steps[-1].error


def test_a_pass_that_fails_inside_a_build():
    mod = module()

    @pass_instrument
    class Saboteur:
        def run_after_pass(self, mod, info):
            if "VectorizeLoop" in info.name:
                fail(mod)

    with recording() as trace, PassContext(instruments=[Saboteur()]):
        with pytest.raises(ValueError, match="no good"):
            build(mod)
        assert "VectorizeLoop" in trace.steps[-1].name
    assert all("no good" in step.error for step in trace.steps if step.error)


def test_tvm_is_as_before_on_exit():
    owners = [PassContext, tvm.transform.Pass, tensorir.Schedule]
    if hasattr(tvm.te, "Stage"):
        owners += [tvm.te.Stage, tvm.te.Schedule, tvm.te.schedule, tvm.driver._ffi_api]
    before = [dict(vars(owner)) for owner in owners]
    with pytest.raises(KeyboardInterrupt), recording() as trace, recording():
        raise KeyboardInterrupt
    a_pass("Later")(module())
    assert [dict(vars(owner)) for owner in owners] == before
    assert not PassContext.current().instruments
    assert trace.steps == []


def test_nested_traces_each_hear_their_own_block():
    mod = module()
    with recording() as outer:
        a_pass("One")(mod)
        with recording() as inner:
            a_pass("Two")(mod)
        a_pass("Three")(mod)
        with pytest.raises(tedd.TeddError, match="recording already"), outer:
            pass
    assert (names(outer), names(inner)) == (["One", "Two", "Three"], ["Two"])


def test_threads_are_recorded_apart():
    mod, theirs = module(), tedd.Trace()
    entered, left = threading.Event(), threading.Event()

    def work():
        a_pass("Unrecorded")(module())
        with theirs:
            entered.set()
            left.wait()
            a_pass("Theirs")(module())

    thread = threading.Thread(target=work)
    with recording() as ours:
        thread.start()
        entered.wait(60)
        a_pass("Ours")(mod)
    left.set()
    thread.join()
    assert (names(ours), names(theirs)) == (["Ours"], ["split", "vectorize", "Theirs"])


def test_primitives_inside_a_pass_are_nested_in_it():
    mod = module()
    with recording() as trace:
        a_pass("Schedules", lambda _: module())(mod)
    assert [(s.name, s.depth) for s in trace.steps] == [
        ("Schedules", 0),
        ("split", 1),
        ("vectorize", 1),
    ]


@pytest.mark.current
def test_a_relax_model_has_graphs_and_kernels():
    from tvm import relax
    from tvm.relax.frontend import nn

    class Model(nn.Module):
        def main(self, x):
            return nn.op.relu(x + x)

    mod, _ = Model().export_tvm({"main": {"x": nn.spec.Tensor([4, 8], "float32")}})
    with recording() as trace:
        fused = relax.get_pipeline("zero")(mod)
    assert only(trace, "LegalizeOps").changed_functions == ("main", "add", "relu")
    assert any("fused" in message for message in messages(only(trace, "FuseOps")))
    assert trace.steps[0].snapshot == tedd.snapshot(fused)
    assert list(trace.steps[0].snapshot.kernels) == ["fused_add_relu"]


@pytest.mark.te
def test_a_relay_build_has_passes_and_topi_schedules():
    from tvm import relay

    x = relay.var("x", shape=(4, 8))
    mod = tvm.IRModule.from_expr(relay.nn.relu(x + x))
    with recording() as trace, PassContext(opt_level=3):
        relay.build(mod, "llvm")
    fusing = next(step for step in trace.steps if step.name == "FuseOps")
    assert any("fused" in message for message in messages(fusing))
    primitives = [step for step in trace.steps if step.kind == "primitive"]
    assert primitives
    assert all(step.depth and step.snapshot for step in primitives)
    assert not any(step.error for step in trace.steps)


def test_a_trace_may_begin_and_end_inside_an_instrument():
    mod, trace, witness = module(), tedd.Trace(), Witness()

    @pass_instrument
    class Dump:
        def run_before_pass(self, mod, info):
            with trace:
                self.litter = [tvm.runtime.convert([mod] * n) for n in range(8)]

    with PassContext(instruments=[Dump(), witness]) as context:
        array = address(context.instruments)
        for _ in range(10):
            a_pass("Idle")(mod)
        assert address(context.instruments) == array
    assert witness.calls == ["enter", *["Idle"] * 10, "exit"]


def test_two_threads_may_share_a_context():
    mod, context, theirs = module(), PassContext(), tedd.Trace()
    entered, left = threading.Event(), threading.Event()

    def work():
        with theirs, context:
            pipeline = Sequential([a_pass("Waits", wait), a_pass("Theirs")], name="Both")
            pipeline(tvm.IRModule({}))

    def wait(mod):
        entered.set()
        left.wait(60)
        return mod

    thread = threading.Thread(target=work)
    thread.start()
    entered.wait(60)
    with recording() as ours, context:
        a_pass("Ours")(mod)
    left.set()
    thread.join()
    assert (names(ours), names(theirs)) == (["Ours"], ["Both", "Waits", "Theirs"])
    assert not context.instruments


def suspended(trace):
    with trace:
        yield


def test_a_block_in_a_generator_outlives_the_context_that_it_began_under():
    mod, trace = module(), tedd.Trace()
    block = suspended(trace)
    with PassContext():
        next(block)
    a_pass("Later")(mod)
    block.close()
    assert (names(trace), trace.error, trace.notes) == (["Later"], None, [])
    assert not PassContext.current().instruments


def test_a_block_that_ends_on_another_thread_says_so():
    trace = tedd.Trace()
    block = suspended(trace)
    next(block)
    thread = threading.Thread(target=block.close)
    thread.start()
    thread.join()
    assert "another thread" in trace.notes[0]
    assert not PassContext.current().instruments


@pytest.mark.te
def test_a_tvm_that_cannot_clone_a_module(monkeypatch):
    mod = module().with_attr("mark", 1)
    monkeypatch.delattr(tvm.IRModule, "clone")
    monkeypatch.delattr(tensorir.Schedule, "func_working_on")
    with recording() as trace:
        find_pass("ConvertBlocksToOpaque")(mod)
        a_pass("Mark", lambda mod: mod.with_attr("mark", 2))(mod)
        module()
    assert [step.changed for step in trace.steps] == [True] * 4

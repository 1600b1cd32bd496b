"""`check` finds fault with a model exactly where TVM does, and says where."""

import pytest

import tedd
from tedd.readers.wellformed import ill_formed


def relax_module(fault):
    """`main` calls `helper`, whose second binding has the fault."""
    from tvm import IRModule, relax

    tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    x, y, stray = (relax.Var(name, tensor((2, 3), "float32")) for name in ("x", "y", "stray"))
    builder = relax.BlockBuilder()
    with builder.function("helper", [x]):
        first = builder.emit(relax.op.exp(x), "first")
        second = builder.emit(relax.op.add(first, stray if fault == "undefined" else x), "second")
        helper = builder.emit_func_output(builder.emit(relax.op.abs(second), "third"))
    with builder.function("main", [y]):
        builder.emit_func_output(builder.emit(helper(y), "result"))
    module = builder.get()
    if fault == "callee":
        return IRModule({module.get_global_var("main"): module["main"]})
    return module


@pytest.mark.tvm
def test_an_ill_formed_relax_module_is_told_by_function_and_binding(capfd):
    assert ill_formed(relax_module(None)) == []
    assert ill_formed(relax_module(None)["main"]) == []
    broken = relax_module("undefined")
    found = tedd.check(broken)[0]
    assert (found.severity, found.code, found.function) == ("error", "ill-formed", "helper")
    assert "second = add(...)" in found.message and "stray is not defined" in found.message
    assert [each.message for each in ill_formed(broken["helper"])] == [found.message]
    assert ill_formed(broken, "main") == []
    (found,) = ill_formed(relax_module("callee"))
    assert found.function == "main" and "result = helper(...)" in found.message
    assert capfd.readouterr() == ("", "")


@pytest.mark.te
def test_a_relay_type_error_names_its_op(capfd):
    from tvm import IRModule, relay

    a, b = relay.var("a", shape=(2, 7)), relay.var("b", shape=(3, 9))
    held = relay.var("held")
    for wrong, op, cause in [
        (relay.nn.dense(relay.abs(a), b, units=3), "nn.dense(abs(...): Tensor[(2, 7)", "9"),
        (relay.add(a, b), "add(a: ", "Incompatible broadcast"),
        (relay.reshape(relay.reshape(a, (7, 2)), (5, 5)), "reshape(reshape(", "not compatible"),
        (relay.concatenate([a, b], 0), "concatenate((Tensor[(2, 7), float32], ", "same shape"),
        (relay.Let(held, relay.exp(a), relay.multiply(held, b)), "multiply(held", "broadcast"),
        (relay.abs(relay.var("untyped")), "abs(untyped: no type)", "unable to infer"),
    ]:
        found = tedd.check(IRModule.from_expr(relay.tanh(wrong)))[0]
        assert (found.severity, found.code, found.function) == ("error", "ill-formed", "main")
        assert found.message.startswith(op) and cause in found.message
    assert capfd.readouterr() == ("", "")


@pytest.mark.te
def test_a_sound_relay_model_is_left_untyped():
    from tvm import IRModule, relay

    module = IRModule.from_expr(relay.nn.dense(relay.var("a", shape=(2, 7)), relay.var("w"), 3))
    assert ill_formed(module) == ill_formed(module["main"]) == []
    assert module.get_global_var("main")._checked_type_ is None

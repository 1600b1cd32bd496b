import pytest

from tests.readers.tensorir.support import tir
from tests.texts import from_text

pytestmark = pytest.mark.tvm

import tvm
from tvm import relax

from tedd.errors import InputError
from tedd.readers.modules import choose_function, default_function, functions


def primfunc(callee=None):
    if callee is None:
        return tir.PrimFunc([], tir.Evaluate(tir.const(0)))
    if hasattr(tir, "Call"):
        call = tir.Call("int32", callee, [])
    else:
        call = tvm.ir.Call(callee, [], ret_ty="int32")
    return tir.PrimFunc([], tir.Evaluate(call))


def test_main_is_the_default():
    assert default_function(tvm.IRModule({"main": primfunc(), "other": primfunc()})) == "main"


def test_otherwise_it_is_the_one_that_no_other_calls():
    helper = tvm.ir.GlobalVar("helper")
    module = tvm.IRModule({helper: primfunc(), tvm.ir.GlobalVar("top"): primfunc(helper)})
    assert choose_function(module, None) == "top"
    assert choose_function(module, "helper") == "helper"


def test_a_relax_function_calls_its_kernels():
    builder = relax.BlockBuilder()
    tensor_type = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    x = relax.Var("x", tensor_type((4,), "float32"))
    with builder.function("forward", [x]):
        builder.emit_func_output(builder.emit_te(tvm.topi.exp, x))
    module = builder.get()
    module["outside"] = relax.ExternFunc("outside")
    assert list(functions(module)) == ["exp", "forward"]
    assert default_function(module) == "forward"
    module["left_by_a_pass"] = primfunc()
    assert default_function(module) == "forward"
    assert from_text(module.script(), "dump").function == "forward"


@pytest.mark.te
def test_a_relay_function_may_call_itself():
    module = tvm.relay.fromtext("""#[version = "0.0.5"]
        def @leaf(%x: int32) -> int32 { %x }
        def @top(%x: int32) -> int32 { @top(@leaf(%x)) }""")
    assert default_function(module) == "top"


@pytest.mark.parametrize(("name", "problem"), [(None, "no single main"), ("c", "no function 'c'")])
def test_errors_list_the_names(name, problem):
    module = tvm.IRModule({"b": primfunc(), "a": primfunc()})
    assert default_function(module) is None
    with pytest.raises(InputError, match=f"{problem}.*function= from: a, b$"):
        choose_function(module, name)


def test_an_empty_module_is_refused():
    with pytest.raises(InputError, match="no function with a body"):
        choose_function(tvm.IRModule({}), None)

"""A step has changed a model if it changed no more than a weight."""

import numpy as np
import pytest

import tedd

pytestmark = pytest.mark.tvm


def model(*values):
    from tvm import relax

    constants = {each: relax.const(np.full(4, each, "float32")) for each in values}
    tensor_type = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    last = x = relax.Var("x", tensor_type((4,), "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        for each in values:
            last = builder.emit(relax.op.add(last, constants[each]))
        builder.emit_func_output(last)
    return builder.get()


def test_other_data_and_another_use_of_the_same_data_are_changes():
    trace = tedd.Trace()
    for values in ((1, 2, 1), (1, 2, 1), (1, 2, 2), (2, 1, 1), (2, 3, 3)):
        trace.add(model(*values), "added")
    assert [step.changed for step in trace.steps] == [True, False, True, True, True]

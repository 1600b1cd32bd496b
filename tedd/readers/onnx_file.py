"""An ONNX file as the module that TVM's own importer makes of it."""

import contextlib
import functools
import importlib.util
import math
import operator
import os
import sys
import traceback
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tedd.base import limits
from tedd.errors import FileError, InputError, LimitError
from tedd.readers.digests import is_comparing
from tedd.readers.failure import cause_of
from tedd.readers.installed import require
from tedd.readers.onnx_names import ATTRIBUTE, names_text
from tedd.readers.own_work import own_work
from tedd.readers.quiet import without_tvm_log

_MOST_READ = 16_384
"""The elements of an external weight that is still read."""


@own_work()
def import_onnx(path: str) -> Any:
    """The module, with the model's weights as constants, but for those that stay on disk."""
    _limit_size(path)
    require("tvm", "reading ONNX")
    onnx = require("onnx", "reading ONNX")
    _restore_mapping(onnx)
    model, unread = _load(onnx, path)
    for node in model.graph.node:
        node.name = node.name or "".join(node.output[:1])
    origins: dict[Any, str] = {}
    with _conversions(origins) as conversions, warnings.catch_warnings():
        # The importer warns of each dynamic shape.
        warnings.filterwarnings("ignore", module=r"tvm\.")
        try:
            module = functools.reduce(lambda given, convert: convert(given), conversions, model)
        except Exception as error:  # Each converter raises what it likes.
            cause = cause_of(error)
            with without_tvm_log():  # TVM warns as the half-built function is dropped.
                traceback.clear_frames(error.__traceback__)
        else:
            return _marked(module, model.graph, origins, unread)
    raise InputError(
        f"TVM's importer refuses it: {cause.rstrip('.')}; "
        "export it with other operators or another opset, or try a newer TVM"
    )


def _marked(module: Any, graph: Any, origins: dict[Any, str], unread: int) -> Any:
    if origins:
        from tedd.readers.origins import with_origins

        module = with_origins(module, origins)
    main = module["main"].with_attr(ATTRIBUTE, names_text(graph))
    module["main"] = main.with_attr("num_input", len(main.params) - unread) if unread else main
    return module


@contextlib.contextmanager
def _conversions(origins: dict[Any, str]) -> Iterator[list[Callable[[Any], Any]]]:
    """TVM's own calls that make a module of a model, each taking the result of the last."""
    # A TVM that still has Relay knows many more operators there than in Relax.
    if importlib.util.find_spec("tvm.relay"):
        relay = require("tvm.relay", "reading ONNX")
        yield [relay.frontend.from_onnx, operator.itemgetter(0), relay.transform.InferType()]
        return
    frontend = require("tvm.relax.frontend.onnx.onnx_frontend", "reading ONNX")
    with (
        # The importer prints the operands of a failed node. `sys.stdout` belongs to every thread.
        mock.patch.object(frontend, "print", lambda *_: None, create=True),
        mock.patch.object(frontend, "ONNXGraphImporter", _noting(frontend, origins)),
    ):
        # `keep_params_in_input` would keep the weights' names, but where a model also lists them
        # as inputs, it marks a weight as the input and the input as a weight.
        yield [functools.partial(frontend.from_onnx, sanitize_input_names=False)]


def _noting(frontend: Any, origins: dict[Any, str]) -> type:
    """The class of Relax's importer, made to note which node or weight each value comes from."""
    from tedd.readers.origins import named_constant, note_calls

    plain = frontend.ONNXGraphImporter

    def read_weights(importer: Any, graph: Any) -> None:
        plain._parse_graph_initializers(importer, graph)
        importer._nodes |= {k: named_constant(v, k) for k, v in importer._nodes.items()}

    def convert(importer: Any, op: str, inputs: Any, attrs: Any, opset: int) -> Any:
        value = plain._convert_operator(importer, op, inputs, attrs, opset)
        if isinstance(value, frontend.relax.Expr):  # TVM 0.25 does so later, and makes a new call.
            value = importer.bb.normalize(value)
        note_calls(importer.bb, value, name := attrs["tvm_custom"]["name"], origins)
        return named_constant(value, name)

    methods = {"_parse_graph_initializers": read_weights, "_convert_operator": convert}
    return type("Noting", (plain,), methods)


def _limit_size(path: str) -> None:
    try:
        size = os.path.getsize(path)
    except OSError as error:
        raise FileError(f"cannot read it: {error.strerror}; check the path") from error
    if size > limits.FILE_BYTES:
        raise LimitError(
            f"it is over the limit of {limits.FILE_BYTES // 2**20} MB; "
            "save it with onnx.save(model, path, save_as_external_data=True)"
        )


def _load(onnx: Any, path: str) -> tuple[Any, int]:
    """The model, and how many of its weights are now its last inputs."""
    try:
        model = onnx.load(path, load_external_data=False)
        unread = 0 if is_comparing() else _leave_on_disk(onnx, model.graph)
        onnx.load_external_data_for_model(model, os.path.dirname(os.path.abspath(path)))
    except Exception as error:  # From protobuf, the file system or ONNX's own checks.
        raise InputError(
            f"ONNX cannot load it: {cause_of(error)}; pass a whole model, with any external data"
        ) from error
    if not model.graph.output:
        raise InputError("it holds no ONNX graph; pass a whole model")
    return model, unread


def _leave_on_disk(onnx: Any, graph: Any) -> int:
    """Make inputs of the large external weights. The importer reads small ones, such as shapes."""
    large = {
        tensor.name: tensor
        for tensor in graph.initializer
        if onnx.external_data_helper.uses_external_data(tensor)
        and math.prod(tensor.dims) > _MOST_READ
    }
    described = onnx.helper.make_tensor_value_info
    inputs = [described(name, each.data_type, list(each.dims)) for name, each in large.items()]
    for listed in (graph.input, graph.initializer):
        for n in reversed(range(len(listed))):
            if listed[n].name in large:
                del listed[n]
    graph.input.extend(inputs)
    return len(inputs)


def _restore_mapping(onnx: Any) -> None:
    """TVM 0.19's importer reads one table from `onnx.mapping`, which ONNX has since removed."""
    if "onnx.mapping" not in sys.modules and importlib.util.find_spec("onnx.mapping") is None:
        codes = onnx.helper.get_all_tensor_dtypes()
        table = {code: onnx.helper.tensor_dtype_to_np_dtype(code) for code in codes}
        module = sys.modules["onnx.mapping"] = types.ModuleType("onnx.mapping")
        vars(module)["TENSOR_TYPE_TO_NP_TYPE"] = table

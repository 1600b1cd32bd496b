"""The text of a PrimFunc as an `ir.Function`."""

import ast
from collections.abc import Mapping

from tedd.ir import grammar as ir
from tedd.readers.script.declarations import Declarations
from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.scope import FileFacts
from tedd.readers.script.signatures import declare_sizes, options_of
from tedd.readers.script.statements import StatementReader
from tedd.readers.script.syntax import NeedsPython, Position, Unreadable
from tedd.readers.script.values import Arguments, Typed, as_tuple, expect


def read_program(
    node: ast.FunctionDef, around: FileFacts, position: Position
) -> tuple[ir.Function, Mapping[str, ir.Var | ir.Buffer]]:
    """The function, and its free names, which become further parameters."""
    values = Evaluator(around, "int32")
    options = options_of(node, values)
    is_s_tir = bool(options.get("s_tir"))
    names = Declarations(values, is_laid_out=around.release.has_scalars and not is_s_tir)
    reader = StatementReader(node, names, position)
    declare_sizes(node, values)
    for parameter in node.args.args:
        position.line = parameter.lineno
        names.parameters.append(_parameter(parameter, names))
    result = node.returns and values.value(node.returns)
    if not options.get("private"):
        reader.attributes["global_symbol"] = node.name
    if is_s_tir:
        reader.attributes["s_tir"] = True
    body = reader.body(node.body, 0)
    root = names.blocks[0]
    if root.iterators or root.regions or root.init:  # An excerpt may start inside a block.
        root.name = ""
    elif root.is_needed_around(body):
        root.regions = {"reads": (), "writes": ()}
    if root.is_needed_around(body):
        body = (reader.closed(body),)
    parameters = (*names.parameters, *values.free.values())
    returns = result.dtype if isinstance(result, Typed) else ""
    return ir.Function(parameters, body, names.entries(reader.attributes), returns), values.free


def _parameter(parameter: ast.arg, names: Declarations) -> ir.Buffer | ir.Var:
    name, annotation, values = parameter.arg, parameter.annotation, names.values
    if isinstance(annotation, ast.Name) and annotation.id not in values.scope.visible:
        if annotation.id not in values.around.constants:
            raise NeedsPython(annotation)
        annotation = values.around.constants[annotation.id] or annotation
    match annotation:
        case None:
            raise Unreadable(f"the parameter {name} has no type")
        case ast.Call(ast.Attribute(_, "Buffer" | "buffer" | "Tensor")):
            return names.bound(names.buffer(name, values.arguments(annotation), is_matched=True))
        case ast.Subscript(ast.Attribute(_, "Buffer"), listed):
            given = Arguments("Buffer", as_tuple(values.value(listed)), {})
            return names.bound(names.buffer(name, given))
    typed = expect(values.value(annotation), Typed, "a type")
    var = values.sizes.get(name) or values.scope.bind_var(name, typed.dtype)
    return names.pointing(var, typed.scope)

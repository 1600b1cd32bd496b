"""What the heads of a PrimFunc and of a Relax function have in common."""

import ast
from collections.abc import Mapping

from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.intrinsics import DTYPE
from tedd.readers.script.syntax import NeedsPython
from tedd.readers.script.values import Meaning, as_dtype


def options_of(node: ast.FunctionDef, values: Evaluator) -> Mapping[str, Meaning]:
    """The keywords of its decorator, such as `private`."""
    if len(node.decorator_list) > 1:
        raise NeedsPython(node.decorator_list[-1])
    if extra := (node.args.vararg or node.args.kwarg or next(iter(node.args.kwonlyargs), None)):
        raise NeedsPython(extra)
    calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
    return values.arguments(calls[0]).named if calls else {}


def declare_sizes(node: ast.FunctionDef, values: Evaluator) -> None:
    """A shape may name a scalar parameter that follows it, or a variable that the body declares."""
    stated: list[tuple[str, ast.expr | None]] = [(a.arg, a.annotation) for a in node.args.args]
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(calls)):
                pairs = list(zip(targets, calls, strict=False))
            case ast.Assign([target], call):
                pairs = [(target, call)]
            case _:
                continue
        stated += [
            (target.id, call.func)
            for target, call in pairs
            if isinstance(target, ast.Name) and isinstance(call, ast.Call) and not call.args
        ]
    for name, kind in stated:
        if kind and DTYPE.fullmatch(dtype := values.word(kind)[1]):
            values.symbol(name, as_dtype(dtype))

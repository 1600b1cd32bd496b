"""Writing IR briefly, and running it with plain Python."""

import ast
import operator

from tedd.ir import grammar as ir

OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Min": min,
    "Max": max,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "EQ": operator.eq,
    "NE": operator.ne,
    "And": lambda a, b: bool(a and b),
    "Or": lambda a, b: bool(a or b),
}
_FROM_PYTHON = {"Mult": "Mul", "Mod": "FloorMod", "Lt": "LT", "Gt": "GT", "Eq": "EQ"}


def var(name, number=0):
    return ir.Var(name, "int32", number)


def const(value):
    return ir.Int(value, "int32")


def buffer(name, *shape, **fields):
    return ir.Buffer(name, ir.Var(name, "handle"), "float32", tuple(map(const, shape)), **fields)


def expr(text):
    """An integer expression, from Python's notation."""

    def lifted(node):
        match node:
            case ast.Name(name):
                return var(name)
            case ast.Constant(value):
                return const(value)
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]):
                name = _FROM_PYTHON.get(type(op).__name__, type(op).__name__)
                dtype = "bool" if isinstance(node, ast.Compare) else "int32"
                return ir.Binary(name, lifted(a), lifted(b), dtype)
        raise NotImplementedError(ast.dump(node))

    return lifted(ast.parse(text, mode="eval").body)


def value_of(node, values):
    match node:
        case int():
            return node
        case ir.Int(value):
            return value
        case ir.Var():
            return values[node]
    return OPERATORS[node.op](value_of(node.a, values), value_of(node.b, values))


def loop(name, extent, *body):
    return ir.For(var(name), ir.Span(const(0), const(extent)), body)


def store(target, index, source, read_at):
    return ir.Store(target, (expr(index),), ir.Load(source, (expr(read_at),), "float32"))


def doubled(levels):
    """An expression that is `levels` deep, and twice as long as text at each."""
    found = var("a")
    for _ in range(levels):
        found = ir.Binary("Add", found, found, "int32")
    return found

"""The value of an expression's syntax tree. Nothing is run: what is not known here is refused."""

import ast
from collections.abc import Callable
from typing import Any

from tedd.base import limits
from tedd.ir import grammar as ir
from tedd.ir.lengths import dtype_of
from tedd.readers.script import arithmetic, buffers, intrinsics, layouts
from tedd.readers.script.arithmetic import expression, operation
from tedd.readers.script.scope import FileFacts, NameTable
from tedd.readers.script.syntax import NeedsPython, Unreadable, quoted, tree_of
from tedd.readers.script.values import (
    Arguments,
    Meaning,
    Scalar,
    Sliced,
    Typed,
    as_buffer,
    as_dtype,
    as_number,
    as_tuple,
    bounded,
    expect,
    record,
)

_OPS: dict[type, str] = {
    ast.Add: "Add",
    ast.Sub: "Sub",
    ast.Mult: "Mul",
    ast.Div: "Div",
    ast.FloorDiv: "FloorDiv",
    ast.Mod: "FloorMod",
    ast.Pow: "Pow",
    ast.BitAnd: "BitwiseAnd",
    ast.BitOr: "BitwiseOr",
    ast.BitXor: "BitwiseXor",
    ast.LShift: "LShift",
    ast.RShift: "RShift",
    ast.Eq: "EQ",
    ast.NotEq: "NE",
    ast.Lt: "LT",
    ast.LtE: "LE",
    ast.Gt: "GT",
    ast.GtE: "GE",
    ast.And: "And",
    ast.Or: "Or",
}
_PYTHONS_OWN = {
    *("abs", "all", "any", "bool", "dict", "enumerate", "eval", "exec", "float", "getattr"),
    *("int", "len", "list", "max", "min", "open", "pow", "print", "range", "reversed"),
    *("round", "sorted", "str", "sum", "tuple", "zip", "__import__"),
}
_SHORT_DTYPES = {
    f"{short}{bits}": f"{kind}{bits}"
    for short, kind in {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}.items()
    for bits in (8, 16, 32, 64)
}
_UNKNOWN_SIZE = ir.Opaque("Any", "?")


def dotted(node: ast.expr) -> list[str]:
    """The names in `a.b.c`; none if it is anything else."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return [node.id, *reversed(names)] if isinstance(node, ast.Name) else []


def op_of(op: ast.AST, within: ast.AST) -> str:
    if type(op) not in _OPS:
        raise NeedsPython(within)
    return _OPS[type(op)]


class Evaluator:
    def __init__(self, around: FileFacts, size_dtype: str) -> None:
        self.around, self.scope = around, NameTable()
        self.sizes: dict[str, ir.Var] = {}
        """The symbolic sizes, which hold in all of the function wherever they first stand."""
        self.free: dict[str, ir.Var | ir.Buffer] = {}
        """The names that nothing defines."""
        self.module_names = {"cls", around.module or "Module"}
        self._size_dtype = size_dtype
        self._items = 0
        self._expanding: list[str] = []
        self._is_quoted = False

    def value(self, node: ast.expr) -> Meaning:
        reader = _READERS.get(type(node))
        if reader is None:
            raise NeedsPython(node)
        return reader(self, node)

    def expr(self, node: ast.expr, dtype: str = "int32") -> ir.Expr:
        return expression(self.value(node), dtype)

    def size(self, value: Meaning) -> Meaning:
        """A size may be written as a string, in which names need no declaration."""
        if not isinstance(value, str):
            return value
        try:
            (statement,) = tree_of(value.strip())
        except (SyntaxError, ValueError) as error:
            raise Unreadable(f"{value[:40]!r} is no size") from error
        self._is_quoted = True
        found = self.value(expect(statement, ast.Expr, "a size").value)
        self._is_quoted = False
        return found

    def symbol(self, name: str, dtype: str = "int64") -> ir.Var:
        if name not in self.sizes:
            self.sizes[name] = self.scope.new_var(name, dtype)
        return self.sizes[name]

    def word(self, node: ast.expr) -> tuple[str, str]:
        """The namespace and the rest of a name such as `T.axis.remap`; else two empty strings."""
        names, namespaces = dotted(node), self.around.namespaces
        if len(names) > 1 and names[0] in namespaces and not self._hides(names):
            word = ".".join(names[1:])
            return namespaces[names[0]], _SHORT_DTYPES.get(word, word)
        for count in range(len(names) - 1, 1, -1) if names[:1] == ["tvm"] else ():
            if (prefix := ".".join(names[:count])) in namespaces:
                return namespaces[prefix], ".".join(names[count:])
        return "", ""

    def _hides(self, names: list[str]) -> bool:
        """A buffer may be called T, and only its own fields are then taken for its."""
        return names[0] in self.scope.visible and names[1] in buffers.FIELDS

    def member(self, node: ast.expr) -> str:
        """The name of the module's function that `node` refers to; else empty."""
        match dotted(node):
            case [owner, name] if owner in self.module_names:
                return name
        return ""

    def is_pythons(self, name: str) -> bool:
        """Whether to call `name` is to run Python."""
        return name in self.around.constants or name in _PYTHONS_OWN or bool(self._expanding)

    def arguments(self, call: ast.Call) -> Arguments:
        named: dict[str, Meaning] = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                raise NeedsPython(call)
            named[keyword.arg] = self.value(keyword.value)
        return Arguments(".".join(dotted(call.func)), self._listed(call.args), named)

    def _listed(self, nodes: list[ast.expr]) -> tuple[Meaning, ...]:
        found: list[Meaning] = []
        for node in nodes:
            if type(node) is ast.Starred:
                found += as_tuple(self.value(node.value))
            else:
                found.append(self.value(node))
        return tuple(found)

    def _constant(self, node: ast.Constant) -> Meaning:
        if not (node.value is None or isinstance(node.value, int | float | str)):
            raise NeedsPython(node)
        return bounded(node.value)

    def _name(self, node: ast.Name) -> Meaning:
        name = node.id
        if name in self.scope.visible:
            found = self.scope.visible[name]
            if type(found) in (tuple, dict):
                self.count(found)
            return found
        if name in self.sizes:
            return self.sizes[name]
        if name in self.around.constants:
            return self._from_file(node)
        if self._is_quoted:
            return self.symbol(name)
        if name not in self.free:
            self.free[name] = self.scope.new_var(name, self._size_dtype)
        return self.free[name]

    def count(self, value: Meaning) -> None:
        """Lists that hold each other twice would grow without bound."""
        pending = [value]
        while pending:
            item = pending.pop()
            self._items += 1
            limits.limit_nodes(self._items, "the function")
            pending += item if isinstance(item, tuple) else ()
            pending += item.items() if isinstance(item, dict) else ()

    def _from_file(self, node: ast.Name) -> Meaning:
        assigned = self.around.constants[node.id]
        if isinstance(assigned, ast.Call) and dotted(assigned.func)[-1:] == ["TypeVar"]:
            return self.symbol(node.id)
        if assigned is None and self._is_quoted:
            return self.symbol(node.id)
        if assigned is None or node.id in self._expanding:
            raise NeedsPython(node)
        self.count(tuple(ast.walk(assigned)))
        # The file's constant does not see the function's names.
        visible, self.scope.visible, known = self.scope.visible, {}, len(self.free)
        self._expanding.append(node.id)
        found = self.value(assigned)
        self._expanding.pop()
        self.scope.visible = visible
        if len(self.free) > known:
            raise NeedsPython(assigned)
        is_var = isinstance(found, Typed) and isinstance(assigned, ast.Call)
        return self.symbol(node.id, found.dtype) if is_var and isinstance(found, Typed) else found

    def _tuple(self, node: ast.Tuple | ast.List) -> Meaning:
        return self._listed(node.elts)

    def _dict(self, node: ast.Dict) -> Meaning:
        found = {}
        for key, value in zip(node.keys, node.values, strict=True):
            known = key and self.value(key)
            if not isinstance(known, str | int | ir.Var):
                raise NeedsPython(node)
            found[known] = self.value(value)
        return found

    def _slice(self, node: ast.Slice) -> Meaning:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _binary(self, node: ast.expr) -> Meaning:
        """A long sum leans to the left, and needs no recursion."""
        chain = []
        while isinstance(node, ast.BinOp):
            chain.append(node)
            node = node.left
        found = self.value(node)
        for each in reversed(chain):
            right = self.value(each.right)
            if isinstance(found, str | tuple) or isinstance(right, str | tuple):
                raise NeedsPython(each)
            found = operation(op_of(each.op, each), found, right)
        return found

    def _boolean(self, node: ast.BoolOp) -> Meaning:
        found = self.value(node.values[0])
        for part in node.values[1:]:
            found = operation(op_of(node.op, node), found, self.value(part))
        return found

    def _comparison(self, node: ast.Compare) -> Meaning:
        sides = [self.value(part) for part in (node.left, *node.comparators)]
        found = None
        for op, a, b in zip(node.ops, sides, sides[1:], strict=False):
            test = operation(op_of(op, node), a, b)
            found = test if found is None else operation("And", found, test)
        return found

    def _unary(self, node: ast.UnaryOp) -> Meaning:
        value = self.value(node.operand)
        if isinstance(node.op, ast.USub | ast.UAdd):
            return arithmetic.negated(value) if isinstance(node.op, ast.USub) else value
        if isinstance(value, int):
            return not value if isinstance(node.op, ast.Not) else ~int(value)
        operand = expression(value)
        if isinstance(node.op, ast.Not):
            return ir.Unary("Not", operand, dtype_of(operand) or "bool")
        return ir.Unary("BitwiseNot", operand, dtype_of(operand))

    def _conditional(self, node: ast.IfExp) -> Meaning:
        test = self.value(node.test)
        if isinstance(test, int):
            return self.value(node.body if test else node.orelse)
        then, otherwise = self.value(node.body), self.value(node.orelse)
        return intrinsics.chosen("if_then_else", expression(test), then, otherwise)

    def _subscript(self, node: ast.Subscript) -> Meaning:
        match node.value:
            case ast.Subscript(ast.Name("metadata"), ast.Constant(str(kind))):
                return ir.Opaque(
                    kind, f"<{kind.rpartition('.')[2]} {as_number(self.value(node.slice))}>"
                )
            case ast.Attribute(_, "Ptr"):
                return Typed("handle")
        index = self.value(node.slice)
        items = as_tuple(index)
        whole = self._indexed(node.value, len(items))
        if isinstance(whole, ir.Buffer):
            # Only today's TVM lets a region leave out its last axes.
            is_short = len(items) < len(whole.shape)
            if self.around.release.has_scalars if is_short else slice in map(type, items):
                return Sliced(whole, items)
            return arithmetic.load(whole, arithmetic.indices_of(whole, items))
        if (
            isinstance(whole, tuple)
            and isinstance(index, int)
            and -len(whole) <= index < len(whole)
        ):
            return whole[index]
        if isinstance(whole, ir.Var):
            raise Unreadable(f"{quoted(node.value)} is indexed, but it is no buffer")
        raise NeedsPython(node)

    def _indexed(self, node: ast.expr, rank: int) -> Meaning:
        """A free name that is indexed is a buffer, of which only the rank is known."""
        found = self.value(node)
        if isinstance(found, ir.Var) and self.free.get(found.name) is found:
            data = self.scope.new_var(found.name, "handle")
            shape = (_UNKNOWN_SIZE,) * rank
            found = self.free[found.name] = ir.Buffer(found.name, data, "", shape, scope="")
        return found.buffer if isinstance(found, Scalar) else found

    def _attribute(self, node: ast.Attribute) -> Meaning:
        space, name = self.word(node)
        if space and (name == "handle" or intrinsics.DTYPE.fullmatch(name)):
            return Typed(as_dtype(name))
        if name := self.member(node):
            return ir.Text(name, False)
        if space or node.attr not in buffers.FIELDS:
            raise NeedsPython(node)
        owner = self.value(node.value)
        if isinstance(owner, ir.Var) and self.free.get(owner.name) is owner:
            return owner if node.attr == "data" else ir.Call(node.attr, (owner,), "")
        found = buffers.field(owner, node.attr, self.around.release)
        if found is None:
            raise NeedsPython(node)
        return found

    def _call(self, node: ast.Call) -> Meaning:
        space, name = self.word(node.func)
        if space:
            special = self._special(name, node)
            return intrinsics.called(name, self.arguments(node)) if special is None else special
        match node.func:
            case ast.Attribute(owner, "astype"):
                dtype = as_dtype(self.arguments(node).need(0, "dtype"))
                return arithmetic.cast(dtype, self.expr(owner))
            case ast.Subscript(ast.Attribute() as table, ast.Constant(str(entry))) if (
                name := self.word(table)[1]
            ):
                return intrinsics.called(f"{name}.{entry}", self.arguments(node))
            case ast.Attribute(owner, method) if method in buffers.METHODS:
                buffer = as_buffer(self.value(owner))
                return buffers.method(buffer, method, self.arguments(node), self.around.release)
            case ast.Name(name) if name in layouts.KINDS and (made := self._special(name, node)):
                return made
            case ast.Name("float") if isinstance(text := self.arguments(node).get(0), str):
                return intrinsics.called("float32", Arguments("float", [text], {}))
            case ast.Constant(str(name)):  # As TVM 0.12 prints a function of the module.
                is_function = True
            case ast.Name(name):
                is_function = name in self.around.functions or not self.is_pythons(name)
            case _:
                name = self.member(node.func)
                is_function = bool(name)
        if not is_function:
            raise NeedsPython(node)
        return ir.Call(name, tuple(map(intrinsics.argument, self._listed(node.args))), "", True)

    def _special(self, name: str, node: ast.Call) -> Meaning:
        """The calls whose arguments are more than values."""
        match name, node.args:
            case "TileLayout", [spec]:
                return layouts.tile_layout(spec, self.value)
            case "ComposeLayout", _:
                return layouts.composed_layout(self.arguments(node))
            case "Op", [ast.Constant(str(op))]:
                return ir.Text(op, False)
            case "comm_reducer", [ast.Lambda() as combine, start]:
                identity = tuple(map(expression, as_tuple(self.value(start))))
                given, result = self.applied(combine, [*map(dtype_of, identity)] * 2)
                sides = {"lhs": given[: len(identity)], "rhs": given[len(identity) :]}
                return record(
                    "CommReducer", {**sides, "result": result, "identity_element": identity}
                )
            case "index_map", [ast.Lambda() as mapping]:
                return self._lambda(mapping)
        return None

    def _lambda(self, node: ast.Lambda) -> Meaning:
        given, result = self.applied(node, [])
        return record("IndexMap", {"initial_indices": given, "final_indices": result})

    def applied(
        self, node: ast.Lambda, dtypes: list[str]
    ) -> tuple[tuple[ir.Var, ...], tuple[ir.Expr, ...]]:
        """A lambda's variables, and what it makes of them."""
        mark = self.scope.mark()
        given = tuple(
            self.scope.bind_var(each.arg, dtypes[n] if n < len(dtypes) else self._size_dtype)
            for n, each in enumerate(node.args.args)
        )
        result = tuple(map(expression, as_tuple(self.value(node.body))))
        self.scope.forget_since(mark)
        return given, result


_READERS: dict[type, Callable[[Evaluator, Any], Meaning]] = {
    ast.Constant: Evaluator._constant,
    ast.Name: Evaluator._name,
    ast.Tuple: Evaluator._tuple,
    ast.List: Evaluator._tuple,
    ast.Dict: Evaluator._dict,
    ast.Slice: Evaluator._slice,
    ast.BinOp: Evaluator._binary,
    ast.BoolOp: Evaluator._boolean,
    ast.Compare: Evaluator._comparison,
    ast.UnaryOp: Evaluator._unary,
    ast.IfExp: Evaluator._conditional,
    ast.Subscript: Evaluator._subscript,
    ast.Attribute: Evaluator._attribute,
    ast.Call: Evaluator._call,
    ast.Lambda: Evaluator._lambda,
}

"""The types and the attributes of Relax, as TVMScript writes them."""

import ast
import functools
import re
from typing import Any, TypeGuard

from tedd.base import limits
from tedd.ir import grammar as ir
from tedd.ir.dtypes import is_boolean
from tedd.ir.printer import size_of
from tedd.model.graph_type import Type
from tedd.readers.graph_terms import comparable
from tedd.readers.script.arithmetic import expression
from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.intrinsics import DTYPE
from tedd.readers.script.syntax import NeedsPython, Piece
from tedd.readers.script.values import Meaning, Typed, as_dtype, as_number, as_text

_Shape = tuple[Any, ...] | None

_REPEATED = re.compile(
    r'R(?<!\wR)\.(?:Tensor\(\([\w ,"*+/-]{0,200}\), dtype="\w+"|shape\(\[[\w ,*+/-]{0,200}\]'
    r'|(?:dtype|str)\("\w+"|prim_value\(\d+)\)'
    r'|"(?:[^"\\\n]|\\.){0,2000}"'  # What only stands in a string is passed over.
)


def with_aliases(piece: Piece) -> tuple[Piece, dict[str, ast.expr]]:
    """With a name for each tensor type and literal. They are most of a model, and few differ."""
    aliases: dict[str, ast.expr] = {}

    @functools.cache
    def alias(text: str) -> str:
        name = f"_r_{len(aliases)}_"
        if text.startswith('"') or len(name) > len(text):
            return text
        try:
            aliases[name] = ast.parse(text, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            return text  # It is refused in its place.
        return name.ljust(len(text))

    return piece._replace(text=_REPEATED.sub(lambda found: alias(found[0]), piece.text)), aliases


def argument(call: ast.Call, position: int, *names: str) -> ast.expr | None:
    if position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def items_of(node: ast.expr | None) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) else [node] if node else []


class TypeReader:
    def __init__(self, values: Evaluator) -> None:
        self.values = values
        self.shapes: dict[str, _Shape] = {}
        """The sizes that each variable of a Shape type holds."""
        self._aliased: dict[str, Type] = {}
        self._literals: dict[str, Any] = {}

    def stated(self, node: ast.expr | None, name: str = "") -> Type | None:
        return None if node is None else self.type(node, name)

    def type(self, node: ast.expr, name: str = "", depth: int = 0) -> Type:
        """`name` is that of the variable which has it."""
        limits.limit_nesting(depth, "a type")
        if isinstance(node, ast.Name) and (alias := self.values.around.constants.get(node.id)):
            found = self._aliased.get(node.id) or self.type(alias, name, depth + 1)
            return self._aliased.setdefault(node.id, found) if found.kind == "tensor" else found
        if isinstance(node, ast.Constant) and node.value is None:
            return Type("tuple")
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        word = "Tuple" if isinstance(node, ast.List) else self.values.word(call.func)[1]
        match word:
            case "Tensor" | "DTensor":
                return self._tensor(call, word)
            case "Tuple" | "tuple":
                listed = items_of(node) if isinstance(node, ast.List) else call.args
                return self._made_of("tuple", [p for each in listed for p in _flat(each)], depth)
            case "Callable" if (parameters := argument(call, 0, "params")) and (
                result := argument(call, 1, "ret")
            ):
                return self._made_of("function", [*items_of(parameters), result], depth)
            case "Shape":
                sizes = self.shapes[name] = self._shape(call, 1, "values")
                listed_sizes = ", ".join("?" if size is None else str(size) for size in sizes or ())
                return Type("named", name="Shape" if sizes is None else f"Shape({listed_sizes})")
            case "Prim":
                stated = argument(call, 0, "dtype")
                dtype = as_dtype(self.values.value(stated)) if stated else "int64"
                if value := argument(call, 1, "value"):
                    self.size(self.values.value(value))
                return Type("named", name=f"Prim({dtype})")
            case "":
                raise NeedsPython(node)
        renamed = {"Any": "Object", "Callable": "Func", "handle": "Pointer"}
        return Type(
            "named", name=f"Prim({word})" if DTYPE.fullmatch(word) else renamed.get(word, word)
        )

    def _made_of(self, kind: Any, parts: list[ast.expr], depth: int) -> Type:
        self.values.count(tuple(parts))
        return Type(kind, fields=tuple([self.type(part, "", depth + 1) for part in parts]))

    def _tensor(self, call: ast.Call, word: str) -> Type:
        def value(position: int, name: str) -> Meaning:
            node = argument(call, position, name)
            return node and self.values.value(node)

        device = as_text(value(2, "vdevice") or "") if word == "Tensor" else ""
        dtype = as_dtype(value(1, "dtype") or "")
        shape = self._shape(call, 3 if word == "Tensor" else 4, "shape")
        return Type("tensor", shape, dtype, device=device.removesuffix(":global"))

    def _shape(self, call: ast.Call, rank_position: int, keyword: str) -> _Shape:
        node = argument(call, 0, keyword)
        if isinstance(node, ast.Name) and node.id in self.shapes:
            if (known := self.shapes[node.id]) is not None:
                return known
        elif node and (sizes := self.plain(node, is_size=True)) is not None:
            return sizes if isinstance(sizes, tuple) else (sizes,)
        stated = argument(call, rank_position, "ndim")
        rank = as_number(self.values.value(stated)) if stated else -1
        limits.limit_nesting(rank, "a type")
        return (None,) * rank if rank >= 0 else None

    def size(self, value: Meaning) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.size, value))
        if value is None or type(value) is int:
            return value
        return size_of(expression(self.values.size(value), "int64"))

    def plain(self, node: ast.expr, *, is_size: bool = False) -> Any:
        """An attribute or a literal as a Python value."""
        if type(node) is ast.Constant and type(node.value) is int:
            return self.values.value(node)
        if type(node) is ast.Name and _is_literal(
            alias := self.values.around.constants.get(node.id)
        ):
            if node.id not in self._literals:
                self._literals[node.id] = self.plain(alias)
            return self._literals[node.id]
        if isinstance(node, ast.Tuple | ast.List) and ast.Starred not in map(type, node.elts):
            return tuple([self.plain(item, is_size=is_size) for item in node.elts])
        if isinstance(node, ast.Call):
            space, word = self.values.word(node.func)
            if word in LITERALS and (held := argument(node, 0, "value", "values")):
                return self.plain(held, is_size=word in ("shape", "ShapeExpr"))
            if space in ("R", "I") or word == "index_map":
                return ast.unparse(node)
        if isinstance(node, ast.Lambda):
            return f"T.index_map({ast.unparse(node)})"
        value = self.values.value(node)
        return self.size(value) if is_size else _plain(value)

    def keywords(self, call: ast.Call, left_out: tuple[str, ...] = ()) -> dict[str, Any]:
        if any(keyword.arg is None for keyword in call.keywords):
            raise NeedsPython(call)
        kept = (keyword for keyword in call.keywords if keyword.arg not in left_out)
        return {str(keyword.arg): self.plain(keyword.value) for keyword in kept}


LITERALS = ("shape", "ShapeExpr", "prim_value", "str", "dtype", "ExternFunc")
"""The calls that only wrap a value."""


def _is_literal(node: ast.expr | None) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in LITERALS


def _flat(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _plain(value: Meaning) -> Any:
    match value:
        case tuple():
            return tuple(map(_plain, value))
        case dict():
            return dict(sorted((str(_plain(key)), _plain(item)) for key, item in value.items()))
        case ir.Int(number, dtype):
            return bool(number) if is_boolean(dtype) else number
        case ir.Float(text):
            return comparable(float(text))
        case ir.Text(text) | Typed(text):
            return text
        case None | int() | float() | str():
            return comparable(value)
    return size_of(expression(value))

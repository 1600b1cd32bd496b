"""The names to which a file gives one value, as far as can be told without running it."""

import ast
import contextlib
from collections.abc import Iterable, Iterator, Mapping

from tedd.errors import LimitError
from tedd.readers.script.syntax import tree_of

Constants = Mapping[str, ast.expr | None]
"""What each name is assigned; None where only running the file can tell."""

_READING = ("dtype", "shape", "data")
"""Any other attribute may be a method that changes its owner."""


def constants_in(statements: list[ast.stmt]) -> Constants:
    found: dict[str, ast.expr | None] = {}
    assigned: set[ast.AST] = set()
    for node in (part for statement in statements for part in ast.walk(statement)):
        for target, value in _assignments(node):
            assigned.add(target)
            earlier = found.setdefault(target.id, value)
            if earlier is not value and (earlier is None or _text(earlier) != _text(value)):
                found[target.id] = None
        if node not in assigned and (name := _changed(node)):
            found[name] = None
    return found


def constants_among(lines: Iterable[str]) -> Constants:
    """Those of a log. A line that only looks like an assignment is passed over."""
    statements: list[ast.stmt] = []
    for line in lines:
        with contextlib.suppress(SyntaxError, LimitError):
            statements += tree_of(line)
    sizes = {t.id: v for each in statements for t, v in _assignments(each) if is_type_variable(v)}
    return {**constants_in(statements), **sizes}


def is_type_variable(node: ast.expr | None) -> bool:
    match node:
        case ast.Call(ast.Name("TypeVar") | ast.Attribute(_, "TypeVar")):
            return True
    return False


def _text(node: ast.expr) -> list[object]:
    """Like `ast.dump`, with no recursion."""
    parts = ast.walk(node)
    return [
        (type(p), *(getattr(p, key, None) for key in ("id", "attr", "arg")), _number(p))
        for p in parts
    ]


def _number(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _assignments(node: ast.AST) -> Iterator[tuple[ast.Name, ast.expr]]:
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        match target, node.value:
            case ast.Name(), value:
                yield target, value
            case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
                pairs = zip(names, values, strict=True)
                yield from ((name, value) for name, value in pairs if isinstance(name, ast.Name))


def _changed(node: ast.AST) -> str | None:
    """The name that `node` binds, or whose list or dict it may change."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return name
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AsyncFunctionDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
        case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()):
            return name
        case ast.Attribute(ast.Name(name), attribute) if attribute not in _READING:
            return name
    return None

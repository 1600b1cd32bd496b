"""The text of a Relax function as a term, for the graph builder."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from tedd.base import limits
from tedd.model.graph_type import NOTHING, Type
from tedd.readers import graph_terms as terms
from tedd.readers.graph_terms import GraphTerm
from tedd.readers.script.constants import is_type_variable
from tedd.readers.script.declarations import name_of, names_of
from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.relax_calls import TermReader, is_scalar
from tedd.readers.script.scope import FileFacts
from tedd.readers.script.signatures import declare_sizes, options_of
from tedd.readers.script.syntax import NeedsPython, Position, Unreadable
from tedd.readers.script.values import Typed, expect

_Bindings = list[tuple[GraphTerm, GraphTerm]]


class FunctionReader:
    def __init__(
        self, around: FileFacts, position: Position, blocks: Iterator[int], *, is_excerpt: bool
    ) -> None:
        """`blocks` numbers the dataflow blocks. An excerpt need not end in a `return`."""
        self.values = values = Evaluator(around, "int64")
        self.position, self.blocks, self.is_excerpt = position, blocks, is_excerpt
        self.terms = TermReader(values)
        self.types, self.scope = self.terms.types, self.terms.scope
        self.count = 0

    def function(self, node: ast.FunctionDef, depth: int = 0) -> GraphTerm:
        options, mark = options_of(node, self.values), self.scope.mark()
        declare_sizes(node, self.values)
        parameters = [
            self.variable(each.arg, self.types.stated(each.annotation, each.arg))
            for each in node.args.args
        ]
        returned = self.types.stated(node.returns)
        attrs: dict[str, Any] = (
            {} if depth or options.get("private") else {"global_symbol": node.name}
        )
        *statements, last = node.body
        if isinstance(last, ast.Return) and last.value:
            bindings = self.bindings(statements, attrs, depth)
            self.position.line = last.lineno
            result = self.terms.term(last.value)
        else:
            bindings = self.bindings(node.body, attrs, depth)
            if not (self.is_excerpt and bindings):
                raise Unreadable(f"{node.name} ends with no `return`, as if it were cut off")
            result = bindings[-1][0]
        self.scope.forget_since(mark)
        found = terms.function(terms.lets(bindings, result), parameters, returned)
        found.attrs = dict(sorted(attrs.items())) | (
            {} if options.get("pure", True) else {"pure": False}
        )
        return found

    def variable(self, name: str, stated: Type | None) -> GraphTerm:
        term = GraphTerm("variable", name=name, type=stated)
        self.scope.bind(name, term)
        if is_scalar(term):
            self.values.symbol(name)
        self.count += 1
        limits.limit_nodes(self.count, "the graph")
        return term

    def bindings(self, nodes: Sequence[ast.stmt], attrs: dict[str, Any], depth: int) -> _Bindings:
        limits.limit_nesting(depth, "the graph")
        found: _Bindings = []
        for node in nodes:
            self.position.line = node.lineno
            match node:
                case ast.AnnAssign() if isinstance(node.target, ast.Name):
                    name, term = node.target.id, node.value and self.terms.term(node.value)
                    annotated = self.types.type(node.annotation, name)
                    if term:
                        found.append(self.bound(name, term, annotated))
                    else:
                        self.terms.free[name] = self.variable(name, annotated)
                case ast.Assign([target], value):
                    found += self.assigned(target, value)
                case ast.With([ast.withitem(ast.Call(func))], body) if self.is_word(
                    func, "dataflow"
                ):
                    number, inside = next(self.blocks), self.bindings(body, attrs, depth + 1)
                    for variable, _ in inside:
                        variable.block = number
                    found += inside
                case ast.Expr(ast.Call(func, outputs)) if self.is_word(func, "output"):
                    for output in map(self.terms.term, outputs):
                        output.is_output = True
                case ast.Expr(ast.Call(func, [stated])) if self.is_word(func, "func_attr"):
                    attrs |= expect(self.types.plain(stated), dict, "a dict")
                case ast.Pass() | ast.Expr(ast.Constant(str())):
                    pass
                case ast.Expr(value):
                    found.append(self.bound("_", self.terms.term(value), NOTHING))
                case ast.If():
                    found.append(self.bound(*self.branch(node, depth + 1)))
                case ast.FunctionDef() if node.decorator_list:
                    found.append(self.local_function(node, depth + 1))
                case ast.Return():
                    raise Unreadable("`return` must be the last statement, and have a value")
                case _:
                    raise NeedsPython(node)
        return found

    def is_word(self, node: ast.expr, word: str) -> bool:
        return self.values.word(node)[1] == word

    def bound(
        self, name: str, value: GraphTerm, stated: Type | None
    ) -> tuple[GraphTerm, GraphTerm]:
        if value.kind not in ("variable", "global"):
            value.type = stated or value.type
        return self.variable(name, stated or value.type), value

    def assigned(self, target: ast.expr, node: ast.expr) -> _Bindings:
        names = names_of(target)
        if isinstance(node, ast.Name) and node.id == (self.values.around.module or "Module"):
            self.values.module_names.update(names)
            return []
        if is_type_variable(node):
            self.values.symbol(names[0])
            return []
        parts = node.elts if isinstance(node, ast.Tuple) and len(names) > 1 else [node]
        if len(parts) == len(names) and all(map(self.is_size, parts)):
            for name, size in zip(names, [*map(self.values.value, parts)], strict=True):
                if isinstance(size, Typed):
                    self.values.symbol(name)
                else:
                    self.values.scope.bind(name, size)
            return []
        value = self.terms.term(node)
        if isinstance(target, ast.Name):
            return [self.bound(name_of(target), value, None)]
        if value.kind == "tuple" and len(value.args) == len(names):
            return [self.bound(*pair, None) for pair in zip(names, value.args, strict=True)]
        return [self.bound(name, terms.item(value, n), None) for n, name in enumerate(names)]

    def is_size(self, node: ast.expr) -> bool:
        """Whether it declares a size, or names one for the parser alone."""
        if not isinstance(node, ast.Call):
            return False
        space, word = self.values.word(node.func)
        if word == "meta_var" and any(map(self.terms.holds_tensors, node.args)):
            raise NeedsPython(node)
        return word == "meta_var" or (space == "T" and isinstance(self.values.value(node), Typed))

    def branch(self, node: ast.If, depth: int) -> tuple[str, GraphTerm, Type | None]:
        """Each side ends by assigning the one name that the `if` gives a value."""
        condition, sides = self.terms.term(node.test), []
        for body in (node.body, node.orelse):
            mark = self.scope.mark()
            *before, (variable, value) = self.bindings(body, {}, depth) or _refuse_branch()
            self.scope.forget_since(mark)
            value.type = None if value.kind == "literal" else value.type
            sides.append(terms.lets(before, value))
        return variable.name, terms.branch(condition, *sides), variable.type

    def local_function(self, node: ast.FunctionDef, depth: int) -> tuple[GraphTerm, GraphTerm]:
        variable = self.variable(node.name, None)
        value = self.function(node, depth)
        parts = [each.type for each in value.blocks[0].parameters]
        parts.append(self.types.stated(node.returns))
        if all(parts):
            variable.type = value.type = Type("function", fields=tuple(filter(None, parts)))
        return variable, value


def _refuse_branch() -> _Bindings:
    raise Unreadable("both sides of an `if` must end by assigning its result")

"""Live Relay as a Graph."""

import functools
from typing import Any

from tedd.base import limits
from tedd.base.trampoline import Steps, run
from tedd.model.graph import GraphData
from tedd.model.graph_syntax import ATTRS_CLASS, tuple_text
from tedd.readers import graph_terms as terms
from tedd.readers.graph_builder import Built, build_graph
from tedd.readers.graph_terms import GraphBlock, GraphTerm
from tedd.readers.onnx_names import with_onnx_names
from tedd.readers.relay.handles import Handle, Handles
from tedd.readers.relay.values import RelayValues

_REFS = {
    "relay.RefCreate": ("ref", [b"value"]),
    "relay.RefRead": ("ref_read", [b"ref"]),
    "relay.RefWrite": ("ref_write", [b"ref", b"value"]),
}


def read_relay(expr: Any, name: str | None = None, module: Any = None) -> GraphData:
    """The graph of a Relay function or expression, typed or not, which `module` may hold."""
    return with_onnx_names(build_relay(expr, name, module).graph)


def build_relay(expr: Any, name: str | None, module: Any) -> Built:
    handles = Handles()
    try:
        reader = _RelayReader(handles, module)
        root = reader.read(expr.astuple() if type(expr).__name__ == "TupleWrapper" else expr)
        return build_graph(root, name, reader.lookup, "relay", reader.type_definitions())
    finally:
        handles.release()


class _RelayReader:
    def __init__(self, handles: Handles, module: Any) -> None:
        self.handles, self.field, self.items = handles, handles.field, handles.items
        self.values = RelayValues(handles)
        self.module = module
        self.count = 0
        self.terms: dict[Handle, GraphTerm] = {}
        self.lookup = functools.cache(self._lookup)
        self.op_name = functools.cache(lambda op: handles.text(handles.field(op, b"name")))
        self.registered_class = functools.cache(
            lambda op: handles.text(handles.field(op, b"attrs_type_key"))
        )

    def read(self, expr: Any) -> GraphTerm:
        return run(self.term(self.handles.of(expr)))

    def _lookup(self, name: str) -> GraphTerm | None:
        if self.module is None:
            return None
        try:
            function = self.module[name]
        except ValueError:
            return None
        found = self.read(function)
        return found if found.kind == "function" else None

    def type_definitions(self) -> list[str]:
        found = []
        for _, data in getattr(self.module, "type_definitions", {}).items():
            cases = [
                (str(c.name_hint), self.values.types(self.field(self.handles.of(c), b"inputs")))
                for c in data.constructors
            ]
            variables = [str(variable.name_hint) for variable in data.type_vars]
            found.append(terms.type_definition(str(data.header.name_hint), variables, cases))
        return found

    def term(self, expr: Handle) -> Steps[GraphTerm]:
        if expr in self.terms:
            return self.terms[expr]
        kind = self.handles.kind(expr)
        if kind == "relay.Var":
            return self.variable(expr)
        self.count += kind not in ("relay.Let", "relay.Function")
        limits.limit_nodes(self.count, "the graph")
        term = yield from self.expression(expr, kind)
        if term.kind not in ("let", "unknown"):
            self.annotate(term, expr)
        self.terms[expr] = term
        return term

    def annotate(self, term: GraphTerm, expr: Handle) -> None:
        if term.type is None and term.kind != "global":
            term.type = self.values.type(self.field(expr, b"_checked_type_"))
        span = self.field(expr, b"span")
        if span and (source := self.field(span, b"source_name")):
            name = self.handles.text(self.field(source, b"name"))
            term.span = f"{name}:{self.field(span, b'line')}:{self.field(span, b'column')}"

    def variable(self, expr: Handle) -> GraphTerm:
        if expr not in self.terms:
            term = GraphTerm("variable", name=self.values.name(self.field(expr, b"vid")))
            term.type = self.values.type(self.field(expr, b"type_annotation"))
            self.annotate(term, expr)
            self.terms[expr] = terms.with_attributes(term, self.values.device(expr))
        return self.terms[expr]

    def each(self, exprs: list[Handle]) -> Steps[list[GraphTerm]]:
        found = []
        for expr in exprs:
            found.append(self.terms.get(expr) or (yield self.term(expr)))
        return found

    def fields(self, expr: Handle, *names: bytes) -> Steps[list[GraphTerm]]:
        return self.each([self.field(expr, name) for name in names])

    def expression(self, expr: Handle, kind: str) -> Steps[GraphTerm]:
        if kind == "relay.Call":
            return (yield from self.call(expr))
        if kind == "relay.TupleGetItem":
            (source,) = yield from self.fields(expr, b"tuple_value")
            return terms.item(source, self.field(expr, b"index"))
        if kind == "relay.Constant":
            return terms.constant(self.handles.wrap(expr).data)
        if kind == "relay.Tuple":
            parts = yield from self.each(self.items(self.field(expr, b"fields")))
            return GraphTerm("tuple", args=parts)
        if kind == "relay.Let":
            return GraphTerm("let", args=(yield from self.fields(expr, b"var", b"value", b"body")))
        if kind == "relay.If":
            parts = yield from self.fields(expr, b"cond", b"true_branch", b"false_branch")
            return terms.branch(*parts)
        if kind == "relay.Function":
            return (yield from self.function(expr))
        if kind == "relay.Match":
            return (yield from self.match(expr))
        if kind in _REFS:
            op, names = _REFS[kind]
            return GraphTerm("builtin", op, (yield from self.fields(expr, *names)))
        if kind == "GlobalVar":
            return GraphTerm("global", callee=self.values.name(expr))
        if kind == "relay.Constructor":
            return GraphTerm("constructor", self.values.name(expr))
        return GraphTerm("unknown", self.op_name(expr) if kind == "Op" else kind)

    def call(self, expr: Handle) -> Steps[GraphTerm]:
        target = self.field(expr, b"op")
        arguments = self.items(self.field(expr, b"args"))
        kind = self.handles.kind(target)
        if kind == "Op":
            term = GraphTerm("op", self.op_name(target), (yield from self.each(arguments)))
        elif kind == "relay.Constructor":
            term = GraphTerm(
                "constructor", self.values.name(target), (yield from self.each(arguments))
            )
        else:
            term = GraphTerm("call", args=(yield from self.each([target, *arguments])))
        attrs = self.field(expr, b"attrs")
        terms.with_attributes(term, self.values.attributes(attrs))
        if attrs and kind == "Op" and not self.registered_class(target):
            term.literals = {**term.literals, ATTRS_CLASS: self.handles.kind(attrs)}
        return term

    def function(self, expr: Handle) -> Steps[GraphTerm]:
        parameters = [self.variable(part) for part in self.items(self.field(expr, b"params"))]
        (body,) = yield from self.fields(expr, b"body")
        attrs = self.values.attributes(self.field(expr, b"attrs")) | self.values.device(expr)
        if variables := self.values.names(self.field(expr, b"type_params")):
            attrs["type_params"] = tuple(variables)
        returned = self.values.type(self.field(expr, b"ret_type"))
        return terms.with_attributes(terms.function(body, parameters, returned), attrs)

    def match(self, expr: Handle) -> Steps[GraphTerm]:
        subject = yield from self.fields(expr, b"data")
        blocks = []
        for clause in self.items(self.field(expr, b"clauses")):
            parameters: list[GraphTerm] = []
            pattern = yield self.pattern(self.field(clause, b"lhs"), parameters)
            (result,) = yield from self.fields(clause, b"rhs")
            blocks.append(GraphBlock(result, parameters, pattern))
        attrs = {} if self.field(expr, b"complete") else {"complete": False}
        return GraphTerm("match", args=subject, attrs=attrs, blocks=blocks)

    def pattern(self, pattern: Handle, parameters: list[GraphTerm]) -> Steps[str]:
        kind = self.handles.kind(pattern)
        if kind == "relay.PatternWildcard":
            return "_"
        if kind == "relay.PatternVar":
            parameters.append(self.variable(self.field(pattern, b"var")))
            return "%"
        parts = []
        for part in self.items(self.field(pattern, b"patterns")):
            parts.append((yield self.pattern(part, parameters)))
        if kind == "relay.PatternTuple":
            return tuple_text(parts)
        name = self.values.name(self.field(pattern, b"constructor"))
        return f"{name}({', '.join(parts)})" if parts else name

"""The expressions of Relay text, as terms."""

import re
from typing import Any

from tedd.base import limits
from tedd.base.phrases import counted
from tedd.base.trampoline import Steps, run
from tedd.model.graph_syntax import ATTRS_CLASS, tuple_text
from tedd.model.graph_type import UNKNOWN, Type
from tedd.readers import graph_terms as terms
from tedd.readers.graph_terms import GraphBlock, GraphTerm
from tedd.readers.relay_text.metadata import MetadataReader
from tedd.readers.relay_text.scanner import Scanner
from tedd.readers.relay_text.splits import restore_cuts
from tedd.readers.relay_text.values import KEY, META, NAME, ValueParser
from tedd.readers.relay_text.variables import Variables

GLOBAL = re.compile(r"@([^\s(),;\[\]{}]+)")

_SHARED = re.compile(r"%([0-9]+)(?!\w)")
_SHARING = re.compile(r"%([0-9]+)\s*=(?!=)")
_FREE = re.compile(r"%(\d+(?!\w)|\w+(?:(?:[./]|::?)[A-Za-z_]\w*|\.\d+(?=\.[A-Za-z_]))*)")
_MORE = re.compile(r"[%(@]|let |if |[\w.]+\(")
_COMMENT = re.compile(r"[ \t]*(?=/\*)")
_NOTE = re.compile(r"/\* (?=ty=|span=)(?:ty=([^*\n]*?))?(?: ?span=(?s:(.{0,5000}?)))? \*/")
_INDEX = re.compile(r"\.([0-9]{1,9})")
_CALL = re.compile(r"[ \t]*\(")
_FUNCTION = re.compile(r"fn\b")
_INFIX = re.compile(r"<=|>=|==|!=|:=|[-+*/<>]")
_OPERATORS = {
    "*": (4, "multiply"),
    "/": (4, "divide"),
    "+": (3, "add"),
    "-": (3, "subtract"),
    "<": (2, "less"),
    "<=": (2, "less_equal"),
    ">": (2, "greater"),
    ">=": (2, "greater_equal"),
    "==": (1, "equal"),
    "!=": (1, "not_equal"),
    ":=": (0, "ref_write"),
}
_REF_ARITY = {"ref": 1, "ref_read": 1, "ref_write": 2}


class Parser:
    def __init__(self, scanner: Scanner, metadata: MetadataReader) -> None:
        self.scanner = scanner
        self.metadata = metadata
        self.values = ValueParser(scanner, metadata)
        self.variables = Variables(scanner)
        self.constructors: set[str] = set()
        self.globals_used: set[str] = set()
        self.free: dict[str, GraphTerm] | None = None
        """In an excerpt, the variables that were declared above the cut."""
        # TVM prints a shared value where it is first needed, and uses it outside that scope too.
        self._shared: dict[str, GraphTerm] = {}
        self._constants: dict[int, GraphTerm] = {}
        self._noted_types: dict[str, Type] = {}
        self._depth = 0
        self._calls = 0

    def sequence(self, *, enclosed: bool = True) -> Steps[GraphTerm]:
        """Statements, then their result. Unless `enclosed`, a ";" after that is not ours."""
        scanner, mark = self.scanner, self.variables.mark()
        bindings: list[tuple[GraphTerm, GraphTerm]] = []
        while True:
            if found := scanner.match(_SHARING):
                last = self._shared[found[1]] = yield self.expression()
                scanner.expect(";")
                if self.free and not scanner.peek(_MORE):
                    return terms.lets(bindings, last)
            elif scanner.take_word("let"):
                bindings.append((yield from self._let()))
            elif scanner.take_word("free_var"):
                self.variables.bind((yield from self._declaration()), everywhere=True)
                scanner.take(";")
            else:
                result = yield self.expression()
                if not enclosed or not scanner.take(";"):
                    self.variables.forget_since(mark)
                    return terms.lets(bindings, result)
                scanner.take(";")
                bindings.append((GraphTerm("variable"), result))

    def _let(self) -> Steps[tuple[GraphTerm, GraphTerm]]:
        variable = yield from self._declaration()
        self.scanner.expect("=")
        if self.scanner.peek(_FUNCTION):
            self.variables.bind(variable)
        if self.scanner.sees("let "):
            # TVM prints a let that is the value of another with no parentheses.
            self._enter()
            value = yield self.sequence(enclosed=False)
            self._depth -= 1
        else:
            value = yield self.expression()
        self.scanner.expect(";")
        self.variables.bind(variable)
        return variable, value

    def _declaration(self) -> Steps[GraphTerm]:
        scanner = self.scanner
        variable = self.variables.declaration()
        if scanner.text.startswith(" {", scanner.position):
            scanner.expect("{")
            key = scanner.require(KEY, "'virtual_device='")[1]
            terms.with_attributes(variable, {key: (yield self.values.attribute())})
            scanner.expect("}")
        if scanner.take(":"):
            annotation = yield self.values.type()
            variable.type = None if annotation is UNKNOWN else annotation
        return self._noted(variable)

    def _noted(self, term: GraphTerm) -> GraphTerm:
        """Take the comments after an expression, which may hold its type and span."""
        scanner = self.scanner
        while opening := _COMMENT.match(scanner.text, scanner.position):
            note = _NOTE.match(scanner.text, opening.end())
            if note and note[1] and term.type is None and term.kind != "global":
                if note[1] not in self._noted_types:
                    scanner.position = note.start(1)
                    self._noted_types[note[1]] = run(self.values.type())
                noted = self._noted_types[note[1]]
                term.type = None if noted is UNKNOWN else noted
            if note and note[2]:
                term.span = note[2]
            scanner.position = note.end() if note else scanner.after_comment(opening.end())
        return term

    def _enter(self) -> None:
        # The function and the operands of its innermost call are not levels of the graph.
        limits.limit_nesting(self._depth - 2, "the Relay text")
        self._depth += 1

    def expression(self, weakest: int = 0) -> Steps[GraphTerm]:
        self._enter()
        term = yield from self._operand()
        while (found := self.scanner.peek(_INFIX)) and _OPERATORS[found[0]][0] >= weakest:
            self.scanner.position = found.end()
            strength, op = _OPERATORS[found[0]]
            right = yield self.expression(strength + 1)
            term = GraphTerm("op" if strength else "builtin", op, (term, right))
        self._depth -= 1
        return term

    def _operand(self) -> Steps[GraphTerm]:
        scanner = self.scanner
        term = yield from self._atom()
        while True:
            self._noted(term)
            if term.op == "split":
                restore_cuts(term)
            if found := _INDEX.match(scanner.text, scanner.position):
                scanner.position = found.end()
                term = terms.item(term, int(found[1]))
            elif _CALL.match(scanner.text, scanner.position):
                term = yield from self._call(GraphTerm("call", args=(term,)))
            elif scanner.take("^"):
                term = GraphTerm("builtin", "ref_read", (term,))
            else:
                return term

    def _atom(self) -> Steps[GraphTerm]:
        scanner = self.scanner
        if scanner.sees("%"):
            return self._variable()
        if number := self.values.number():
            return terms.scalar(*number)
        if found := scanner.match(META):
            return self._meta(found[1], int(found[2]))
        if found := scanner.match(GLOBAL):
            self.globals_used.add(found[1])
            return GraphTerm("global", callee=found[1])
        if scanner.take("("):
            return (yield from self._parenthesised())
        if scanner.sees("{"):
            return (yield from self._braced())
        return (yield from self._named(scanner.require(NAME, "an expression")))

    def _variable(self) -> GraphTerm:
        scanner = self.scanner
        if (found := scanner.peek(_SHARED)) and found[1] in self._shared:
            scanner.position = found.end()
            return self._shared[found[1]]
        if known := self.variables.use():
            return known
        if self.free is None or not (found := scanner.match(_FREE)):
            scanner.fail("a variable that is declared above")
        return self.free.setdefault(found[1], GraphTerm("variable", name=found[1]))

    def _meta(self, kind: str, number: int) -> GraphTerm:
        if kind != "relay.Constant":
            return GraphTerm("unknown", kind, attrs={"meta": number})
        if number not in self._constants:
            self._constants[number] = self.metadata.constant(number)
        return self._constants[number]

    def _parenthesised(self) -> Steps[GraphTerm]:
        scanner = self.scanner
        if scanner.take(")"):
            return GraphTerm("tuple")
        first: GraphTerm = yield self.sequence()
        if scanner.take(")"):
            return first
        fields = [first]
        while scanner.more(")", False):
            fields.append((yield self.expression()))
        return GraphTerm("tuple", args=fields)

    def _braced(self) -> Steps[GraphTerm]:
        self.scanner.expect("{")
        result: GraphTerm = yield self.sequence()
        self.scanner.expect("}")
        return result

    def _named(self, found: re.Match[str]) -> Steps[GraphTerm]:
        name = found[0]
        if name in ("True", "False"):
            return terms.scalar(name == "True", "bool")
        if name == "fn":
            return (yield from self.function())
        if name == "if":
            return (yield from self._if())
        if name == "match":
            return (yield from self._match())
        called = self.scanner.sees("(")
        # A dump of one function has no type definitions; no operator starts with a capital.
        if name in self.constructors or (name[0].isupper() and "." not in name):
            term = GraphTerm("constructor", name)
            return (yield from self._call(term)) if called else term
        if not called:
            self.scanner.fail(f"'(' after {name[:40]}, or '%' before it")
        term = yield from self._call(GraphTerm("builtin" if name in _REF_ARITY else "op", name))
        if len(term.args) != _REF_ARITY.get(name, len(term.args)):
            self.scanner.fail(f"{name} with {counted(_REF_ARITY[name], 'operand')}", found.start())
        return term

    def _call(self, term: GraphTerm) -> Steps[GraphTerm]:
        scanner = self.scanner
        scanner.expect("(")
        self._calls += 1
        limits.limit_nodes(self._calls, "the graph")
        arguments: list[GraphTerm] = []
        attrs: dict[str, Any] = {}
        while scanner.more(")", not arguments and not attrs):
            if key := scanner.match(KEY):
                attrs[key[1]] = yield self.values.attribute()
            elif (found := scanner.peek(META)) and found[1].endswith("Attrs"):
                attrs["attrs"] = yield self.values.attribute()
            else:
                arguments.append((yield self.expression()))
        named_class = attrs.pop(ATTRS_CLASS, None)
        term.args = (*term.args, *arguments)
        terms.with_attributes(term, attrs)
        if term.kind == "op" and isinstance(named_class, str):
            term.literals = {**term.literals, ATTRS_CLASS: named_class}
        return term

    def function(self) -> Steps[GraphTerm]:
        """What follows `fn` or `def @name`."""
        scanner, mark = self.scanner, self.variables.mark()
        type_parameters = self.values.names()
        scanner.expect("(")
        parameters: list[GraphTerm] = []
        attrs: dict[str, Any] = {}
        while scanner.more(")", not parameters and not attrs):
            if scanner.sees("%"):
                parameters.append((yield from self._declaration()))
                self.variables.bind(parameters[-1])
            else:
                key = scanner.require(KEY, "a parameter or an attribute")
                attrs[key[1]] = yield self.values.attribute()
        returned = (yield self.values.type()) if scanner.take("->") else UNKNOWN
        body = yield from self._braced()
        self.variables.forget_since(mark)
        function = terms.function(body, parameters, None if returned is UNKNOWN else returned)
        attrs = dict(sorted(attrs.items()))
        if type_parameters:
            attrs["type_params"] = tuple(type_parameters)
        return terms.with_attributes(function, attrs)

    def _if(self) -> Steps[GraphTerm]:
        self.scanner.expect("(")
        condition = yield self.sequence()
        self.scanner.expect(")")
        then = yield from self._braced()
        self.scanner.expect("else")
        otherwise = yield self._braced() if self.scanner.sees("{") else self.expression()
        return terms.branch(condition, then, otherwise)

    def _match(self) -> Steps[GraphTerm]:
        scanner = self.scanner
        attrs = {"complete": False} if scanner.take("?") else {}
        subject = yield self.expression()
        scanner.expect("{")
        clauses = yield from scanner.listed("}", self._clause)
        return GraphTerm("match", args=(subject,), attrs=attrs, blocks=clauses)

    def _clause(self) -> Steps[GraphBlock]:
        mark = self.variables.mark()
        parameters: list[GraphTerm] = []
        pattern = yield self._pattern(parameters, 0)
        self.scanner.expect("=>")
        result = yield self._braced() if self.scanner.sees("{") else self.expression()
        self.variables.forget_since(mark)
        return GraphBlock(result, parameters, pattern)

    def _pattern(self, parameters: list[GraphTerm], depth: int) -> Steps[str]:
        limits.limit_nesting(depth, "a pattern")
        scanner = self.scanner
        if scanner.sees("%"):
            parameters.append((yield from self._declaration()))
            self.variables.bind(parameters[-1])
            return "%"
        name = "" if scanner.sees("(") else scanner.require(NAME, "a pattern")[0]
        if not scanner.take("("):
            return name
        parts = yield from scanner.listed(")", lambda: self._pattern(parameters, depth + 1))
        if not name:
            return tuple_text(parts)
        return f"{name}({', '.join(parts)})" if parts else name

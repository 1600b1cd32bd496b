"""Relay text as a Graph, with no TVM: what TVM 0.6 to 0.19 print, and what people write by hand."""

import re
from dataclasses import replace

from tedd.base import limits
from tedd.base.trampoline import Steps, run
from tedd.errors import InputError, Keyword
from tedd.formats.pasted import excerpt_note
from tedd.model.graph import GraphData
from tedd.model.graph_type import Type
from tedd.readers.graph_builder import build_graph
from tedd.readers.graph_terms import GraphTerm, type_definition
from tedd.readers.relay_text.metadata import MetadataReader
from tedd.readers.relay_text.parser import GLOBAL, Parser
from tedd.readers.relay_text.scanner import Scanner
from tedd.readers.relay_text.values import NAME

# The first line of a dump. Log lines may stand above it, and a log prefix before it.
_START = re.compile(
    r"^[ \t]*(?=v0\.0\.\d|(extern )?type \w+(\[[\w, ]*\])? *(\{|$)|let %|%\d+ ="
    r"|fn ?[(\[]|@\w+ = |/\*|//)|#\[version|\bdef @|\bfn \(%|\bfree_var %",
    re.MULTILINE,
)
_STATEMENT = re.compile(r"%[0-9]+ = |\blet %")
_VERSION = re.compile(r'#\[\s*version\s*=\s*"[\d.]+"\s*\]|v0\.0\.\d+')
_METADATA = re.compile(r"^[ \t]*(#\[metadata\]|METADATA:)", re.MULTILINE)
_TIR_FUNCTION = re.compile(r"@[^\s(]+ = ")
_NEXT_ITEM = re.compile(r"^[ \t]*(def @|type \w+.*\{$)|\Z", re.MULTILINE)
_RELAY_SIGN = re.compile(
    r"[(,] ?%\w|^[ \t]*(let )?%\w|@\w+\(|^[ \t]*[{}][ ;]*(/\*.*)?$", re.MULTILINE
)
_CLOSING = re.compile(r"\}[;,]?")
_WHOLE = re.compile(r"fn\b|free_var\b")
_ITEM = re.compile(r"(def|type|extern)\b")


def read_relay_text(text: str, function: str | None = None) -> GraphData:
    """The graph of one function of a module's text, or of a bare function or expression.

    >>> [node.op for node in read_relay_text("fn (%x: float32) { exp(%x) }").nodes]
    ['input', 'exp']
    """
    section = _METADATA.search(text)
    code, data = (text[: section.start()], text[section.end() :]) if section else (text, "")
    # Counting statements is far quicker than reading them.
    limits.limit_nodes(sum(1 for _ in _STATEMENT.finditer(code)), "the Relay text")
    start = _START.search(code)
    scanner = Scanner(code, start.start() if start else 0)
    module = _Module(Parser(scanner, MetadataReader(data, code.count("\n") + 1)))
    expression = run(module.read())
    if expression and function in (None, "main"):
        graph = build_graph(expression, None, module.functions.get, "relay", module.types).graph
        free = [f"%{name}" for name in module.parser.free or ()]
        return replace(graph, notes=(excerpt_note(free),)) if free else graph
    name = module.choose(function)
    root = module.functions[name]
    return build_graph(root, name, module.functions.get, "relay", module.types).graph


class _Module:
    def __init__(self, parser: Parser) -> None:
        self.parser, self.scanner = parser, parser.scanner
        self.functions: dict[str, GraphTerm] = {}
        self.types: list[str] = []
        self.called: set[str] = set()

    def read(self) -> Steps[GraphTerm | None]:
        """Read the definitions; the result is the expression after them, if there is one."""
        scanner = self.scanner
        while True:
            if scanner.match(_VERSION):
                continue
            if scanner.match(_TIR_FUNCTION):
                following = _NEXT_ITEM.search(scanner.text, scanner.position)
                scanner.position = following.start() if following else len(scanner.text)
            elif item := scanner.match(_ITEM):
                yield self._function() if item[1] == "def" else self._type(item[1] == "extern")
            else:
                break
        if self.functions and self._only_log_is_left():
            return None
        if self.functions and not scanner.sees("@") and not scanner.sees("%"):
            scanner.fail("'def', 'type' or the end of the module")
        if not self.functions and not scanner.peek(_WHOLE):
            self.parser.free = {}
        expression: GraphTerm = yield self.parser.sequence()
        while self.parser.free and scanner.match(_CLOSING):
            pass  # An excerpt may go on to the end of what it was cut from.
        if not self._only_log_is_left():
            scanner.fail("the end of the text")
        return expression

    def _only_log_is_left(self) -> bool:
        """Lines below a finished dump are passed over, unless they may be more of the program."""
        scanner = self.scanner
        below = "\n" in scanner.text[scanner.position : scanner.start()]
        return scanner.at_end() or (below and not _RELAY_SIGN.search(scanner.text, scanner.start()))

    def _function(self) -> Steps[None]:
        found = self.scanner.require(GLOBAL, "a name such as @main")
        if found[1] in self.functions:
            self.scanner.fail("one dump to a file, with each function defined once", found.start())
        self.parser.globals_used.clear()
        self.functions[found[1]] = yield self.parser.function()
        self.called |= self.parser.globals_used - {found[1]}

    def _type(self, extern: bool) -> Steps[None]:
        scanner, values = self.scanner, self.parser.values
        if extern:
            scanner.expect("type")
        name = scanner.require(NAME, "the type's name")[0]
        variables = values.names()
        cases: list[tuple[str, tuple[Type, ...]]] = []
        if scanner.take("{"):
            while scanner.more("}", not cases):
                case = scanner.require(NAME, "a constructor")[0]
                cases.append((case, (yield values.types(")", 0)) if scanner.take("(") else ()))
                self.parser.constructors.add(case)
        self.types.append(type_definition(name, variables, cases))

    def choose(self, function: str | None) -> str:
        """`function`; by default `main`, else the only one that no other calls."""
        roots = [name for name in self.functions if name not in self.called]
        if function is None and ("main" in self.functions or len(roots) == 1):
            return "main" if "main" in self.functions else roots[0]
        if function in self.functions:
            return str(function)
        names = ", ".join(sorted(self.functions)[:20])
        problem = f"has no function {function!r}" if function else "has no main function"
        remedy, choices = ("choose one with", f" from {names}") if names else ("leave out", "")
        raise InputError(f"the Relay text {problem}; {remedy} ", Keyword("function"), choices)

"""A Relay graph as the text of a module that TVM's own parser reads."""

import re
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from tedd.base.trampoline import Steps, run
from tedd.errors import InputError
from tedd.formats.relay_metadata import MetadataWriter
from tedd.model.graph import GROUPS, GraphData, Node
from tedd.model.graph_names import UniqueNames
from tedd.model.graph_syntax import (
    ATTRS_CLASS,
    Spelling,
    Syntax,
    Use,
    attribute_text,
    tuple_text,
    type_text,
)
from tedd.model.graph_type import UNKNOWN, Type
from tedd.model.schedule import Size

_SUFFIXES = {"bool": "", "int16": "i16", "int32": "", "int64": "i64"}
_SUFFIXES |= {"float16": "f16", "float32": "f", "float64": "f64"}
_AWKWARD_START = re.compile(r"[^A-Za-z]|$")
_KEYWORDS = {"let", "fn", "def", "if", "else", "type", "match", "extern", "free_var", "ref"}
_KEYWORDS |= {"ref_read", "ref_write", "True", "False", "inff", "meta"}
_BOX = re.compile(r"box\((-?[0-9]+)\)")
_SCANS = ("cumsum", "cumprod")


def print_relay(graph: GraphData, types: bool) -> str:
    if graph.dialect != "relay":
        raise InputError("a Relax graph has no Relay text; use to_json(), or mod.script() in TVM")
    if graph.syntax is None:
        raise InputError("this graph was derived from another; call to_relay() on that one")
    return run(_RelayPrinter(graph, graph.syntax, types).module())


def _refuse(what: str, remedy: str = "use to_json() to save the graph") -> NoReturn:
    raise InputError(f"Relay text cannot hold {what}; {remedy}")


def _dataless(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if node.kind == "constant" and "value" not in node.attrs]


class _RelayPrinter:
    def __init__(self, graph: GraphData, syntax: Syntax, types: bool) -> None:
        self.graph, self.syntax, self.types = graph, syntax, types
        self.spellings = {spelling.node: spelling for spelling in syntax.spellings}
        self.uses = Counter(use for s in syntax.spellings for use in (*s.inputs, *s.results))
        self.uses.update(
            u for v in syntax.variables if v.body is not None for u in (v.value, v.body)
        )
        self.metadata = MetadataWriter()
        self.names = UniqueNames(_KEYWORDS)
        self.texts: dict[Use, str] = {}
        self.started: set[Use] = set()
        self.lines: list[str] = []
        self.indent = "  "
        self.shared = 0
        self.globals: dict[str, Node] = {}
        self.entry = graph.function or "main"
        self.passed_on = [
            constant
            for node in graph.nodes
            if node.kind == "function" and node.callee
            for constant in _dataless(graph.nodes[node.index : graph.ends[node.index]])
        ]
        """The constants of plain global functions, which all take them: any may call any other."""

    def module(self) -> Steps[str]:
        nodes = self.graph.nodes
        parameters = [node for node in nodes if node.kind in ("input", "weight")]
        defined = {self.entry, *[node.callee for node in nodes if node.bodies]}
        for node in nodes:
            if node.callee and node.callee not in defined:
                _refuse(f"@{node.callee}, which has no Relay definition here")
            if self.passed_on and (node.kind == "global" or node.callee == self.entry):
                _refuse(
                    f"{self.passed_on[0].name}, a constant whose data is not held, "
                    f"since @{node.callee} cannot take it as a further parameter"
                )
        declared = self.parameters(parameters + _dataless(nodes))
        result = nodes[self.graph.result].type if self.types else None
        main = yield self.function(declared, self.graph.attrs, {}, self.syntax.result, result)
        definitions = [f"def @main{main}"]
        for node in nodes:
            defines = node.callee and (node.kind == "function" or node.kind in GROUPS)
            if defines and self.globals.setdefault(node.callee, node) is node:
                definitions.append(
                    f"def {self.global_name(node.callee)}{(yield self.callee(node))}"
                )
        items = ['#[version = "0.0.5"]', *self.syntax.type_definitions, *definitions]
        return "\n".join(items) + "\n" + self.metadata.section()

    def lifted(self, node: Node) -> list[Node]:
        """The constants that a global function takes as further parameters: it cannot capture."""
        if not node.callee:
            return []
        held = _dataless(self.graph.nodes[node.index : self.graph.ends[node.index]])
        return list({constant.index: constant for constant in self.passed_on + held}.values())

    def parameters(self, nodes: Sequence[Node]) -> list[str]:
        return [self.declare(node.index, node, always_typed=True) for node in nodes]

    def global_name(self, name: str) -> str:
        swapped = {"main": self.entry, self.entry: "main"}.get(name, name)
        return "@" + re.sub(r"[^A-Za-z0-9_]", "_", swapped)

    def declare(self, use: Use, node: Node, name: str = "", always_typed: bool = False) -> str:
        name = re.sub(r"[^A-Za-z0-9_]", "_", name or node.name)
        text = self.texts[use] = "%" + self.names.take(
            f"v{name}" if _AWKWARD_START.match(name) else name
        )
        if use == node.index and (device := node.attrs.get("virtual_device")):
            text += f" {{virtual_device={self.attribute('virtual_device', device, '')}}}"
        typed = self.type(node.type) if self.types or always_typed else ""
        return f"{text}: {typed}" if typed else text

    def type(self, type: Type | None) -> str:
        """Empty, for inference to fill, if a part is unknown or a ref, which TVM cannot parse."""
        pending = [type or UNKNOWN]
        while pending:
            part = pending.pop()
            if part == UNKNOWN or part.kind == "ref":
                return ""
            pending += part.fields
        return type_text(type or UNKNOWN, self.size)

    def size(self, size: Size) -> str:
        if isinstance(size, str):
            return self.metadata.size(size) or "?"
        return "?" if size is None else str(size)

    def attributes(self, attrs: Mapping[str, Any], literals: Mapping[str, str]) -> list[str]:
        return [f"{k}={self.attribute(k, value, literals.get(k))}" for k, value in attrs.items()]

    def attribute(self, key: str, value: Any, literal: str | None) -> str:
        if literal is None:
            return attribute_text(value)
        if literal:
            return _BOX.sub(lambda found: self.metadata.boxed(found[1]), literal)
        if device := self.metadata.device(str(value)):
            return device
        if "meta[" in str(value):
            _refuse(f"{key}, which is in metadata that was not read", "read the live module")
        _refuse(f"the attribute {key}={str(value)[:60]}")

    def function(
        self,
        parameters: list[str],
        attrs: Mapping[str, Any],
        literals: Mapping[str, str],
        body: Use,
        result: Type | None,
    ) -> Steps[str]:
        variables = attrs.get("type_params")
        head = f"[{', '.join(map(str, variables))}]" if isinstance(variables, tuple) else ""
        rest = {key: value for key, value in attrs.items() if key != "type_params"}
        listed = self.attributes(rest, {**literals, "virtual_device": ""})
        head += f"({', '.join(parameters + listed)})"
        returned = self.type(result)
        return f"{head}{f' -> {returned}' if returned else ''} {(yield self.block(body))}"

    def callee(self, node: Node) -> Steps[str]:
        """The function that a node is, or that a group calls."""
        nodes, spelling, body = self.graph.nodes, self.spelling(node), node.bodies[0]
        if node.kind == "function":
            declared = self.parameters([nodes[n] for n in body.parameters])
        else:
            declared = [
                self.declare(("variable", variable), nodes[given], f"p{n}", always_typed=True)
                for n, (variable, given) in enumerate(
                    zip(spelling.parameters, node.inputs, strict=False)
                )
            ]
        declared += self.parameters(self.lifted(node))
        use = (spelling.results or [body.result])[0]
        # TVM does not infer the type of a global function from its body where it is called.
        result = nodes[body.result].type if self.types or node.callee else None
        return (yield from self.function(declared, node.attrs, spelling.literals, use, result))

    def spelling(self, node: Node) -> Spelling:
        return self.spellings.get(node.index) or Spelling(node.index)

    def block(self, result: Use, brackets: str = "{}") -> Steps[str]:
        own = result if brackets == "()" else None
        outer, indent = self.lines, self.indent
        self.lines, self.indent = [], indent + "  " if len(indent) < 40 else indent
        while isinstance(result, tuple) and result[0] == "let" and result not in self.started:
            if self.uses[result] > 1 and result != own:
                break
            result = yield self.let(result)
        last = yield self.text(result)
        lines = [*self.lines, last]
        self.lines, self.indent = outer, indent
        return "".join(
            [brackets[0], *[f"\n{indent}{line}" for line in lines], f"\n{indent[2:]}{brackets[1]}"]
        )

    def let(self, use: tuple[str, int]) -> Steps[Use]:
        """Print a let's binding; the result is its body."""
        self.started.add(("let", use[1]))
        variable = self.syntax.variables[use[1]]
        node = self.node_of(variable.value)
        name = "v" if node is None else node.name
        declared = self.declare(("variable", use[1]), node or Node(-1, name, "function", ""))
        if node and node.kind == "function" and variable.value not in self.started:
            # It may call itself, so it must be written after its variable.
            self.started.add(variable.value)
            self.texts[variable.value] = self.texts["variable", use[1]]
            value = f"fn {(yield self.callee(node))}"
        else:
            value = yield self.text(variable.value)
        self.lines.append(f"let {declared} = {value};")
        return variable.value if variable.body is None else variable.body

    def node_of(self, use: Use) -> Node | None:
        return self.graph.nodes[use] if isinstance(use, int) else None

    def text(self, use: Use) -> Steps[str]:
        """A name for an expression, after printing what it needs."""
        if use in self.texts:
            return self.texts[use]
        if use in self.started or (isinstance(use, tuple) and use[0] == "variable"):
            _refuse("a value that is used outside its scope")
        comment = ""
        if isinstance(use, int):
            self.started.add(use)
            node = self.graph.nodes[use]
            if node.kind in ("constant", "global") or (
                node.kind == "constructor" and self.is_bare(node)
            ):
                return self.texts.setdefault(use, self.atom(node))
            expression = yield self.expression(node)
            typed = self.type(node.type) if self.types else ""
            comment = f" /* ty={typed} */" if typed else ""
        elif use[0] == "let":
            expression = yield self.block(use, "()")
        else:
            self.started.add(use)
            expression = f"fn {(yield self.callee(self.graph.nodes[use[1]]))}"
        name = self.texts[use] = f"%{self.shared}"
        self.shared += 1
        self.lines.append(f"{name} = {expression}{comment};")
        return name

    def is_bare(self, node: Node) -> bool:
        return not node.inputs and node.type is not None and node.type.kind == "function"

    def atom(self, node: Node) -> str:
        if node.kind != "constant":
            return self.global_name(node.callee) if node.kind == "global" else node.op
        value, dtype = node.attrs.get("value"), node.type.dtype if node.type else ""
        if dtype in _SUFFIXES and isinstance(value, int | float) and value == value:
            return f"{value!r}{_SUFFIXES[dtype]}"
        return self.scalar(node)

    def scalar(self, node: Node) -> str:
        try:
            return self.metadata.scalar(node.attrs["value"], node.type.dtype if node.type else "")
        except (KeyError, OverflowError, struct.error):
            _refuse(f"the constant {node.name}")

    def each(self, uses: Sequence[Use]) -> Steps[list[str]]:
        texts = []
        for use in uses:
            texts.append((yield self.text(use)))
        return texts

    def expression(self, node: Node) -> Steps[str]:
        spelling = self.spelling(node)
        if node.kind == "function":
            return f"fn {(yield self.callee(node))}"
        if node.kind in GROUPS and not node.callee:
            target = yield self.text(spelling.function or ("function", node.index))
        else:
            target = self.global_name(node.callee) if node.callee else node.op
        operands = yield from self.each(spelling.inputs or node.inputs)
        operands += [self.texts[constant.index] for constant in self.lifted(node)]
        if node.kind in ("if", "match"):
            return (yield from self.branches(node, operands[0]))
        if node.kind == "tuple":
            return tuple_text(operands)
        if node.kind == "item":
            return f"{operands[0]}.{node.attrs['index']}"
        if node.kind in ("unknown", "parameter"):
            _refuse(f"the {node.op} at {node.name}")
        if node.kind == "call" and not node.callee:
            target = operands.pop(0)
        if node.kind == "constructor" and not operands:
            return str(target)
        if node.kind == "op":
            operands += self.op_attributes(node, operands)
        return f"{target}({', '.join(operands)})"

    def op_attributes(self, node: Node, operands: list[str]) -> list[str]:
        literals = self.spelling(node).literals
        if node.op in _SCANS:
            # The parser would read True as an int32.
            exclusive = {"exclusive": self.metadata.boolean(bool(node.attrs.get("exclusive")))}
            literals = {**literals, **exclusive}
        if node.op.endswith("nn.contrib_dense_pack") and "attrs" not in node.attrs:
            # It registers the attributes of `nn.dense`, so the parser would refuse its own.
            return [self.metadata.dense_pack(node.attrs)]
        ranges = self.range_attributes(node, operands) if node.op == "arange" else []
        named = [f'{ATTRS_CLASS}="{literals[ATTRS_CLASS]}"'] if ATTRS_CLASS in literals else []
        return ranges + self.attributes(node.attrs, literals) + named

    def range_attributes(self, node: Node, operands: list[str]) -> list[str]:
        """`arange` has its operands as attributes too, where a bare number is no constant."""
        listed = []
        for key, index, text in zip(("start", "stop", "step"), node.inputs, operands, strict=False):
            source = self.graph.nodes[index]
            if source.kind == "constant" and "value" in source.attrs and not text.startswith("%"):
                text = self.scalar(source)
            listed.append(f"{key}={text}")
        return listed

    def branches(self, node: Node, subject: str) -> Steps[str]:
        results = self.spelling(node).results or [body.result for body in node.bodies]
        clauses = []
        for body, result in zip(node.bodies, results, strict=True):
            declared = iter([self.declare(n, self.graph.nodes[n]) for n in body.parameters])
            pattern = "".join(next(declared, "_") if c == "%" else c for c in body.label)
            clauses.append((pattern, (yield self.block(result))))
        if node.kind == "if":
            return f"if ({subject}) {clauses[0][1]} else {clauses[1][1]}"
        partial = "" if node.attrs.get("complete", True) else "?"
        cases = " ".join(f"{pattern} => {block}," for pattern, block in clauses)
        return f"(match{partial} ({subject}) {{ {cases} }})"

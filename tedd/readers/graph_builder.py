"""From terms to a Graph. Live Relay, Relay text and Relax all end here, so they cannot disagree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

from tedd.base import limits
from tedd.base.trampoline import Steps, run
from tedd.errors import InputError
from tedd.model.graph import Binding, Body, GraphData, NodeKind
from tedd.model.graph_layout import default_layouts
from tedd.model.graph_syntax import Spelling, Syntax, Use, Variable
from tedd.readers.graph_drafts import Draft, finish, implied_type
from tedd.readers.graph_plan import Plan, group_kind, stands_at_each_use
from tedd.readers.graph_terms import GraphBlock, GraphTerm

Lookup = Callable[[str], GraphTerm | None]
"""The global function of this name, if the module has one that is a graph."""

_ARANGE_COPIES = ("start", "stop", "step")


class Built(NamedTuple):
    graph: GraphData
    arrays: Mapping[int, Any]
    """The `source` of each constant that has one, by node."""


def build_graph(
    root: GraphTerm,
    name: str | None,
    lookup: Lookup,
    dialect: Literal["relay", "relax"],
    type_definitions: Sequence[str] = (),
) -> Built:
    """The graph of a function, or of an expression whose free variables are its inputs."""
    function = (
        root if root.kind == "function" else GraphTerm("function", blocks=(GraphBlock(root),))
    )
    builder = _Builder(lookup, name, spells=dialect == "relay")
    result, use = run(builder.entry(function))
    graph = GraphData(
        finish(builder.drafts, dialect),
        result,
        dialect,
        name and str(name),
        function.attrs,
        syntax=builder.syntax(use, type_definitions) if dialect == "relay" else None,
        bindings=tuple(builder.bindings) if dialect == "relax" else None,
    )
    arrays = {n: d.source for n, d in enumerate(builder.drafts) if d.source is not None}
    return Built(graph, arrays)


def _out_of_scope(term: GraphTerm) -> InputError:
    return InputError(f"{term.name} is used outside the scope that binds it; move that use inside")


class _Bound(NamedTuple):
    """What a term stands for, and how the program wrote that."""

    value: int | GraphTerm
    """A node; or a literal or an inlined function, which need none."""
    use: Use


class _Builder:
    def __init__(self, lookup: Lookup, name: str | None, *, spells: bool) -> None:
        self.lookup, self.spells = lookup, spells
        self.drafts: list[Draft] = []
        self.variables: list[tuple[Use, Use | None]] = []
        """The fields of each Variable, which only Relay needs."""
        self.bindings: list[Binding] = []
        self.spellings: dict[int, Spelling] = {}
        self.bound: dict[GraphTerm, _Bound] = {}
        self.steps: dict[GraphBlock, list[tuple[GraphTerm, bool]]] = {}
        self.inlined: set[GraphTerm] = set()
        self.planned: set[GraphTerm] = set()
        self.first_call: dict[GraphTerm, int] = {}
        """The first group of each inlined function, which stands for it in the syntax."""
        self.let_functions: dict[int, GraphTerm] = {}
        """The variables that are bound to an inlined function, before it has a group."""
        self.recursive: dict[GraphTerm, int] = {}
        self.let_of: dict[GraphTerm, GraphTerm] = {}
        self.wanted: list[str] = []
        """The global functions that need a definition."""
        self.defined = {name}
        self.open: list[GraphTerm] = []
        """The functions being copied in, which a recursive call must not copy again."""
        self.inside: tuple[int, int] | None = None
        self.depth = 0

    def entry(self, function: GraphTerm) -> Steps[tuple[int, Use]]:
        block = function.blocks[0]
        parameters = [*block.parameters, *self.plan(function).free]
        count = function.attrs.get("num_input")
        for n, parameter in enumerate(parameters):
            marked = isinstance(count, int) and n >= count
            self.declare(parameter, "weight" if marked else "input")
        self.open.append(function)
        result = yield self.block(block)
        for name in self.wanted:  # The list grows as the definitions name further functions.
            if definition := self.lookup(name):
                self.plan_global(definition, name)
                yield self.owner(definition, self.add(definition, "function", callee=name))
        for number, inlined in self.let_functions.items():
            body = self.variables[number][1]
            self.variables[number] = ("function", self.first_call[inlined]), body
        return cast(tuple[int, Use], result)

    def syntax(self, result: Use, type_definitions: Sequence[str]) -> Syntax:
        variables = tuple(Variable(*each) for each in self.variables)
        spellings = tuple(self.spellings.values())
        return Syntax(result, variables, spellings, tuple(sorted(type_definitions)))

    def plan(self, function: GraphTerm) -> Plan:
        plan = Plan(function)
        self.planned.add(function)
        self.steps.update(plan.steps)
        self.inlined |= plan.inlined
        self.let_of |= {t.args[1]: t for s in plan.steps.values() for t, binds in s if binds}
        return plan

    def plan_global(self, function: GraphTerm, name: str) -> None:
        if function not in self.planned and (free := list(self.plan(function).free)):
            raise InputError(f"@{name} uses {free[0].name}, which it does not bind; pass it in")

    def add(
        self, term: GraphTerm, kind: NodeKind, inputs: tuple[int, ...] = (), callee: str = ""
    ) -> int:
        self.drafts.append(
            Draft(
                kind,
                term.op or kind,
                inputs,
                term.type,
                term.attrs,
                callee or term.callee,
                self.inside,
                term.span,
                term.name,
                term.source,
            )
        )
        limits.limit_nodes(len(self.drafts), "the graph")
        return len(self.drafts) - 1

    def declare(self, variable: GraphTerm, kind: NodeKind) -> int:
        index = self.add(variable, kind)
        self.bound[variable] = _Bound(index, index)
        return index

    def resolve(self, term: GraphTerm) -> _Bound:
        if term in self.bound:
            return self.bound[term]
        if term.kind == "literal":
            return _Bound(term, 0)
        if not stands_at_each_use(term):
            raise _out_of_scope(term)
        self.want(term.callee)
        index = self.add(term, cast(NodeKind, term.kind))
        return _Bound(index, index)

    def want(self, name: str) -> None:
        if name and name not in self.defined:
            self.defined.add(name)
            self.wanted.append(name)

    def node(self, term: GraphTerm) -> tuple[int, Use]:
        """The node of a term that must have one, even if it is a literal."""
        value, use = self.resolve(term)
        if isinstance(value, GraphTerm):
            value = use = self.add(value, "constant")
        elif (scope := self.drafts[value].inside) and not self.is_open(scope):
            raise _out_of_scope(term)
        return value, use

    def is_open(self, scope: tuple[int, int]) -> bool:
        inside = self.inside
        while inside and inside != scope:
            inside = self.drafts[inside[0]].inside
        return inside == scope

    def block(self, block: GraphBlock) -> Steps[tuple[int, Use]]:
        for term, binds in self.steps.get(block, ()):
            if term.kind == "let":
                (self.bind if binds else self.close)(term)
            elif term in self.inlined:
                self.bound[term] = _Bound(term, 0)
            elif term.kind == "call":
                yield self.call(term)
            elif term.blocks:
                yield self.owner(term, self.simple(term, term.args))
            else:
                self.simple(term, term.args)
        return self.node(block.result)

    def simple(self, term: GraphTerm, arguments: Sequence[GraphTerm], callee: str = "") -> int:
        inputs, uses, attrs = self.operands(term, arguments)
        index = self.add(term, cast(NodeKind, term.kind), inputs, callee)
        draft = self.drafts[index]
        literals = term.literals
        if term.kind == "op" and (layouts := default_layouts(term.op)):
            attrs = {**attrs, **{k: v for k, v in layouts if k not in attrs}}
        elif term.kind == "op" and term.op == "arange" and inputs:
            attrs = {k: v for k, v in attrs.items() if k not in _ARANGE_COPIES}
            literals = {}
        draft.attrs = attrs
        if draft.type is None and not term.blocks:
            draft.type = implied_type(draft, self.drafts)
        if self.spells and (uses != inputs or literals):
            self.spell(index, inputs=uses if uses != inputs else (), literals=literals)
        self.bound[term] = _Bound(index, index)
        return index

    def operands(
        self, term: GraphTerm, arguments: Sequence[GraphTerm]
    ) -> tuple[tuple[int, ...], tuple[Use, ...], Mapping[str, Any]]:
        """The inputs, how they were written, and the attributes with the literals among them."""
        inputs, uses, attrs = [], [], term.attrs
        for position, argument in enumerate(arguments):
            known = self.bound[argument].value if argument in self.bound else argument
            if (
                isinstance(known, GraphTerm)
                and known.kind == "literal"
                and term.kind in ("op", "call")
            ):
                attrs = {**attrs, argument.op or f"arg{position}": known.attrs["value"]}
            else:
                index, use = self.node(argument)
                inputs.append(index)
                uses.append(use)
        return tuple(inputs), tuple(uses), attrs

    def spell(self, index: int, **parts: Any) -> None:
        if self.spells:
            self.spellings[index] = replace(self.spellings.get(index) or Spelling(index), **parts)

    def variable(self, value: Use) -> int:
        self.variables.append((value, None))
        # Lets make no nodes, so the copies of a body that is full of them need this limit.
        limits.limit_nodes(len(self.variables), "the graph")
        return len(self.variables) - 1

    def bind(self, let: GraphTerm) -> None:
        variable, value, _ = let.args
        bound = self.resolve(value)
        number = self.recursive.pop(let) if let in self.recursive else self.variable(bound.use)
        if isinstance(bound.value, GraphTerm):
            if value in self.inlined:
                self.let_functions[number] = value
        elif value.kind not in ("variable", "let"):
            draft = self.drafts[bound.value]
            draft.name = draft.name or variable.name
            draft.type = draft.type or variable.type
        alias = variable.name if value.kind == "variable" else ""
        if isinstance(bound.value, int) and (variable.block or alias):
            self.bindings.append(Binding(bound.value, variable.block, variable.is_output, alias))
        self.bound[variable] = _Bound(bound.value, ("variable", number))
        self.bound[let] = _Bound(bound.value, ("let", number))

    def close(self, let: GraphTerm) -> None:
        use = cast("tuple[Literal['let'], int]", self.bound[let].use)
        body = self.resolve(let.args[2])
        if let.type and isinstance(body.value, int):
            self.drafts[body.value].type = self.drafts[body.value].type or let.type
        self.variables[use[1]] = self.variables[use[1]][0], body.use
        self.bound[let] = _Bound(body.value, use)

    def owner(self, term: GraphTerm, index: int) -> Steps[None]:
        """Fill in the bodies of an `if`, a `match` or a function."""
        if term.kind == "function" and (let := self.let_of.get(term)):
            # A local function may call itself, before its let is reached.
            self.recursive[let] = self.variable(index)
            self.bound[let.args[0]] = _Bound(index, ("variable", self.recursive[let]))
        results = []
        for block in term.blocks:
            results.append((yield self.body(index, block, declare=True)))
        draft = self.drafts[index]
        draft.type = draft.type or implied_type(draft, self.drafts)
        if results != [body.result for body in draft.bodies]:
            self.spell(index, results=tuple(results))

    def body(self, index: int, block: GraphBlock, declare: bool) -> Steps[Use]:
        draft = self.drafts[index]
        self.inside = (index, len(draft.bodies))
        self.depth += 1
        limits.limit_nesting(self.depth, "the graph")
        parameters = [self.declare(p, "parameter") for p in block.parameters if declare]
        result, use = yield self.block(block)
        draft.bodies.append(Body(result, block.label, tuple(parameters)))
        self.depth -= 1
        self.inside = draft.inside
        return cast(Use, use)

    def call(self, term: GraphTerm) -> Steps[None]:
        target, *arguments = term.args
        if target.kind == "global":
            function = self.lookup(target.callee)
            fits = function and len(function.blocks[0].parameters) == len(arguments)
            if function and fits and group_kind(function) and function not in self.open:
                self.plan_global(function, target.callee)
                yield self.group(term, function, None, target.callee)
            else:
                self.want(target.callee)
                self.simple(term, arguments, target.callee)
        elif target in self.bound and self.bound[target].value in self.inlined:
            value, use = self.bound[target]
            yield self.group(term, cast(GraphTerm, value), None if value is target else use, "")
        else:
            self.simple(term, term.args)

    def group(
        self, call: GraphTerm, function: GraphTerm, use: Use | None, callee: str
    ) -> Steps[None]:
        block, kind = function.blocks[0], cast(NodeKind, group_kind(function))
        given = [self.resolve(argument) for argument in call.args[1:]]
        wired = [
            self.node(argument) if argument.kind == "variable" else bound
            for argument, bound in zip(call.args[1:], given, strict=True)
            if isinstance(bound.value, int)
        ]
        inputs = cast(tuple[int, ...], tuple(value for value, _ in wired))
        index = self.add(call, kind, inputs, callee)
        draft = self.drafts[index]
        draft.attrs = {**function.attrs, **call.attrs}
        draft.op = str(function.attrs["Composite"]) if kind == "composite" else kind
        first, outer = len(self.variables), self.bound
        if callee:
            # It may hold the very constants and variables that its caller goes on to use.
            self.bound = {}
        for parameter, bound in zip(block.parameters, given, strict=True):
            self.bound[parameter] = _Bound(bound.value, ("variable", self.variable(bound.use)))
            if isinstance(bound.value, int) and self.drafts[bound.value].kind == "constant":
                self.drafts[bound.value].type = self.drafts[bound.value].type or parameter.type
        self.first_call.setdefault(function, index)
        self.open.append(function)
        result = yield self.body(index, block, declare=False)
        self.open.pop()
        self.bound = outer
        draft.type = draft.type or implied_type(draft, self.drafts)
        self.spell(
            index,
            inputs=tuple(use for _, use in wired),
            results=(result,),
            function=None if callee else use or ("function", self.first_call[function]),
            parameters=tuple(range(first, first + len(given))),
            literals=function.literals,
        )
        self.bound[call] = _Bound(index, index)

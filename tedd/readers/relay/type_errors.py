"""Which op a Relay type error is in, which TVM does not say. Only for a child process.

Each op is checked alone, on arguments of the types that the ops before it gave.
"""

from collections.abc import Iterator
from typing import Any

from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.modules import functions


def type_errors(obj: Any) -> Iterator[tuple[str | None, str]]:
    """The first type error of a module or an expression, with the name of its function."""
    from tvm import IRModule, relay

    is_module = isinstance(obj, IRModule)
    if isinstance(obj, relay.TupleWrapper):
        obj = obj.astuple()
    if not is_module and any(isinstance(node, relay.GlobalVar) for node in _inner_first(obj)):
        return  # Its callees are in a module that we were not given.
    try:
        with refusals():
            module = obj if is_module else IRModule.from_expr(obj)
    except Refusal as refusal:
        yield None, f"Relay does not accept this expression: {refusal}"
        return
    reasons = _inferred(module)
    if not isinstance(reasons, list):
        return
    bodies = {name: f for name, f in functions(module).items() if isinstance(f, relay.Function)}
    types = _Types(bodies, reasons)
    for name in bodies:
        types.visit(name)
    only = next(iter(bodies)) if len(bodies) == 1 else None
    where, message = types.fault or (only, f"Relay cannot infer the types: {reasons[0]}")
    yield (where if is_module else None), message


def _inferred(module: Any) -> Any:
    """The module with its types, or a list of the reasons why it has none."""
    from tvm import ir, relay

    reasons: list[str] = []

    def render(context: Any) -> None:
        reasons.extend(cause_of(ValueError(each.message)) for each in context.diagnostics)

    ir.diagnostics.override_renderer(render)
    try:
        with refusals():
            return relay.transform.InferType()(module)
    except Refusal as refusal:
        return reasons or [str(refusal)]


def _inner_first(expr: Any) -> list[Any]:
    from tvm import relay

    nodes: list[Any] = []
    relay.analysis.post_order_visit(expr, nodes.append)
    return nodes


class _Types:
    """The types that follow from the parameters', as far as the first op that TVM refuses."""

    def __init__(self, bodies: dict[str, Any], reasons: list[str]) -> None:
        self.bodies, self.reasons = bodies, reasons
        self.visited: set[str] = set()
        self.known: dict[Any, Any] = {}
        self.values: dict[Any, Any] = {}
        self.fault: tuple[str, str] | None = None

    def visit(self, name: str) -> None:
        if name in self.visited:
            return
        self.visited.add(name)
        nodes = _inner_first(self.bodies[name])
        self.values.update((n.var, n.value) for n in nodes if type(n).__name__ == "Let")
        for node in nodes:
            if self.fault is None:
                self.known[node] = self.derive(node, name)

    def of(self, node: Any) -> Any:
        while self.known.get(node) is None and node in self.values:
            node = self.values[node]
        return self.known.get(node)

    def derive(self, node: Any, name: str) -> Any:
        from tvm import relay

        match type(node).__name__:
            case "Var":
                return node.type_annotation
            case "Constant":
                return relay.TensorType(node.data.shape, node.data.dtype)
            case "Tuple":
                fields = [self.of(part) for part in node.fields]
                return relay.TupleType(fields) if all(f is not None for f in fields) else None
            case "TupleGetItem":
                fields = getattr(self.of(node.tuple_value), "fields", [])
                return fields[node.index] if node.index < len(fields) else None
            case "Let":
                return self.of(node.body)
            case "If":
                return self.of(node.true_branch)
            case "Call":
                return self.call(node, name)
        return None

    def call(self, node: Any, name: str) -> Any:
        from tvm import IRModule, ir, relay

        callee = node.op
        if isinstance(callee, relay.GlobalVar) and callee.name_hint in self.bodies:
            self.visit(callee.name_hint)
            callee = self.bodies[callee.name_hint]
        given = [self.of(argument) for argument in node.args]
        if isinstance(callee, relay.Function):
            return self.of(callee.body)
        if not isinstance(callee, ir.Op):
            return None
        arguments = [relay.Var(f"p{n}", each) for n, each in enumerate(given)]
        alone = relay.Function(arguments, relay.Call(callee, arguments, node.attrs))
        typed = _inferred(IRModule({"main": alone}))
        if not isinstance(typed, list):
            return typed["main"].ret_type
        # Alone, an op may also fail for want of a type that the rest of the model would give.
        shared = [reason for reason in typed if reason in self.reasons]
        if shared and self.fault is None:
            self.fault = name, f"{_told(node, given)} has a type error: {shared[0]}"
        return None


def _told(call: Any, given: list[Any]) -> str:
    """Such as `nn.dense(abs: Tensor[(2, 7), float32], table: Tensor[(3, 9), float32])`."""
    parts = []
    for argument, found in zip(call.args, given, strict=True):
        source = getattr(getattr(argument, "op", None), "name", None)
        label = f"{source}(...)" if source else getattr(argument, "name_hint", None)
        text = "no type" if found is None else _type_text(found)
        parts.append(f"{label}: {text}" if label else text)
    origin = getattr(getattr(call.span, "source_name", None), "name", None)
    return f"{call.op.name}({', '.join(parts)})" + (f", from {origin}," if origin else "")


def _type_text(found: Any) -> str:
    """TVM prints a tuple's type as TVMScript, and any other as Relay."""
    if type(found).__name__ == "TupleType":
        return f"({', '.join(map(_type_text, found.fields))})"
    return " ".join(str(found).split())

"""TVM's statements: what each holds, and how it is written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tedd.base.limits import limit_nesting
from tedd.readers.expressions import buffer_of, constant, text_of
from tedd.readers.tensorir.versions import tir

Names = Mapping[Any, str]
"""How to write the variables whose own names would be ambiguous."""

_OPS = {
    "SeqStmt": "sequence",
    "For": "for",
    "BlockRealize": "block",
    "SBlockRealize": "block",
    "IfThenElse": "if",
    "Else": "else",
    "While": "while",
    "AttrStmt": "attr",
    "LetStmt": "let",
    "Bind": "let",
    "Allocate": "allocate",
    "AllocateConst": "allocate",
    "AllocBuffer": "allocate",
    "BufferRealize": "allocate",
    "DeclBuffer": "declare",
    "AssertStmt": "assert",
    "BufferStore": "store",
    "Evaluate": "evaluate",
    "Return": "return",
    "Break": "break",
    "Continue": "continue",
}
_THREAD_ATTRS = ("thread_extent", "virtual_thread")
_FOR_KINDS = {1: "parallel", 2: "vectorized", 3: "unrolled"}
_FIELDS = {
    "for": ("min", "extent"),
    **dict.fromkeys(("if", "while", "assert"), ("condition",)),
    **dict.fromkeys(("thread", "attr", "let", "store", "evaluate", "return"), ("value",)),
}


@dataclass(frozen=True, eq=False)
class Else:
    """The second branch of an `if`, as a statement of its own."""

    of: Any
    condition: Any
    body: Any


def op_of(stmt: Any) -> str:
    """What a statement is, in words that hold for every TVM version."""
    op = _OPS.get(type(stmt).__name__, "unknown")
    return "thread" if op == "attr" and stmt.attr_key in _THREAD_ATTRS else op


def parts(stmt: Any, op: str) -> tuple[list[Any], list[Any]]:
    """The statements nested in `stmt`, and those that it holds but which merely follow it."""
    if op == "sequence":
        return [], list(stmt.seq)
    if op == "block":
        block = stmt.block
        return [part for part in (block.init, block.body) if part is not None], []
    if op == "if":
        other = stmt.else_case
        return [stmt.then_case], [] if other is None else [Else(stmt, stmt.condition, other)]
    body = None if op in ("store", "evaluate") else getattr(stmt, "body", None)
    held = [body] if isinstance(body, tir.Stmt) else []
    return ([], held) if op in ("let", "allocate", "declare", "assert") else (held, [])


def descend(root: Any) -> Iterator[tuple[Any, str, int]]:
    """Each statement under `root` in program order, with its op and its depth."""
    pending = [(root, 0)]
    while pending:
        stmt, depth = pending.pop()
        limit_nesting(depth, "the function")
        op = op_of(stmt)
        if op != "sequence":
            yield stmt, op, depth
        nested, following = parts(stmt, op)
        pending.extend((part, depth) for part in reversed(following))
        pending.extend((part, depth + 1) for part in reversed(nested))


def expressions_of(stmt: Any, op: str) -> list[Any]:
    """The expressions that a statement itself evaluates."""
    found = [getattr(stmt, field) for field in _FIELDS.get(op, ())]
    if op == "block":
        return [*stmt.iter_values, stmt.predicate]
    return [*found, *stmt.indices] if op == "store" else found


def thread_of(stmt: Any, op: str) -> str | None:
    """The thread tag that a statement binds, if any."""
    if op == "thread":
        return str(stmt.node.thread_tag or stmt.node.var.name)
    binding = stmt.thread_binding if op == "for" else None
    return None if binding is None else str(binding.thread_tag)


def style_of(loop: Any) -> str:
    """How a loop runs: its thread tag, "parallel", "vectorized", "unrolled" or plain "range"."""
    return thread_of(loop, op_of(loop)) or _FOR_KINDS.get(int(loop.kind), "range")


@dataclass(frozen=True, eq=False)
class Allocation:
    """The memory that an allocate statement asks for, with the fields of a buffer."""

    data: Any
    name: str
    shape: list[Any]
    dtype: str
    strides: tuple[()] = ()

    def scope(self) -> str:
        return str(getattr(self.data.type_annotation, "storage_scope", "")) or "global"


def allocated_by(stmt: Any) -> Any:
    """The buffer of an allocate statement. In 0.19 it has only a pointer and extents."""
    if hasattr(stmt, "buffer"):
        return stmt.buffer
    return Allocation(stmt.buffer_var, stmt.buffer_var.name, list(stmt.extents), str(stmt.dtype))


def body_text(root: Any, names: Names) -> str:
    """The statements under `root`, one a line."""
    found = [(stmt, op, depth) for stmt, op, depth in descend(root) if op != "declare"]
    names = {**names, **_hidden_loops(found)}
    return "\n".join(
        "  " * depth + line(stmt, op, names) + (":" if parts(stmt, op)[0] else "")
        for stmt, op, depth in found
    )


def _hidden_loops(statements: list[tuple[Any, str, int]]) -> Names:
    """A name with primes for each loop that an inner one of the same name hides."""
    primes: dict[Any, int] = {}
    around: list[tuple[int, Any]] = []
    for stmt, op, depth in statements:
        around = [(level, var) for level, var in around if level < depth]
        if op == "for":
            namesakes = [var for _, var in around if var.name == stmt.loop_var.name]
            for count, var in enumerate(reversed(namesakes), 1):
                primes[var] = max(primes.get(var, 0), count)
            around.append((depth, stmt.loop_var))
    return {var: var.name + "'" * count for var, count in primes.items()}


def line(stmt: Any, op: str, names: Names) -> str:
    """One statement, without those nested in it."""
    texts = [text_of(expr, names) for expr in expressions_of(stmt, op)]
    if op == "store":
        return f"{stmt.buffer.name}[{', '.join(texts[1:]) or '()'}] = {texts[0]}"
    if op == "let":
        return f"{stmt.var.name} = {texts[0]}"
    if op == "for":
        span = texts[1] if texts[0] == "0" else _span(stmt.min, stmt.extent, names, ", ")
        step = f", step={step_of(stmt)}" if step_of(stmt) else ""
        return f"for {text_of(stmt.loop_var, names)} in {style_of(stmt)}({span}{step})"
    if op == "allocate":
        buffer = allocated_by(stmt)
        shape = ", ".join(text_of(size, names) for size in buffer.shape)
        return f"allocate {buffer.name}: {buffer.dtype}[{shape}] in {buffer.scope()}"
    if op in ("attr", "thread"):
        return f"{stmt.attr_key} = {texts[0]}"
    if op == "unknown":
        return f"<{type(stmt).__name__}>"
    return texts[0] if op == "evaluate" else " ".join([op, *texts])


def step_of(loop: Any) -> str | None:
    """A loop's step, unless it is 1."""
    step = loop.step if hasattr(type(loop), "step") else None
    return None if step is None or constant(step) == 1 else text_of(step)


def ranges_text(ranges: list[tuple[Any, Any]], names: Names) -> str:
    """Starts and extents as a subscript, such as "[vi, 0:16]"."""
    texts = [
        text_of(start, names) if constant(extent) == 1 else _span(start, extent, names, ":")
        for start, extent in ranges
    ]
    return f"[{', '.join(texts) or '()'}]"


def ranges_of(region: Any) -> list[tuple[Any, Any]]:
    return [(span.min, span.extent) for span in region.region]


def region_text(region: Any, names: Names) -> str:
    return f"{buffer_of(region).name}{ranges_text(ranges_of(region), names)}"


def annotations_text(annotations: Any) -> list[str]:
    """Each entry of a TVM map as "key = value", sorted: TVM's order varies between runs."""
    return sorted(f"{key} = {_value_text(value)}" for key, value in (annotations or {}).items())


def _span(start: Any, extent: Any, names: Names, separator: str) -> str:
    first, count = constant(start), constant(extent)
    if first is not None and count is not None:
        return f"{first}{separator}{first + count}"
    return f"{text_of(start, names)}{separator}{text_of(start + extent, names)}"


def _value_text(value: Any) -> str:
    kind = type(value).__name__
    if isinstance(value, str) or kind == "Target":
        return str(value.kind.name if kind == "Target" else value)
    if kind == "Array":
        return f"[{', '.join(map(_value_text, value))}]"
    if kind == "Map":
        return f"{{{', '.join(annotations_text(value))}}}"
    return text_of(value)

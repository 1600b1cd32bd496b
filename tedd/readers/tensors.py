"""TE tensors, as the schedule that TVM gives them before any primitive."""

from typing import Any

from tedd.errors import InputError
from tedd.readers.failure import cause_of


def default_schedule(values: Any) -> Any:
    """A `te.Schedule` for a tensor, an op or a list of them; a PrimFunc where TVM has none.

    Each tensor given is a result, unless it is a placeholder.
    """
    from tvm import te

    given = [values] if isinstance(values, te.Tensor | te.tensor.Operation) else list(values)
    tensors = list(dict.fromkeys(tensor for value in given for tensor in _tensors(value)))
    results = [tensor for tensor in tensors if not isinstance(tensor.op, te.PlaceholderOp)]
    if hasattr(te, "create_schedule"):
        create, arguments = te.create_schedule, [t.op for t in results or tensors]
    else:
        inputs = [t for t in (*tensors, *_sources(results)) if isinstance(t.op, te.PlaceholderOp)]
        create, arguments = te.create_prim_func, [*inputs, *results]
    distinct = list(dict.fromkeys(arguments))
    try:
        return create(distinct)
    except Exception as error:  # TVM raises many types, and no common base.
        raise InputError(
            f"TVM cannot schedule these tensors: {cause_of(error)}; pass tensors that it can lower"
        ) from error


def _tensors(value: Any) -> list[Any]:
    if hasattr(value, "op"):
        return [value]
    return [value.output(n) for n in range(value.num_outputs)]


def _sources(results: list[Any]) -> list[Any]:
    """Every tensor that `results` depend on, in the order in which they are first read."""
    seen: dict[Any, None] = {}
    pending = results[::-1]
    while pending:
        tensor = pending.pop()
        if tensor not in seen:
            seen[tensor] = None
            pending.extend(reversed(list(tensor.op.input_tensors)))
    return list(seen)

"""The data of a model's weights, which no snapshot holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tedd.analysis.graph.values import weights_of
from tedd.errors import InputTypeError, Keyword
from tedd.readers.graph_builder import Built
from tedd.readers.kinds import kind_of
from tedd.readers.own_work import own_work


def read_weights(
    mod: Any, params: Mapping[str, Any] | None, function: str | None
) -> dict[str, Any]:
    """The arguments are those of `tedd.weights`."""
    if params is not None and not hasattr(params, "items"):
        raise InputTypeError(
            Keyword("params"), f" is a {type(params).__name__}; pass a dict of names to arrays"
        )
    given = {str(name): array for name, array in (params or {}).items()}
    graph, constants = _build(mod, function)
    marked = [
        replace(node, kind="weight") if node.kind == "input" and node.name in given else node
        for node in graph.nodes
    ]
    found = {
        weight.name: constants.get(weight.node, given.get(weight.name))
        for weight in weights_of(replace(graph, nodes=tuple(marked)))
    }
    return {name: _as_numpy(array) for name, array in found.items() if array is not None}


def _as_numpy(array: Any) -> Any:
    return array.numpy() if hasattr(array, "numpy") else array


@own_work()
def _build(model: Any, function: str | None) -> Built:
    name, module = None, None
    if kind_of(model) == "module":
        from tedd.readers.modules import choose_function

        name = choose_function(model, function)
        model, module = model[name], model
    kind = kind_of(model)
    if kind == "relay":
        from tedd.readers.relay.reader import build_relay

        return build_relay(model, name, module)
    if kind == "relax":
        from tedd.readers.relax import build_relax

        return build_relax(model, name, module)
    raise InputTypeError(f"a {kind} has no weights; pass a Relay or Relax module or function")

"""The Graph that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tedd.analysis.graph.values import check_aliases, inputs_of, outputs_of, summary_of, weights_of
from tedd.base.files import StrPath, write_whole
from tedd.base.on_demand import derived
from tedd.base.phrases import plural
from tedd.errors import InputError
from tedd.model.graph import GraphData, Node, NodeKey, Value
from tedd.snapshots.fields import fields_of
from tedd.snapshots.schedule import Schedule, public_schedule


@dataclass(frozen=True, eq=False, repr=False)
class Graph(GraphData):
    """A model as tedd read it. It holds no TVM object and no weight data.

    >>> graph = tedd.snapshot(model, params=params)
    >>> [node.op for node in graph.children("data")]
    ['nn.conv2d']
    """

    kernels: Mapping[str, Schedule] = field(default_factory=dict, hash=False)
    """The TensorIR functions that it calls, by `Node.callee`."""

    @cached_property
    def inputs(self) -> tuple[Value, ...]:
        """The parameters that are not weights."""
        return inputs_of(self)

    @cached_property
    def outputs(self) -> tuple[Value, ...]:
        """What the function returns, with tuples taken apart."""
        return outputs_of(self)

    @cached_property
    def weights(self) -> tuple[Value, ...]:
        """The parameters marked as weights, and the constants that are used as weights."""
        return weights_of(self)

    def find(self, name: NodeKey) -> Node:
        """The node with this name or id, or the one behind an input, output or alias."""
        if isinstance(name, str) and name not in self._named:
            name = next((each for each in (*self.inputs, *self.outputs) if each.name == name), name)
        return super().find(name)

    def weights_of(self, node: NodeKey) -> tuple[Value, ...]:
        """The weights that a node or layer uses.

        >>> layers = tedd.snapshot(model, params=params).layers()
        >>> [(w.role, w.shape) for w in layers.weights_of("conv2d_bias")]
        [('weight', (6, 3, 7, 7)), ('bias', (6, 1, 1))]
        """
        used = [*self.parents(node), *self.parts(node)]
        return tuple(self._weight_at[n.index] for n in used if n.index in self._weight_at)

    @cached_property
    def _weight_at(self) -> Mapping[int, Value]:
        return {weight.node: weight for weight in self.weights}

    def kernel(self, node: NodeKey) -> Schedule:
        """The loop program that a call_tir node runs."""
        call = self.find(node)
        if call.callee not in self.kernels:
            raise InputError(
                f"{call.name} ({call.op}) has no kernel here; "
                "name a call_tir node of a graph that was read from its module"
            )
        return self.kernels[call.callee]

    def with_aliases(self, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> "Graph":
        """A copy whose inputs and outputs go by other names; `find` knows both.

        >>> graph = tedd.snapshot(model, params=params)
        >>> graph.with_aliases(["image"], ["logits"]).outputs[0].name
        'logits'
        """
        check_aliases(self, inputs, outputs)
        return replace(
            self,
            input_aliases=tuple(inputs) or self.input_aliases,
            output_aliases=tuple(outputs) or self.output_aliases,
        )

    def layers(self) -> "Graph":
        """The graph with each convolution, dense layer and the like merged into one node.

        >>> layers = tedd.snapshot(model, params=params).layers()
        >>> [part.op for part in layers.parts("conv2d_bias")]
        ['nn.conv2d', 'add']
        """
        return self._layers

    @cached_property
    def _layers(self) -> "Graph":
        from tedd.analysis.graph.layers import merge_layers

        return public_graph(merge_layers(self))

    def inspect(self) -> dict[str, Any]:
        """The inputs, the outputs, and counts of the nodes and operators, as plain data."""
        return summary_of(self)

    def to_relay(self, types: bool = True) -> str:
        """The text of a module that `relay.parse` reads. Without `types`, only inputs have them."""
        from tedd.formats.relay_printer import print_relay

        return print_relay(self, types)

    def to_json(self) -> str:
        """The snapshot as JSON text, which `tedd.load` reads back."""
        from tedd.formats.graph_json import graph_text

        return graph_text(self)

    def save(self, path: StrPath) -> None:
        """Write the snapshot to `path` as JSON."""
        write_whole(path, self.to_json())

    def __repr__(self) -> str:
        return f"<tedd.Graph: {len(self.nodes)} {plural('node', len(self.nodes))}>"


def public_graph(data: GraphData) -> Graph:
    if isinstance(data, Graph):
        return data
    fields, kernels = fields_of(data), data.kernels
    fields["kernels"] = derived(kernels, kernels, lambda name: public_schedule(kernels[name]))
    return Graph(**fields)

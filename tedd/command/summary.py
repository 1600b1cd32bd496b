"""What `tedd inspect` says of a snapshot: as plain data, and as text made from that data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tedd.analysis.wording import launch_text, shape_text, tensor_bytes
from tedd.command.output import Answer, as_json
from tedd.command.terminal import one_line
from tedd.model.schedule import Kernel, Tensor
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule
from tedd.views.prose import Emphasised, Prose, joined
from tedd.views.schedule.labels import captions

Rows = Iterable[Sequence[object]]


def summarise(snapshot: Schedule | Graph) -> Answer:
    return _of_schedule(snapshot) if isinstance(snapshot, Schedule) else _of_graph(snapshot)


def tables(sections: Mapping[str, Rows]) -> Prose:
    """Each section that has rows, as a heading over aligned columns."""
    lines: list[str | Emphasised] = []
    for heading, rows in sections.items():
        cells = [[one_line(str(cell)) for cell in row] for row in rows]
        widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
        lines += [Emphasised(f"{heading}:", "heading")] * bool(cells)
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return joined("\n", lines)


def _of_graph(graph: Graph) -> Answer:
    data = graph.inspect()

    def values(key: str) -> Rows:
        return [(v["name"], _shape(v["shape"]), v["dtype"], v["layout"]) for v in data[key]]

    sections = {
        "notes": [[note] for note in graph.notes],
        "inputs": values("inputs"),
        "outputs": values("outputs"),
        "weights": [(w.name, _shape(w.shape), w.dtype, w.role) for w in graph.weights],
        "nodes": Counter(data["nodes"]).most_common(),
        "ops": Counter(data["ops"]).most_common(),
    }
    return Answer(tables(sections), as_json(data))


def _shape(shape: Sequence[Any] | None) -> str:
    return "?" if shape is None else shape_text(shape)


def _of_schedule(schedule: Schedule) -> Answer:
    tensors: dict[str, list[Tensor]] = {"inputs": [], "outputs": [], "intermediates": []}
    for number, stage in enumerate(schedule.stages):
        role = "outputs" if stage.is_output else "intermediates"
        tensors["inputs" if stage.placement == "input" else role] += [
            tensor
            for n, tensor in enumerate(stage.outputs)
            if tensor.same_buffer in (None, (number, n))
        ]
    placements = Counter[str](stage.placement for stage in schedule.stages)
    stages = {"total": len(schedule.stages), **placements}
    kernels = [(schedule.stages[kernel.stage[0]].name, kernel) for kernel in schedule.kernels]
    data = {
        **{role: list(map(_tensor_data, each)) for role, each in tensors.items()},
        "stages": stages,
        "kernels": [_kernel_data(*each) for each in kernels],
        "notes": captions(schedule),
    }
    sections: dict[str, Rows] = {
        "notes": [[note] for note in captions(schedule)],
        **{role: list(map(_tensor_row, each)) for role, each in tensors.items()},
        "stages": stages.items(),
        "kernels": [(name, launch_text(kernel)) for name, kernel in kernels],
    }
    return Answer(tables(sections), as_json(data))


def _tensor_row(tensor: Tensor) -> Sequence[str]:
    return tensor.name, shape_text(tensor.shape), tensor.dtype, tensor.scope, tensor_bytes(tensor)


def _tensor_data(tensor: Tensor) -> dict[str, Any]:
    keys = ("name", "shape", "dtype", "scope", "bytes", "at_least")
    return {key: getattr(tensor, key) for key in keys}


def _kernel_data(stage: str, kernel: Kernel) -> dict[str, Any]:
    keys = ("grid", "block", "shared_bytes", "at_least")
    return {"stage": stage, **{key: getattr(kernel, key) for key in keys}}

"""The facts that stand beside the lines of a schedule."""

from dataclasses import replace

from tedd.analysis.kernels import launches
from tedd.analysis.memory.figures import traffic_of
from tedd.analysis.nest import Nest
from tedd.analysis.wording import launch_text, shape_text, tensor_bytes
from tedd.model.schedule import Kind, Path, Tensor, itervar_id
from tedd.views.diagram import Options
from tedd.views.listing import CodeLine, asides
from tedd.views.schedule import labels
from tedd.views.schedule.code.accesses import AccessMargin

STYLES = {Kind.PARALLELIZED: "parallel", Kind.VECTORIZED: "vectorized", Kind.UNROLLED: "unrolled"}
"""What a loop of each kind has in place of "range"."""


def held_text(tensor: Tensor) -> list[str]:
    """How much of a buffer there is at one time."""
    is_tile = tensor.region is not None and tensor.region != tensor.shape
    tile = f"tile {shape_text(tensor.region or ())}" if is_tile else ""
    return [tile, tensor_bytes(tensor), *tensor.size_notes]


class Margin:
    def __init__(self, nest: Nest, options: Options) -> None:
        self._schedule = schedule = nest.schedule
        self.accesses = AccessMargin(
            traffic_of(schedule, options.device) if options.figures else None
        )
        self._tails = labels.tails(schedule)
        starts = (launch.loop for launch in launches(nest) if not schedule.language)
        self._kernels = dict(zip(starts, schedule.kernels, strict=False))

    def loop(self, path: Path, depth: int, name: str, text: str, style: str) -> list[CodeLine]:
        """A loop that the listing calls `name`, after the launch that it begins, if any."""
        loop = self._schedule.itervar(path)
        if loop.kind == Kind.ORDERED and self._schedule.dialect == "tensorir":
            loop = replace(loop, kind=Kind.DATA_PAR)  # Every plain loop is, once it is lowered.
        known_as = "" if name.rstrip("'") in (loop.name, loop.name.replace("_", ".")) else loop.name
        tags = (tag for tag in labels.loop_tags(loop) if tag not in (name, style))
        margin = asides([known_as, *tags, self._tails.get(path, "")])
        line = CodeLine(depth, text, itervar_id(path), margin, labels.loop_tone(loop))
        if path in self._kernels:
            return [CodeLine(depth, f"# kernel: {launch_text(self._kernels[path])}"), line]
        return [line]

    def tiles(self, number: int) -> list[str]:
        """Where a stage writes, if that is less than a whole buffer in global memory."""
        found = []
        for tensor in self._schedule.stages[number].outputs:
            held = self._schedule.tensor(tensor.same_buffer) if tensor.same_buffer else tensor
            tile, *size = held_text(held)
            if tile or held.scope not in ("", "global"):
                found += [f"{held.scope} {tile}".strip(), *size]
        return found

"""What is wrong in a model's kernels, marked on the ops that call them."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tedd.analysis.checks.unscheduled import left_to_pipeline
from tedd.model.finding import Finding, by_severity
from tedd.model.graph import node_id
from tedd.views.diagram import Mark
from tedd.views.graph.scene import Scene, Stretch

if TYPE_CHECKING:
    from tedd.views.schedule.view import ScheduleView


def kernel_faults(kernel: "ScheduleView") -> tuple[Finding, ...]:
    """Its errors and warnings, as `tedd.check` tells them for a kernel of a model."""
    faults = [finding for finding in kernel.faults if finding.severity != "note"]
    return by_severity(left_to_pipeline([kernel.schedule], faults)[1])


def kernel_marks(scene: Scene, view_of: "Callable[[str], ScheduleView]") -> Iterator[Mark]:
    """On each call, or on what is drawn in its place; that one names the kernel."""
    graph = scene.graph
    calls = [node for node in scene.nodes if node.callee in graph.kernels]
    faults = {name: kernel_faults(view_of(name)) for name in {node.callee for node in calls}}
    for node in calls:
        shown = scene.stand_ins.get(node.index, node.index)
        if isinstance(shown, Stretch):
            continue
        where = "" if graph.nodes[shown].callee == node.callee else f" in {node.callee}"
        for fault in faults[node.callee]:
            words = fault.summary if fault.severity == "note" else fault.code
            yield Mark(node_id(shown), fault.severity, words + where)

"""Model graphs, beside `tvm.contrib.relay_viz`."""

from functools import partial
from typing import Any

from tvm.contrib import relay_viz

import tedd
from benchmarks.measure import process_peak, report, report_growth, report_speedup, seconds
from tedd.loading.inputs import open_text
from tests.cases.workloads import relay_chain, relay_model

MODELS = {
    "ResNet-50": partial(relay_model, "resnet", num_layers=50),
    "Inception": partial(relay_model, "inception_v3"),
    "DenseNet": partial(relay_model, "densenet"),
}


def _theirs(mod: Any, params: Any, form: str) -> Any:
    plotter = relay_viz.DotPlotter()
    relay_viz.RelayVisualizer(mod, params, plotter, relay_viz.DotVizParser())
    graph = plotter._name_to_graph["main"].digraph
    return graph.source if form == "dot" else graph.pipe(format="svg")


def _ours(mod: Any, params: Any, form: str) -> str:
    return getattr(tedd.draw(tedd.snapshot(mod, params=params)), form)


def side_by_side() -> None:
    for name, make in MODELS.items():
        plain, bound = make(), make(bind=True)
        for work, model, form, target in (
            ("to DOT", plain, "dot", 4),
            ("with weights, to DOT", bound, "dot", 2),
            ("to SVG", plain, "svg", 4),
        ):
            rivals = (partial(tool, *model, form) for tool in (_theirs, _ours))
            pair = seconds(*rivals, rounds=7 if form == "dot" else 3)
            report_speedup(f"{name} {work}", *pair, target)
        grown = process_peak(partial(_ours, *bound, "dot"))[0] / 1e6
        report(f"{name} with weights, more memory", f"{grown:.0f} MB", "< 50", grown < 50, "")


def growth() -> None:
    texts = [relay_chain(ops)[0].astext() for ops in (500, 5_000)]
    report_growth("Relay text at 10x the size", *(partial(open_text, t, "") for t in texts))

"""TE schedules, beside `tvm.contrib.tedd`."""

import statistics
from functools import partial
from typing import Any

import graphviz
import psutil
import tvm
from tvm.contrib import tedd as original

import tedd
from benchmarks.measure import report, report_growth, report_speedup, seconds
from tedd.loading.inputs import open_text
from tests.cases import workloads

VIEWS = ("tree", "itervars", "dataflow")
CALLS = ("viz_schedule_tree", "viz_itervar_relationship_graph", "viz_dataflow_graph")


def _tree(tool: Any, sch: Any) -> str:
    return tool.viz_schedule_tree(sch, output_dot_string=True)


def _their_views(sch: Any) -> list[str]:
    return [getattr(original, call)(sch, output_dot_string=True) for call in CALLS]


def _our_views(sch: Any) -> list[str]:
    snapshot = tedd.snapshot(sch)
    return [tedd.draw(snapshot, view).dot for view in VIEWS]


def _their_svg(sch: Any) -> bytes:
    return graphviz.Source(_tree(original, sch)).pipe(format="svg")


def _drawn(sch: Any, view: str, form: str) -> str:
    return getattr(tedd.draw(sch, view), form)


def _unchecked_svg(sch: Any) -> str:
    """As a classic call shows it: with no lowering to look for wrong results."""
    return tedd.draw(tedd.snapshot(sch)).svg


def _floor(sch: Any) -> str:
    """What no tool can avoid: bound inference, and one read of the schedule."""
    return tvm.ir.save_json([sch.stages, tvm.te.schedule.InferBound(sch.normalize())])


def side_by_side() -> None:
    makers = (workloads.matmul, workloads.conv2d_hwcn, workloads.winograd)
    # The original finds no ranges unless the schedule is normalized, so that is what both get.
    given = {make.__name__: make().normalize() for make in makers}
    for work, theirs, ours, target in (
        ("tree to DOT", partial(_tree, original), partial(_tree, tedd), 10),
        ("three views to DOT", _their_views, _our_views, 25),
        ("tree to SVG", _their_svg, partial(_drawn, view="tree", form="svg"), None),
        ("snapshot's tree to SVG", _their_svg, _unchecked_svg, 5),
    ):
        rivals = [(partial(theirs, s), partial(ours, s)) for s in given.values()]
        times = [seconds(*pair, rounds=7) for pair in rivals]
        for name, pair in zip(given, times, strict=True):
            report_speedup(f"  {name}, {work}", *pair, None)
        means = map(statistics.geometric_mean, zip(*times, strict=True))
        report_speedup(f"{work}, geometric mean", *means, target)
    for name, sch in given.items():
        floor, ours = seconds(partial(_floor, sch), partial(_tree, tedd, sch), rounds=15)
        detail = f"{floor * 1e3:.1f} ms -> {ours * 1e3:.1f} ms"
        report(f"  {name}, tree to DOT, over its floor", f"{ours / floor:.1f}x", "", None, detail)
    splits = workloads.splits(50).normalize()
    pair = seconds(partial(_tree, original, splits), partial(_tree, tedd, splits), rounds=3)
    report_speedup("one stage with 50 splits, to DOT", *pair, 100)


def growth() -> None:
    sizes = [workloads.chain(300), workloads.chain(3000)]
    for form in ("dot", "svg"):
        for view in VIEWS:
            works = [partial(_drawn, sch, view, form) for sch in sizes]
            report_growth(f"300 to 3,000 stages, {view} {form}", *works, layout=form == "svg")
    texts = [tedd.snapshot(sch).to_json() for sch in sizes]
    report_growth("snapshot JSON at 10x the size", *(partial(open_text, t, "") for t in texts))


def renders() -> None:
    """Whether this process and its layout process grow over 1,000 pictures."""
    sch, process = workloads.matmul(), psutil.Process()

    def resident_after(count: int) -> float:
        for _ in range(count):
            _drawn(sch, "tree", "svg")
        return sum(p.memory_info().rss for p in (process, *process.children())) / 1e6

    before, after = resident_after(50), resident_after(1_000)
    detail = f"{before:.1f} MB -> {after:.1f} MB"
    report("1,000 renders, more memory", f"{after - before:.1f} MB", "", None, detail)

"""Pictures of a thousand nodes whose edges are hard to lay out."""

from functools import partial
from typing import Any

import tedd
from benchmarks.measure import report, seconds
from tedd.render.cost import holders, layout_cost
from tedd.render.economy import affordable
from tests.cases.tangles import TANGLES, dense_schedule, lowered_llama
from tests.texts import relay_graph

_NODES = 1000
_TARGET = 5.0


def _measure(work: str, figure: Any) -> None:
    whole = figure()._view.diagram()
    drawn = affordable(whole)
    (taken,) = seconds(lambda: figure().svg, rounds=3)
    nodes = sum(len(holder.nodes) for holder in holders(drawn))
    detail = (
        f"{nodes:,} nodes, {len(drawn.edges):,} of {len(whole.edges):,} edges drawn; "
        f"estimated {layout_cost(drawn):.1f} s"
    )
    report(f"{work} to SVG", f"{taken:.1f} s", f"<= {_TARGET:g}", taken <= _TARGET, detail)


def tangles() -> None:
    for name, text in TANGLES.items():
        _measure(name, partial(tedd.draw, relay_graph(text(_NODES)), fold=False))
    halves = [relay_graph(TANGLES["dense block"](_NODES // 2 - less)) for less in (6, 0)]
    _measure("diff of two dense blocks", partial(tedd.diff, *halves, fold=False))
    _measure("dense dataflow", partial(tedd.draw, dense_schedule(_NODES // 2 - 1), "dataflow"))
    _measure("lowered Llama", partial(tedd.draw, tedd.snapshot(lowered_llama(6)), fold=False))

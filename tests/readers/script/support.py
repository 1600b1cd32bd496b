"""Reading text with TVM blocked, and what must agree with the live program."""

import sys

import pytest

from tedd.model.schedule import ScheduleData
from tests.support import ROOT
from tests.texts import from_text


def sample(name):
    return (ROOT / "tests" / "cases" / "script_text" / f"{name}.txt").read_text()


def read(text, function=None):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in ("tvm", *sys.modules) if name.partition(".")[0] == "tvm"]:
            patch.setitem(sys.modules, name, None)
        return from_text(text, "dump.txt", function)


def structure(snap):
    """The stages, loops, edges and ops. TVM's printer changes names, so they are left out."""
    if not isinstance(snap, ScheduleData):
        nodes = [(n.kind, n.op, n.callee, n.inputs, n.inside, n.bodies) for n in snap.nodes]
        return nodes, snap.result, {name: structure(k) for name, k in snap.kernels.items()}
    return [
        (
            (stage.op, stage.attach, stage.inside, stage.inputs),
            [(v.index, v.kind, v.thread, v.guarded, number(v.extent)) for v in stage.itervars],
            [(r.kind, r.sources, r.targets) for r in stage.relations],
            [(t.dtype, t.scope, tuple(map(number, t.shape))) for t in stage.outputs],
        )
        for stage in snap.stages
    ]


def number(size):
    return size if isinstance(size, int) else None


def wrong_sizes(ours, theirs):
    """The buffers for which text gives bytes that lowering does not."""
    pairs = (
        pair
        for a, b in zip(ours.stages, theirs.stages, strict=True)
        for pair in zip(a.outputs, b.outputs, strict=True)
    )
    return [
        (a.name, a.region, a.bytes, b.region, b.bytes)
        for a, b in pairs
        if a.bytes and b.bytes and (a.bytes > b.bytes if a.at_least else a.bytes != b.bytes)
    ]

"""Writing one TensorIR test for every TVM version, and reading its snapshot briefly."""

import re
import textwrap

import pytest

from tests.support import HAS_TVM, OTHER_TVM

if not HAS_TVM:
    pytest.skip(OTHER_TVM, allow_module_level=True)

import tvm

from tedd.readers.versions import s_tir, tir
from tests.cases.dlight import CUDA

IS_CURRENT = s_tir is not tir
_RENAMED = {
    "@T.prim_func": "@T.prim_func(s_tir=True)",
    "T.block": "T.sblock",
    "T.alloc_buffer": "T.sblock_alloc_buffer",
}


def script(text):
    """Parse a function that is written in TVM 0.19's words."""
    text = "@T.prim_func\n" + textwrap.dedent(text).lstrip()
    for old, new in _RENAMED.items() if IS_CURRENT else ():
        text = text.replace(old, new)
    return tvm.script.from_source(text)


def block(sch, name):
    return (sch.get_sblock if IS_CURRENT else sch.get_block)(name)


def lowered(module, target=CUDA):
    """`module` after TVM's whole pipeline, but for the reuse of storage."""
    prefix = "tirx" if IS_CURRENT else "tir"
    with tvm.transform.PassContext(config={f"{prefix}.disable_storage_rewrite": True}):
        if not IS_CURRENT:
            return tvm.lower(module)
        bound = tir.transform.BindTarget(tvm.target.Target(target, host="llvm"))(module)
        with target:
            return s_tir.pipeline.default_s_tir_pipeline()[0](bound)


def stage(snap, name):
    (found,) = (s for s in snap.stages if s.name == name and s.placement != "input")
    return found


def nest(snap, inner):
    """The loops around a stage, outermost first, by way of its attach chain."""
    loops = [inner.itervars[n] for n in inner.loops]
    while inner.attach:
        owner, last = snap.stages[inner.attach[0]], inner.attach[1]
        loops[:0] = [owner.itervars[n] for n in owner.loops[: owner.loops.index(last) + 1]]
        inner = owner
    return loops


def lineage(snap, name):
    """A stage's relations, each like "Split i:10 -> i_0:3 i_1:4"."""

    def ends(paths):
        return " ".join(f"{snap.itervar(p).name}:{snap.itervar(p).extent}" for p in paths)

    texts = (
        f"{r.kind} {ends(r.sources)} -> {ends(r.targets)}" for r in stage(snap, name).relations
    )
    return [re.sub(" +", " ", text) for text in texts]


def edges(snap):
    """The dataflow, as the names of each stage's writers by the name of the stage."""
    return {
        s.name: sorted(snap.stages[writer].name for writer, _ in s.inputs)
        for s in snap.stages
        if s.placement != "input"
    }

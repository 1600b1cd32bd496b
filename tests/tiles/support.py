"""A tirx kernel as a person writes it, and the ways to read it."""

import importlib.util

import tedd

RELAY = """
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TileLayout, laneid

ROWS = TileLayout(S[(32, 16) : (1 @ laneid, 1)])


@T.prim_func
def main(A: T.Buffer((128, 16), "float32"), B: T.Buffer((128, 16), "float32")):
    T.device_entry()
    bx = T.cta_id([2])
    warp = T.warp_id([2])
    lane = T.lane_id([32])
    As = T.alloc_buffer((32, 16), "float32", scope="shared", layout=TileLayout(S[32, 16]))
    part = T.alloc_buffer((32, 16), "float32", scope="local", layout=ROWS)
    mine = part.local(16)
    for k in range(2):
        if warp == 0:
            Tx.warp.copy(As, A[bx * 64 + k * 32 : bx * 64 + k * 32 + 32, :])
        T.cuda.cta_sync()
        if warp == 1:
            Tx.warp.copy(part, As)
            Tx.warp.sqrt(part, part)
            for i in T.unroll(16):
                mine[i] = mine[i] * 2.0
            Tx.warp.copy(B[bx * 64 + k * 32 : bx * 64 + k * 32 + 32, :], part)
        T.cuda.cta_sync()
"""
"""One warp fetches rows, and the other works on them."""


def edited(*edits):
    """The kernel, with each old text replaced by the new one that follows it."""
    text = RELAY
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def saved(folder, text):
    path = folder / f"kernel_{len(list(folder.iterdir()))}.py"
    path.write_text(text)
    return path


def from_text(folder, *edits):
    return tedd.load(saved(folder, edited(*edits)))


def live(folder, text):
    """The function that TVM makes of a file."""
    spec = importlib.util.spec_from_file_location("kernel", saved(folder, text))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.main


def stage(snapshot, name):
    (found,) = (each for each in snapshot.stages if each.name == name)
    return found


def sources(snapshot, name):
    """The stages whose results a stage reads."""
    return [snapshot.stages[path[0]].name for path in stage(snapshot, name).inputs]


def tirx_kernels():
    """Only the TVM that has tirx can import them."""
    return importlib.import_module("tests.cases.tirx_kernels")

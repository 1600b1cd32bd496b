"""Building a tile program as its own language does."""

import sys
from typing import Any

import tvm

from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.readers.jit import PASS_OPTIONS
from tedd.readers.versions import tir


def is_tilelangs(program: ir.Function) -> bool:
    """Whether it is for TileLang's passes, also once they have left no tile operation in it.

    TileLang brings a TVM of its own. There, only a block with iterators is a sign of TensorIR.
    """
    blocks = (stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Block))
    return "tilelang" in sys.modules and not any(block.iterators for block in blocks)


def build_tiles(module: Any, language: ir.TileLanguage, target: Any) -> str | None:
    """As far as the device's source, which TileLang returns. tirx hands it to TVM's callback."""
    with target:
        if language == "tirx":
            tir.build(module, target, "tirx")
            return None
        return _by_tilelang(module, target)


def _by_tilelang(module: Any, target: Any) -> str:
    import tilelang

    context = tvm.transform.PassContext.current()
    attributes = (func.attrs for func in module.functions.values() if func.attrs)
    stated = (each[PASS_OPTIONS] for each in attributes if PASS_OPTIONS in each)
    options = {key: value for each in (*stated, context.config) for key, value in each.items()}
    # It binds a host of its own.
    device = {str(key): value for key, value in target.export().items() if key != "host"}
    with tvm.transform.PassContext(3, config=options, instruments=list(context.instruments)):
        return str(tilelang.lower(module, tvm.target.Target(device)).kernel_source)


def tilelang_flags() -> tuple[str, ...]:
    """What nvcc needs for TileLang's source."""
    import tilelang

    folders = tilelang.TILELANG_TEMPLATE_PATH, tilelang.CUTLASS_INCLUDE_DIR
    return "-std=c++20", *(f"-I{folder}" for folder in folders)

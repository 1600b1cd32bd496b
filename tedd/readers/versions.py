"""Where each TVM release keeps the things that the readers of TensorIR need."""

import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import tvm

from tedd.errors import TeddError
from tedd.readers.failure import refusals

tir: Any = getattr(tvm, "tirx", None) or tvm.tir
s_tir: Any = importlib.import_module("tvm.s_tir") if hasattr(tvm, "tirx") else tir
_ffi: Any = importlib.import_module("tvm_ffi") if hasattr(tvm, "tirx") else None


def structural_equal(a: Any, b: Any) -> bool:
    return bool((_ffi or tvm.ir).structural_equal(a, b))


def find_pass(name: str, *options: Any) -> Any:
    """The lowering pass called `name`; None if this TVM has none."""
    make = getattr(s_tir.transform, name, None) or getattr(tir.transform, name, None)
    return make(*options) if make else None


def nodes_in(root: Any) -> list[Any]:
    """The statements and expressions under `root`, each after its parts."""
    found: list[Any] = []
    if hasattr(tir, "stmt_functor"):
        tir.stmt_functor.post_order_visit(root, found.append)
    else:
        _ffi.structural_walk(root, ((tir.Stmt, tir.Expr), found.append), order="post")
    return found


def with_replaced(body: Any, kind: str, other: Callable[[Any], Any]) -> Any:
    """With `other(stmt)` in place of each statement of the class named `kind`, inner ones first."""
    if hasattr(tir, "stmt_functor"):
        namespace = tir.__name__.rpartition(".")[2]
        return tir.stmt_functor.ir_transform(body, None, other, [f"{namespace}.{kind}"])
    return _ffi.structural_map(body, (getattr(tir, kind), other))


def register_function(name: str, function: Any) -> None:
    """Put `function` in the place of a global function of TVM's."""
    register = _ffi.register_global_func if _ffi else tvm.register_func
    register(name, function, override=True)


def shape_tuple(sizes: Sequence[int]) -> Any:
    """A shape as a running program takes it."""
    return (_ffi.Shape if _ffi else tvm.runtime.ShapeTuple)(list(sizes))


def intrinsic_function(name: str) -> Any:
    """The function whose body tensorize puts in place of a block's."""
    registry = getattr(s_tir, "TensorIntrin", None) or tir.TensorIntrin
    return registry.get(name).impl


def llvm_intrinsic_name(number: int) -> str | None:
    """As TVMScript prints it. The number differs from one LLVM to the next."""
    find = tvm.get_global_func("target.llvm_lookup_intrinsic_id", True)
    name = tvm.get_global_func("target.llvm_get_intrinsic_name", True)
    # LLVM does not check the number, and this intrinsic is its last.
    return str(name(number)) if find and name and 0 < number <= find("llvm.xcore.zext") else None


def writing_json_crashes() -> bool:
    """Whether TVM segfaults when it writes IR as JSON, as `tensorize` does to copy an intrinsic.

    This is the one difference found by version number: to try it is to end the process.
    """
    if _ffi is None:
        return False
    return _release(tvm)[:2] in ((0, 26), (0, 27)) and _release(_ffi) >= (0, 1, 15)


def refuse_where_json_crashes(doing: str) -> None:
    if writing_json_crashes():
        raise TeddError(
            f"{doing} would crash Python with this release of apache-tvm-ffi; "
            "run: pip install 'apache-tvm-ffi==0.1.14.post1'"
        )


def replayable(trace: Any, module: Any) -> Any:
    """`trace`, in a form that this TVM can apply to `module`."""
    annotations = (inst.inputs[1] for inst in trace.insts if inst.kind.name == "Annotate")
    if _ffi is not None or not any(isinstance(value, tvm.ir.Array) for value in annotations):
        return trace
    # 0.19 cannot apply an annotation that holds a list of ints, unless it was read from JSON.
    with refusals():
        scratch = s_tir.Schedule(module)
        type(trace).apply_json_to_schedule(trace.as_json(), scratch)
    return scratch.trace


def _release(package: Any) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", package.__version__)[:3])

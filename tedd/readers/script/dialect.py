"""TVMScript in the spelling of another TVM release.

Only names change, and never the number of lines, so an error still points into the user's file.
"""

import re
from collections.abc import Mapping

# What TVM 0.19 writes, and what stands for it today.
_TIR_NAMES = {
    "T.block(": "T.sblock(",
    "T.block_attr(": "T.sblock_attr(",
    "T.alloc_buffer(": "T.sblock_alloc_buffer(",
    '"tir.noalias"': '"tirx.noalias"',
    '"tir.is_scheduled"': '"tirx.is_scheduled"',
}
_RELAX_NAMES = {"out_sinfo=": "out_ty=", "sinfo_args=": "ty_args="}

_TIR = re.compile(r'\btir as T\b|\bT\.block\(|"tir\.noalias"')
_TIRX = re.compile(r"\btirx as T\b|\bT\.sblock\(|\bs_tir=True")
_IMPORT = re.compile(r"\btirx?(?= as T\b)")
_AXIS_IMPORT = re.compile(r"^from tvm\.tirx\.layout import Axis$", re.MULTILINE)
_PRIM_FUNC = re.compile(r"@T\.prim_func\b(\()?")
_S_TIR = re.compile(r"(, *)?\bs_tir=True(?(1)|,? *)")


def in_dialect(text: str, *, tirx: bool, struct_info: bool) -> str:
    """`text` for a TVM that has, or lacks, `tvm.tirx` and Relax's StructInfo."""
    if struct_info:
        text = _renamed(text, _reversed(_RELAX_NAMES))
    else:
        text = _renamed(text, {**_RELAX_NAMES, 'out_dtype="void"': "out_dtype=None"})
    if _TIRX.search(text):
        return text if tirx else _to_tir(text)
    return _to_tirx(text) if tirx and _TIR.search(text) else text


def _to_tirx(text: str) -> str:
    text = _IMPORT.sub("tirx", _renamed(text, _TIR_NAMES))
    return _PRIM_FUNC.sub(lambda m: "@T.prim_func(s_tir=True" + (", " if m[1] else ")"), text)


def _to_tir(text: str) -> str:
    # Today's `T.alloc_buffer` is a statement. 0.19 would take it for a block's buffer, so it gets
    # a name that 0.19 refuses.
    names = {**_reversed(_TIR_NAMES), "T.alloc_buffer(": "T.tirx_alloc_buffer("}
    text = _IMPORT.sub("tir", _renamed(text, names))
    return _AXIS_IMPORT.sub("", _S_TIR.sub("", text))


def _reversed(names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], text)

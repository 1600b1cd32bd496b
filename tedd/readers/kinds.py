"""Which kind of TVM object the caller has handed over."""

from typing import Any, Literal

from tedd.errors import InputTypeError

ObjectKind = Literal[
    "te schedule", "tensors", "tensorir schedule", "primfunc", "module", "relax", "relay"
]

_ACCEPTED = (
    "pass a TE or TensorIR schedule, a TE tensor, a PrimFunc, an IRModule, a Relay or Relax "
    "function, a snapshot, or the pathlib.Path of a saved one"
)
_HINTS = {
    "Stage": "pass the whole schedule (s, not s[tensor])",
    "str": "for a file, pass pathlib.Path(name) or tedd.load(name); otherwise " + _ACCEPTED,
    "tuple": "pass the schedule or module alone, without its arguments or parameters",
}


def kind_of(obj: Any) -> ObjectKind:
    """The kind of `obj`; raises if tedd cannot read it."""
    kind = _kind(obj)
    if kind is None:
        name = type(obj).__name__
        shown = "None" if obj is None else f"an object of type {name}"
        raise InputTypeError(f"cannot read {shown}; {_HINTS.get(name, _ACCEPTED)}")
    return kind


def is_live(obj: Any) -> bool:
    """Whether `obj` is an object of TVM's that tedd can read."""
    return _kind(obj) is not None


def is_te_schedule(obj: Any) -> bool:
    return _kind(obj) == "te schedule"


def is_tuning_record(obj: Any) -> bool:
    return "TuningRecord" in _tvm_classes(obj)


def is_script(obj: Any) -> bool:
    """Whether `obj` is a module that was read from TVMScript. This imports no reader."""
    return type(obj).__module__ == "tedd.readers.script.module"


def _kind(obj: Any) -> ObjectKind | None:
    classes = _tvm_classes(obj)
    if "Schedule" in classes:
        return "te schedule" if ".te." in classes["Schedule"] else "tensorir schedule"
    if "IRModule" in classes:
        return "module"
    if "PrimFunc" in classes:
        return "primfunc"
    if ".relax." in classes.get("Function", ""):
        return "relax"
    if "RelayExpr" in classes and not any(".relax." in module for module in classes.values()):
        return "relay"
    if "TupleWrapper" in classes:
        return "relay"
    items = list(obj) if isinstance(obj, list | tuple) or "Array" in classes else [obj]
    return "tensors" if items and all(map(_is_te_value, items)) else None


def _is_te_value(obj: Any) -> bool:
    classes = _tvm_classes(obj)
    return ".te." in classes.get("Tensor", classes.get("Operation", ""))


def _tvm_classes(obj: Any) -> dict[str, str]:
    """The module of each of the object's TVM classes, by the class's name."""
    return {c.__name__: c.__module__ for c in type(obj).__mro__ if "tvm" in c.__module__}

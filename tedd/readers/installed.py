"""The TVM that is installed, for files that only TVM can read."""

import importlib.util
import sys
from typing import Any

from tedd.errors import InputError
from tedd.readers.failure import cause_of


def has_tvm() -> bool:
    """Whether there is one to import. This imports nothing."""
    return "tvm" in sys.modules or importlib.util.find_spec("tvm") is not None


def describe_tvm() -> str:
    """The version and folder of the TVM that would be used, or why there is none."""
    try:
        import tvm
    except Exception as error:  # A broken build fails in its own way: OSError, RuntimeError, ...
        return f"none: {cause_of(error)}"
    return f"{getattr(tvm, '__version__', 'an unknown version')} in {tvm.__path__[0]}"


def require(module: str, purpose: str) -> Any:
    """Import a module of TVM's or ONNX's, or say what to install for `purpose`."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # As above.
        package = "onnx" if module == "onnx" else "'tedd[tvm]'"
        raise InputError(
            f"{purpose} needs {module}, which does not import ({cause_of(error)}); "
            f"run tedd with a Python that has it, or `pip install {package}`"
        ) from error

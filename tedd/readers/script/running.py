"""A TVMScript file as TVM objects. For `--exec`, the file is run."""

import ast
import contextlib
import linecache
import re
import traceback
import typing
from collections.abc import Iterator
from typing import Any

from tedd.errors import InputError
from tedd.formats.kinds import TVMSCRIPT_DECORATOR
from tedd.readers.failure import cause_of
from tedd.readers.installed import require
from tedd.readers.modules import module_to_take
from tedd.readers.own_work import own_work
from tedd.readers.script.dialect import in_dialect
from tedd.readers.tvm_json import refuse_other_release

_DIAGNOSTIC = re.compile(r"error: (.*?)\n --> <str>:(\d+):", re.DOTALL)
_FILE = "<TVMScript>"


@own_work()
def run_tvmscript(text: str, function: str | None = None) -> tuple[Any, str | None]:
    """The module that `text` defines, and the function to read from it.

    Bare functions make one module. Of several modules, `function` names one, as "After" or
    "After.main".
    """
    script = require("tvm.script", "running TVMScript")
    import tvm
    from tvm import relax

    refuse_other_release(text, tvm.__version__, "its constants were")
    text = in_dialect(text, tirx=hasattr(tvm, "tirx"), struct_info=hasattr(relax, "StructInfo"))
    with _diagnostics_raised():
        names = _run(text, script, tvm.__version__)
    return _choose(names, function)


def _run(text: str, script: Any, version: str) -> dict[str, Any]:
    """Run the file's statements in order, and return the names that they define.

    TVM's parser rejects imports, and Python rejects what TVM prints (a shape may use a variable
    that is declared later), so each gets the statements that it understands.
    """
    lines = text.split("\n")
    # A decorator inside a function or under an `if` asks `inspect` for its source.
    linecache.cache[_FILE] = (len(text), None, [f"{line}\n" for line in lines], _FILE)
    names = {"__name__": "tvmscript", **_implied_imports()}
    with _files_fault(version):
        statements = ast.parse(text, _FILE).body
    for statement in statements:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef) and _is_script(statement):
            start = statement.decorator_list[0].lineno - 1
            source = "\n" * start + "\n".join(lines[start : statement.end_lineno])
            with _files_fault(version):
                names[statement.name] = script.from_source(source, names, check_well_formed=False)
        else:
            with _files_fault(version):
                exec(compile(ast.Module([statement], []), _FILE, "exec"), names)
    return names


@contextlib.contextmanager
def _files_fault(version: str) -> Iterator[None]:
    """Around a call that parses or runs the file, and nothing else."""
    try:
        yield
    except (Exception, SystemExit) as error:  # The file's own code can raise anything.
        raise InputError(_explain(error, version)) from error


def _implied_imports() -> dict[str, Any]:
    """The names that TVM's printer uses, and whose imports it leaves as comments."""
    from tvm.script.parser.core.entry import _default_globals

    return {**_default_globals(), "TypeVar": typing.TypeVar}


def _is_script(definition: ast.ClassDef | ast.FunctionDef) -> bool:
    decorators = definition.decorator_list
    return len(decorators) == 1 and bool(re.match(TVMSCRIPT_DECORATOR, ast.unparse(decorators[0])))


@contextlib.contextmanager
def _diagnostics_raised() -> Iterator[None]:
    """TVM 0.19 prints why it cannot parse, and raises without the reason. Later ones raise it."""
    from tvm.script.parser.core.diagnostics import Diagnostics

    if not hasattr(Diagnostics, "_emit"):
        yield
        return
    from tvm.error import DiagnosticError

    def fail(diagnostics: Any, node: Any, message: str) -> None:
        line = (node.lineno or 1) + diagnostics.source.start_line - 1
        raise DiagnosticError(f"error: {message}\n --> <str>:{line}:")

    original, Diagnostics.error = Diagnostics.error, fail
    try:
        yield
    finally:
        Diagnostics.error = original


def _explain(error: BaseException, version: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == _FILE), None)
    if found := _DIAGNOSTIC.search(str(error)):
        cause, line = cause_of(ValueError(found[1])), int(found[2])
    elif isinstance(error, SyntaxError) and error.filename == _FILE:
        cause, line = error.msg, error.lineno
    else:
        cause = f"{type(error).__name__}: {cause_of(error)}"
    remedy = (
        f"correct it, run tedd with the TVM that it was written for (this is {version}), "
        "or leave out --exec"
    )
    return f"{f'line {line}: ' if line else ''}{cause.rstrip('.')}; {remedy}"


def _choose(names: dict[str, Any], function: str | None) -> tuple[Any, str | None]:
    import tvm

    modules = _defined(names, tvm.IRModule)
    functions = _defined(names, tvm.ir.BaseFunc)
    if not modules and not functions:
        raise InputError(
            "it leaves no module or function in a top-level name; assign one, or use `tedd run`"
        )
    name, function = module_to_take(list(modules), list(functions), function)
    return modules[name] if name else tvm.IRModule(functions), function


def _defined(names: dict[str, Any], kind: type) -> dict[str, Any]:
    """The objects of a class, each under the first name that it was given."""
    first = {id(value): name for name, value in reversed(names.items())}
    return {n: v for n, v in names.items() if isinstance(v, kind) and first[id(v)] == n}

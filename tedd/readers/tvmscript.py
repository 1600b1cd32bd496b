"""A TVMScript file as TVM objects. TVMScript is Python, so to read it is to run it."""

import ast
import contextlib
import linecache
import re
import traceback
import typing
from collections.abc import Iterator
from typing import Any

from tedd.errors import InputError, Keyword
from tedd.formats.kinds import TVMSCRIPT_DECORATOR
from tedd.readers.failure import cause_of
from tedd.readers.installed import require
from tedd.readers.own_work import own_work
from tedd.readers.tvmscript_dialect import in_dialect

_METADATA_VERSION = re.compile(r'tvm_version\\?": *\\?"([^"\\]+)')
_DIAGNOSTIC = re.compile(r"error: (.*?)\n --> <str>:(\d+):", re.DOTALL)
_FILE = "<TVMScript>"


@own_work()
def run_tvmscript(text: str, function: str | None = None) -> tuple[Any, str | None]:
    """The module that `text` defines, and the function to read from it.

    Bare functions make one module. Of several modules, `function` names one, as "After" or
    "After.main".
    """
    script = require("tvm.script", "reading TVMScript")
    import tvm
    from tvm import relax

    _refuse_other_metadata(text, tvm.__version__)
    text = in_dialect(text, tirx=hasattr(tvm, "tirx"), struct_info=hasattr(relax, "StructInfo"))
    with _diagnostics_raised():
        names = _run(text, script, tvm.__version__)
    return _choose(names, function)


def _refuse_other_metadata(text: str, version: str) -> None:
    """TVM's JSON holds within one release only; another's can end the process."""
    saved = _METADATA_VERSION.search(text)
    if saved and saved[1].split(".")[:2] != version.split(".")[:2]:
        raise InputError(
            f"its constants were saved by TVM {saved[1]}, and this is TVM {version}; "
            "run tedd with that TVM"
        )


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
    if cause.endswith("Undefined variable: metadata"):
        cause, remedy = "its constants were left out", "print it with script(show_meta=True)"
    else:
        remedy = f"correct it, or run tedd with the TVM that it was written for (this is {version})"
    return f"{f'line {line}: ' if line else ''}{cause.rstrip('.')}; {remedy}"


def _choose(names: dict[str, Any], function: str | None) -> tuple[Any, str | None]:
    import tvm

    modules = _defined(names, tvm.IRModule)
    functions = _defined(names, tvm.ir.BaseFunc)
    head, _, rest = (function or "").partition(".")
    if head in modules:
        return modules[head], rest or None
    if functions and (not modules or function in functions):
        return tvm.IRModule(functions), function
    if len(modules) == 1:
        return modules.popitem()[1], function
    if not modules:
        raise InputError(
            "it leaves no module or function in a top-level name; assign one, or use `tedd run`"
        )
    first = next(iter(modules))
    raise InputError(
        f"it defines the modules {', '.join(modules)}; choose one with ",
        Keyword("function"),
        f" (such as {first} or {first}.main)",
    )


def _defined(names: dict[str, Any], kind: type) -> dict[str, Any]:
    """The objects of a class, each under the first name that it was given."""
    first = {id(value): name for name, value in reversed(names.items())}
    return {n: v for n, v in names.items() if isinstance(v, kind) and first[id(v)] == n}

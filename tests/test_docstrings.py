"""The examples in docstrings run, each after the set-up that the API page gives for its names."""

import ast
import doctest
import importlib
import re

import pytest

from tests.support import ROOT
from tests.test_docs import BLOCK, DOCS, read

SET_UP = {needs: code for needs, code, _ in BLOCK.findall(read(DOCS / "api.md"))}
NAMES = {"te": re.compile(r"\bs\b"), "current": re.compile(r"\b(sch|model)\b")}
"""An example that uses such a name needs that TVM and its set-up."""


def examples():
    """Read from the source, since some modules import only under one TVM."""
    for path in sorted((ROOT / "tedd").rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(read(path))):
            if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                continue
            name = f"{module}.{node.name}" if hasattr(node, "name") else module
            text = ast.get_docstring(node) or ""
            test = doctest.DocTestParser().get_doctest(text, {}, name, str(path), 0)
            code = "".join(example.source for example in test.examples)
            needs = next((key for key, names in NAMES.items() if names.search(code)), None)
            if code:
                marks = [getattr(pytest.mark, needs)] if needs else []
                yield pytest.param(module, test, needs, marks=marks, id=name)


@pytest.mark.parametrize(("module", "test", "needs"), list(examples()))
def test_example(module, test, needs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", lambda url: True)
    if needs:
        exec(SET_UP[needs], test.globs)
    else:
        test.globs.update(vars(importlib.import_module(module)))
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    assert not report, "".join(report)

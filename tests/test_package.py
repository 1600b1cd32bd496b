"""The package as a whole: what imports what, and that it installs."""

import ast
import shutil
import subprocess
import sys
import zipfile

import pytest

import tedd
from tests.support import ROOT

FOUNDATIONS = {"collector", "errors", "limits", "files", "trampoline"}
MAY_IMPORT = {
    "model": {"model"},
    "analysis": {"model", "analysis"},
    "readers": {"model", "analysis", "readers"},
    "views": {"model", "analysis", "views"},
    "render": {"model", "analysis", "views", "render"},
}
SOURCES = sorted((ROOT / "tedd").rglob("*.py"))


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_flow():
    wrong = []
    for path in SOURCES:
        layer = path.relative_to(ROOT / "tedd").parts[0]
        tree = ast.parse(path.read_text(encoding="utf-8"))
        everywhere = list(imports(ast.walk(tree)))
        if layer != "readers":
            wrong += [
                (path, name) for name in everywhere if name.split(".")[0] in ("tvm", "tvm_ffi")
            ]
        # A snapshot's methods, such as Graph.layers, reach analysis only when they are called.
        on_import = set(imports(tree.body))
        for_types = [n for n in tree.body if isinstance(n, ast.If) and "TYPE_" in ast.dump(n.test)]
        only_named = set(imports(child for node in for_types for child in node.body))
        for name in set(everywhere) - only_named if layer in MAY_IMPORT else ():
            package, _, rest = name.partition(".")
            allowed = MAY_IMPORT[layer] | FOUNDATIONS
            if layer == "model" and name not in on_import:
                allowed |= {"analysis"}
            if package == "tedd" and rest.partition(".")[0] not in allowed:
                wrong.append((path, name))
    assert wrong == []


def test_importing_loads_neither_tvm_nor_graphviz():
    code = "import sys, tedd; [getattr(tedd, name) for name in tedd.__all__]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"tvm", "tvm_ffi", "graphviz", "pygraphviz", "IPython", "numpy"}
    assert heavy.isdisjoint(name.partition(".")[0] for name in loaded)


def test_an_unknown_name():
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        tedd.nothing  # noqa: B018


def test_a_built_wheel_is_whole_and_works_alone(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "tedd", source / "tedd", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wanted = {str(p.relative_to(source)) for p in (source / "tedd").rglob("*") if p.is_file()}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert wanted <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    # With -S, nothing that is installed here can be imported: no TVM and no Graphviz.
    dump = ROOT / "tests" / "cases" / "relay_text" / "plain.txt"
    draw = [sys.executable, "-S", "-m", "tedd", "draw", dump]
    assert b"nn.conv2d" in subprocess.check_output(draw, cwd=tmp_path / "site")

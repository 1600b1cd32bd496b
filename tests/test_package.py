"""The package as a whole: what imports what, and that it installs."""

import ast
import graphlib
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import tedd
from tests.support import ROOT

LAYERS = (
    *("version", "errors", "base", "ir", "model", "analysis", "formats", "snapshots"),
    *("readers", "recording", "loading", "views", "render"),
    *(
        "figure",
        "report",
        "tabular",
        "memory",
        "trace",
        "profiles",
        "bisection",
        "tuning",
        "api",
        "classic",
        "sphinx",
        "__init__",
        "command",
        "cli",
        "__main__",
    ),
)
"""Each may import only itself and those before it."""
MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted((ROOT / "tedd").rglob("*.py"))
}
"""By their paths, as tuples. A package's own ends in "__init__"."""


def named_in(tree):
    """All that a module imports, also inside functions and for types alone."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


def imported_by(module):
    """Our modules that its imports run: those named, and each sub-package on the way."""
    for name in named_in(MODULES[module]):
        heads = [name[:length] for length in range(1, len(name) + 1)]
        run = [each for head in heads for each in (head, (*head, "__init__")) if each in MODULES]
        yield from run[-1:]
        yield from (each for each in run[1:-1] if each != module)


IMPORTS = [(module, other) for module in MODULES for other in imported_by(module)]


def test_each_layer_imports_only_those_before_it():
    assert {module[1] for module in MODULES} <= set(LAYERS)
    assert [(a, b) for a, b in IMPORTS if LAYERS.index(b[1]) > LAYERS.index(a[1])] == []


def test_the_loop_program_imports_nothing_else_of_ours():
    assert [(a, b) for a, b in IMPORTS if a[1] == "ir" and b[1] != "ir"] == []


def test_no_import_runs_the_lazy_package_by_name():
    assert [a for a, b in IMPORTS if b == ("tedd", "__init__")] == []


def test_no_circle_of_imports_between_modules_or_packages():
    """Within each package, its modules and whole sub-packages can be put in an order."""
    order = graphlib.TopologicalSorter()
    for module, other in IMPORTS:
        depth = next(n for n in range(len(module) + 1) if module[:n] != other[:n])
        order.add(module[:depth], other[:depth])
    order.prepare()


def test_only_readers_and_recording_import_tvm():
    users = {m[1] for m, tree in MODULES.items() for n in named_in(tree) if n[0].startswith("tvm")}
    assert users == {"readers", "recording"}


def type_names(tree):
    """Its classes, at any depth, and its type aliases. A TypeVar is neither."""
    yield from (node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and "TypeVar(" not in ast.unparse(node):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if re.fullmatch(r"_?[A-Z]\w*[a-z]\w*", name):
                yield name


def test_no_two_classes_or_aliases_share_a_name():
    homes = {}
    for module, tree in MODULES.items():
        for name in type_names(tree):
            homes.setdefault(name, []).append("/".join(module))
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}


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

"""The commands on a folder, with no TVM."""

import json
import os
import re
import shutil
from urllib.parse import unquote_to_bytes

import pytest

from tedd.command.pairs import pairs_among

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def dumps(files):
    folder = files / "dumps"
    folder.mkdir()
    shutil.copy(files / "plain.txt", folder / "fuse_bp.txt")
    shutil.copy(files / "fused.txt", folder / "fuse_ap.txt")
    shutil.copy(files / "wide.json", folder)
    (folder / ".hidden").write_text("not an input")
    return folder


def linked_files(site):
    links = re.findall(r'<a href="([^"]+)"', (site / "index.html").read_text(encoding="utf-8"))
    return [site / os.fsdecode(unquote_to_bytes(link)) for link in links]


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("a_ap.txt a_bp.txt b_bp.txt", [("a_bp.txt", "a_ap.txt")]),
        ("AfterFuse.json BeforeFuse.json", [("BeforeFuse.json", "AfterFuse.json")]),
        ("before_after before_before", [("before_before", "before_after")]),
        ("x_apply.txt x_bpply.txt a_before.txt b_after.txt", []),
    ],
)
def test_pairs(names, pairs):
    assert pairs_among(names.split()) == pairs


def test_one_bad_file_does_not_stop_the_rest(tedd, dumps, files):
    (dumps / "bad.json").write_text('{"type": ')
    result = tedd("draw", "dumps", "-o", "out/site")
    assert result.returncode == 2
    assert re.fullmatch(r"tedd: dumps/bad.json: invalid JSON.*\n", result.stderr)
    assert result.stdout == "Saved 4 of 5; open out/site/index.html\n"
    pages = linked_files(files / "out" / "site")
    stems = ["fuse_ap.txt", "fuse_bp.txt", "wide.json", "fuse_bp.txt.diff"]
    assert [page.name for page in pages if page.exists()] == [f"{stem}.html" for stem in stems]
    assert "invalid JSON" in (files / "out" / "site" / "index.html").read_text(encoding="utf-8")


def test_text_has_a_heading_for_each(tedd, dumps):
    changes = tedd.output("diff", "plain.txt", "fused.txt")
    assert tedd.output("diff", "dumps") == f"==> fuse_bp.txt → fuse_ap.txt <==\n{changes}"
    assert tedd.output("draw", "dumps").count("==> ") == 4


def test_check_gives_the_worst_exit_code(tedd, dumps):
    assert tedd("check", "dumps").returncode == 1
    (dumps / "empty.txt").touch()
    result = tedd("check", "dumps", "--json")
    data = json.loads(result.stdout)
    assert result.returncode == 2
    assert "it is empty" in data["empty.txt"]["error"]
    assert data["wide.json"]["findings"][0]["severity"] == "error"


def test_two_folders_are_compared_by_name(tedd, dumps, files):
    shutil.copytree(dumps, files / "later")
    shutil.copy(files / "narrow.json", files / "later" / "wide.json")
    data = json.loads(tedd.output("diff", "dumps", "later", "--json"))
    assert [name for name, each in data.items() if each["changes"]] == ["wide.json"]


@pytest.mark.parametrize("locale", [{"LC_ALL": "C"}, ASCII_LOCALE])
def test_odd_names_in_a_c_locale(tedd, files, locale):
    folder = files / "-模型 [a]*%20#'"
    folder.mkdir()
    names = ["index", "<é> #1?.txt", os.fsdecode(b"\xff\n.txt"), "é" * 127]
    for name in names:
        shutil.copy(files / "fused.txt", folder / name)
    tedd.output("draw", "-o", f"./{folder.name}/ö", "--", folder.name, env=locale)
    assert len({page for page in linked_files(folder / "ö") if page.exists()}) == len(names)
    assert tedd.output("draw", folder / names[1], env=locale) == tedd.output("draw", "fused.txt")


def test_the_progress_bar_is_for_a_terminal(tedd, dumps, files):
    shown = tedd.on_terminal("draw", "dumps", "-o", "site", "--format", "dot")
    assert "] 3/4 wide.json" in shown
    assert shown.endswith("\r\x1b[KSaved 4 of 4; open site/index.html\n")
    assert (files / "site" / "wide.json.dot").read_text().startswith("digraph")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("draw dumps -o dumps/", "is an input"),
        ("check dumps -o dumps/wide.json", "is an input"),
        ("draw dumps -o all.svg", "use -o FOLDER --format svg"),
        ("draw dumps -o plain.txt/site", "cannot make"),
        ("diff dumps plain.txt", "a folder with a file"),
        ("diff .", "has no pairs"),
    ],
)
def test_refusals(tedd, dumps, arguments, cause):
    assert cause in tedd.refusal(*arguments.split())

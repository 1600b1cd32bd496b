import os
import subprocess
import sys

import pytest

import tedd
from tedd.base import files, limits
from tests.cases import handmade
from tests.support import ROOT

SAVE = """
import os, resource, signal, sys, tedd
from tests.cases import handmade
snapshot = handmade.chain(100)
snapshot.to_json(), tedd.TeddError
os.chdir(sys.argv[1])
{fault}
try:
    snapshot.save("kept.json")
except tedd.TeddError as error:
    print(error)
"""
FULL = """signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"""
READ_ONLY = "os.chmod('.', 0o555); os.geteuid() == 0 and os.seteuid(65534)"


@pytest.mark.parametrize(("fault", "cause"), [(FULL, "too large"), (READ_ONLY, "denied")])
def test_a_failed_write_leaves_the_old_file(fault, cause, tmp_path):
    (tmp_path / "kept.json").write_text("old")
    command = [sys.executable, "-B", "-c", SAVE.format(fault=fault), tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.startswith("cannot write kept.json")
    assert cause in result.stdout
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.json", "old")]


def test_a_link_is_followed_and_the_mode_kept(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    files.write_whole(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("path", ["", "a\0b", None, 3, "/dev/full", "."])
def test_bad_paths(path):
    with pytest.raises(tedd.TeddError):
        handmade.schedule().save(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", limits.FILE_BYTES + 1)
    with pytest.raises(tedd.TeddError, match="256 MB"):
        tedd.load(tmp_path / "huge")


@pytest.mark.parametrize(("content", "words"), [(b"", "empty"), (b"\x89PNG\xff", "UTF-8")])
def test_files_that_are_not_text(content, words, tmp_path):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(tedd.TeddError, match=words):
        tedd.load(tmp_path / "x")

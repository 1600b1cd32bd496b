"""A closed pipe, Ctrl-C, a full disk and a read-only folder."""

import ctypes
import os
import resource
import signal
import time

import psutil
import pytest

from tests.command.support import chain, heed_ctrl_c

pytestmark = pytest.mark.usefixtures("files")

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def obey_permissions():
    """Root writes anywhere, unless it gives that up."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("arguments", ["draw fused.txt", "--help"])
def test_a_closed_pipe_ends_quietly(tedd, arguments):
    unread, pipe = os.pipe()
    os.close(unread)
    result = tedd(*arguments.split(), stdout=pipe)
    os.close(pipe)
    assert (result.returncode, result.stderr) == (141, "")


def test_full_standard_output(tedd):
    with open("/dev/full", "wb") as full:
        assert "No space left" in tedd.refusal("draw", "fused.txt", stdout=full)


def test_a_full_disk_leaves_the_old_file(tedd, files):
    (files / "out").mkdir()
    (files / "out" / "old.dot").write_text("old")
    arguments = ("draw", "fused.txt", "-o", "out/old.dot")
    no_cache = {"PYTHONDONTWRITEBYTECODE": "1"}
    assert "cannot write out/old.dot" in tedd.refusal(
        *arguments, preexec_fn=fill_disk, env=no_cache
    )
    assert [path.read_text() for path in (files / "out").iterdir()] == ["old"]


@pytest.mark.parametrize("arguments", ["draw fused.txt -o out/x.svg", "draw . -o out"])
def test_a_read_only_folder(tedd, files, arguments):
    (files / "out").mkdir(mode=0o555)
    assert "read-only" in tedd.refusal(*arguments.split(), preexec_fn=obey_permissions)


def test_a_layout_that_times_out(tedd, files):
    (files / "large.txt").write_text(chain(3000))
    arguments = ("draw", "large.txt", "--no-fold", "--timeout", "0.01", "-o", "x.svg")
    assert "allow longer with --timeout or" in tedd.refusal(*arguments)


def test_ctrl_c_leaves_no_process_and_no_file(tedd, files):
    (files / "large.txt").write_text(chain(3000))
    before = set(files.iterdir())
    arguments = ("draw", "large.txt", "--no-fold", "-o", "x.svg")
    with tedd.start(*arguments, preexec_fn=heed_ctrl_c) as process:
        workers = []
        while process.poll() is None and not any(w.cpu_times().user > 0.3 for w in workers):
            workers = psutil.Process(process.pid).children()
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"tedd: interrupted\n")
    assert process.returncode == 130
    assert workers and not any(worker.is_running() for worker in workers)
    assert set(files.iterdir()) == before

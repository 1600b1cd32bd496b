"""TVM's log is held back, and nothing else. Each case has a process, and a stderr, of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.tvm

LOGGED = "BlockBuilder destroyed with remaining blocks"
PRELUDE = """
import ctypes, faulthandler, os, resource, subprocess, sys, threading
from tvm import relax
from tedd.readers.quiet import without_tvm_log

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def log():
    relax.BlockBuilder()._begin_binding_block()
"""


def run(code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def test_only_the_log_is_dropped_and_nothing_is_delayed():
    result = run("""
        with without_tvm_log():
            log()
            print("[12:00:00] mine.cc:1: Python", file=sys.stderr)
            thread = threading.Thread(target=os.write, args=(2, b"thread\\n"))
            thread.start()
            thread.join()
            child = subprocess.Popen("read line; echo child >&2", shell=True, stdin=subprocess.PIPE)
        child.communicate()
        log()
    """)
    *ours, last = result.stderr.splitlines()
    assert ours == ["[12:00:00] mine.cc:1: Python", "thread", "child"]
    assert LOGGED in last


@pytest.mark.parametrize(
    ("crash", "ending", "words"),
    [
        # No C++ frame is there to catch it, as in a thread or a destructor of TVM's.
        (
            "ctypes.CDLL(None)._ZSt21__throw_runtime_errorPKc(b'Check failed')",
            signal.SIGABRT,
            "what():  Check failed",
        ),
        (
            "ctypes.CDLL(None).__assert_fail(b'n > 0', b'a.cc', 1, b'f')",
            signal.SIGABRT,
            "Assertion `n > 0' failed",
        ),
        ("ctypes.string_at(0)", signal.SIGSEGV, "Fatal Python error: Segmentation fault"),
    ],
    ids=["uncaught exception", "assertion", "segfault"],
)
def test_a_crash_keeps_its_last_words(crash, ending, words):
    result = run(f"""
        faulthandler.enable()
        with without_tvm_log():
            log()
            {crash}
    """)
    assert result.returncode == -ending
    assert words in result.stderr and 'File "<string>"' in result.stderr
    assert LOGGED not in result.stderr


def test_the_log_is_back_when_the_last_thread_leaves_and_in_a_forked_child():
    result = run("""
        entered, done = threading.Event(), threading.Event()

        def hold():
            with without_tvm_log():
                entered.set()
                done.wait()

        def mark(name):
            os.write(2, name + b": ")
            log()
            os.write(2, b"\\n")

        thread = threading.Thread(target=hold)
        try:
            with without_tvm_log():
                thread.start()
                entered.wait()
                raise KeyError
        except KeyError:
            mark(b"one left")
        if not os.fork():
            with without_tvm_log():
                mark(b"held in child")
            mark(b"child")
            os._exit(0)
        os.wait()
        done.set()
        thread.join()
        mark(b"none left")
    """)
    marks = [line.partition(": ") for line in result.stderr.splitlines()]
    logged = {name: LOGGED in rest for name, _, rest in marks}
    expected = {"one left": False, "held in child": False, "child": True, "none left": True}
    assert {name: logged[name] for name in expected} == expected


def test_a_closed_stderr_stays_closed():
    result = run("""
        os.close(2)
        with without_tvm_log():
            log()
            print(os.open(os.devnull, os.O_RDONLY))
    """)
    assert (result.returncode, result.stdout) == (0, "2\n")

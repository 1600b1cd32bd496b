"""The layout process under faults. Each fault must leave the next call working."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import tedd
from tedd.render import engine
from tests.cases import handmade
from tests.support import ROOT, needs_dot

# dot needs minutes for this.
SLOW = (
    "digraph {"
    + "".join(f"{a} -> {(a * b * 7 + b) % 900};" for a in range(900) for b in range(6))
    + "}"
)


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with contextlib.suppress(psutil.NoSuchProcess):  # Another of ours may be ending.
            found += [child] if any(part.endswith("worker.py") for part in child.cmdline()) else []
    return found


def works():
    return b"fine" in engine.layout("digraph { fine }", "svg")


def python(code, **env):
    return subprocess.run(
        [sys.executable, "-c", f"import tedd; from tests.cases import handmade\n{code}"],
        cwd=ROOT,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
    )


def wait_until(condition):
    for _ in range(1_000):
        if condition():
            return True
        time.sleep(0.02)
    return False


def test_a_timeout():
    with pytest.raises(tedd.TeddError, match=r"more than 0\.3 s.*focus="):
        engine.layout(SLOW, "svg", 0.3)
    assert not workers()
    assert works()


def test_a_timeout_from_the_environment_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "x.svg"
    path.write_text("old")
    monkeypatch.setenv("TEDD_LAYOUT_TIMEOUT", "0.001")
    with pytest.raises(tedd.TeddError, match="layout took"):
        tedd.draw(handmade.chain(500)).save(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("timeout", [0, -1, "soon", float("nan")])
def test_a_bad_timeout(timeout):
    with pytest.raises(tedd.TeddError, match="seconds above zero"):
        engine.layout("digraph {}", "svg", timeout)


def test_a_worker_killed_while_idle_is_replaced():
    assert works()
    (worker,) = workers()
    worker.kill()
    assert wait_until(lambda: worker.status() == psutil.STATUS_ZOMBIE)
    assert works()


def test_a_worker_killed_in_mid_layout():
    assert works()
    threading.Timer(0.3, workers()[0].kill).start()
    with pytest.raises(tedd.TeddError, match="layout process ended"):
        engine.layout(SLOW, "svg")
    assert works()


def test_ctrl_c():
    assert works()
    interrupt = (threading.main_thread().ident, signal.SIGINT)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.pthread_kill, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        engine.layout(SLOW, "svg")
    signal.signal(signal.SIGINT, previous)
    assert not workers()
    assert works()


@pytest.mark.parametrize("dot", ["digraph {", "digraph { a [label=<<b></b>>] }"])
def test_what_graphviz_rejects_or_drops_is_an_error(dot):
    with pytest.raises(tedd.TeddError, match=r"Graphviz failed.*syntax error"):
        engine.layout(dot, "svg")
    assert works()


def test_threads_each_get_their_own_picture():
    with ThreadPoolExecutor(8) as pool:
        images = pool.map(lambda n: engine.layout(f"digraph {{ n{n}x }}", "svg"), range(40))
    assert all(f"n{n}x".encode() in image for n, image in enumerate(images))


def test_workers_are_replaced_before_their_leaks_add_up():
    assert works()
    first = workers()
    assert all(works() for _ in range(201))
    assert len(workers()) == 1
    assert workers() != first


def test_after_a_fork():
    result = python(
        "import multiprocessing\n"
        "def draw(name): return name in tedd.draw(handmade.schedule(name)).svg\n"
        "draw('before')\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    print(pool.map(draw, ['one', 'two', 'three']), draw('after'))",
        PYTHONWARNINGS="error::ResourceWarning",
    )
    assert (result.stdout, result.stderr) == ("[True, True, True] True\n", "")


def test_a_busy_worker_dies_with_its_parent():
    code = "import sys; from tedd.render import engine; engine.layout(sys.stdin.read(), 'svg')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as parent:
        parent.stdin.write(SLOW.encode())
        parent.stdin.close()
        assert wait_until(lambda: any(p.cpu_times().user > 0.5 for p in workers(parent.pid)))
        (worker,) = workers(parent.pid)
        parent.kill()

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(gone)


@pytest.fixture
def no_pygraphviz(tmp_path):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libglib-2.0.so.0 is missing')")
    return str(tmp_path)


@needs_dot
def test_a_system_dot_stands_in(no_pygraphviz):
    code = "print(tedd.draw(handmade.schedule()).svg, tedd.render.engine.describe())"
    result = python(code, PYTHONPATH=no_pygraphviz)
    assert "</svg>" in result.stdout
    assert "dot - graphviz version" in result.stdout


def test_with_no_engine_dot_and_text_still_work(no_pygraphviz):
    code = "f = tedd.draw(handmade.schedule()); print(f.dot[:7], f.text[:5], flush=True); f.svg"
    result = python(code, PYTHONPATH=no_pygraphviz, PATH=no_pygraphviz)
    assert result.stdout == "digraph input\n"
    assert "libglib-2.0.so.0 is missing" in result.stderr
    assert "install Graphviz" in result.stderr

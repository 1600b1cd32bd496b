import importlib.util
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tedd import Trace
from tedd.analysis.kernels import with_kernels
from tedd.ir import grammar as ir
from tedd.model.schedule import IterVar, Kind, Stage, Tensor
from tedd.snapshots.schedule import Schedule
from tests.cases import handmade
from tests.command.support import RELAY, Command
from tests.ir.support import loop as loop_of
from tests.support import ROOT


@pytest.fixture(scope="session")
def bare_site(tmp_path_factory):
    """A folder with tedd, NumPy and its layout engine, and nothing else."""
    site = tmp_path_factory.mktemp("site")
    installed = Path(importlib.util.find_spec("pygraphviz").origin).parent.parent
    for package in [ROOT / "tedd", *installed.glob("pygraphviz*"), *installed.glob("numpy*")]:
        (site / package.name).symlink_to(package)
    return site


@pytest.fixture
def tedd(bare_site, tmp_path):
    """The command with no TVM: under -S, Python finds nothing that is installed."""
    environment = {"PYTHONPATH": str(bare_site), "PATH": os.environ["PATH"], "TERM": "xterm"}
    return Command([sys.executable, "-S", "-m", "tedd"], tmp_path, environment)


@pytest.fixture
def tedd_with_tvm(tmp_path):
    """The command as it is installed."""
    return Command([Path(sys.executable).with_name("tedd")], tmp_path, dict(os.environ))


def launch(threads):
    loop = IterVar("i", 0, Kind.DATA_PAR, 0, threads, thread="threadIdx.x")
    tensor = Tensor("A", (threads,), "float32", "global", (threads,), threads * 4)
    source = Stage("A", "input", "placeholder", outputs=(tensor,))
    outputs = (replace(tensor, name="B"),)
    copy = Stage("B", "root", itervars=(loop,), inputs=((0, 0),), outputs=outputs, is_output=True)
    return with_kernels(Schedule((source, copy), program=ir.Function((), (loop_of("i", threads),))))


@pytest.fixture
def files(tmp_path):
    """Inputs of each kind that needs no TVM, in the folder where the command runs."""
    for name in ("plain", "fused", "multi"):
        shutil.copy(RELAY / f"{name}.txt", tmp_path)
    handmade.schedule().save(tmp_path / "schedule.json")
    launch(512).save(tmp_path / "narrow.json")
    launch(2048).save(tmp_path / "wide.json")
    for name, widths in {"mended": (2048, 512), "broken": (512, 2048)}.items():
        trace = Trace()
        for width in widths:
            trace.add(launch(width), f"width{width}")
        trace.save(tmp_path / f"{name}.json")
    return tmp_path

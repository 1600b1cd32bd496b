"""What the tests need to know about the machine that they run on."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
OTHER_TVM = "for the other TVM"

_TVM = importlib.util.find_spec("tvm")
HAS_TVM = _TVM is not None
HAS_TE = HAS_TVM and (Path(_TVM.origin).parent / "relay").is_dir()

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot on PATH")


def only_te():
    """`pytestmark = only_te()` skips a module before its imports of TE schedules or Relay."""
    if not HAS_TE:
        pytest.skip(OTHER_TVM, allow_module_level=True)
    return pytest.mark.te


def skip_on_tvm(*releases, reason):
    """For what some releases of TVM themselves cannot do."""
    if importlib.import_module("tvm").__version__.startswith(releases):
        pytest.skip(f"{OTHER_TVM}: this one {reason}")


def skip_older_tirx():
    skip_on_tvm("0.25", "0.26", reason="spells and lowers tirx in another way")


def public_data(name):
    """A file or folder of other people's data, which is kept outside the repository."""
    path = Path(os.environ.get("TEDD_PUBLIC_DATA", ROOT.parent / "shared" / "public")) / name
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that TEDD_PUBLIC_DATA names")
    return path


SPEED_CODES = ("uncoalesced", "bank-conflict", "strided", "redundant-copy")


def faults(findings):
    """Those that are not on speed. A schedule that was written to test a rule is seldom fast.

    Nor those that say how far wrong results were looked for, which a plain snapshot limits.
    """
    kept = (finding for finding in findings if finding.code not in (*SPEED_CODES, "sampled"))
    return [finding for finding in kept if "lower=True" not in finding.message]

"""Builds the manual into build/html, with warnings as errors. `make docs` runs this.

No one TVM can run every tutorial, so Sphinx runs once in each environment. sphinx-gallery keeps
the output of a tutorial that has run, so the second run adds to the first.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOCS, BUILD = ROOT / "docs", ROOT / "build"
TUTORIALS = DOCS / "tutorials"


def run_sphinx(environment: str, builder: str) -> None:
    """Build the site, and on the way run the tutorials named NN_<environment>_*.py."""
    print(f"Running the tutorials for .venv/{environment}", flush=True)
    python = ROOT / ".venv" / environment / "bin" / "python"
    options = ["-q", "-W", "--keep-going", "-E", "-b", builder, "-d", BUILD / "doctrees"]
    variables = {**os.environ, "TEDD_TUTORIALS": environment, "TOPHUB_LOCATION": "NONE"}
    command = [python, "-m", "sphinx", *options, DOCS, BUILD / builder]
    if subprocess.run(command, env=variables).returncode:
        sys.exit(f"Sphinx failed in .venv/{environment}")


def main() -> None:
    # sphinx-gallery reruns a tutorial only when its text changes, not when tedd does.
    for folder in (TUTORIALS, BUILD / "html"):
        if folder.exists():
            shutil.rmtree(folder)
    run_sphinx("te", "dummy")
    # Each tutorial that it skipped now has a stock thumbnail, which would hide the real one.
    for stock in TUTORIALS.glob("images/thumb/*_tvm_*.png"):
        stock.unlink()
    run_sphinx("tvm", "html")
    for script in sorted((ROOT / "gallery").glob("*.py")):
        if not (TUTORIALS / f"{script.name}.md5").exists():  # Written when one runs to its end.
            sys.exit(f"{script} did not run; name it NN_te_*.py or NN_tvm_*.py")
    print(f"The manual is in {BUILD / 'html' / 'index.html'}")


if __name__ == "__main__":
    main()

"""What nvcc makes of TVM's CUDA source. TVM's build does not say whether a kernel compiles."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from tedd.base.child import Crash, in_child
from tedd.model.usage import Usage

# With no architecture stated, a kernel is refused only if each generation refuses it.
_ASSUMED = ("sm_80", "sm_90a", "sm_100a")
_EMPTY_KERNEL = 'extern "C" __global__ void empty() {}\n'
_ENTRY = re.compile(
    r"Function properties for (\w+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads\n[^\n]*Used (\d+) registers"
)
_ERROR = re.compile(r"^(?:.*?\((\d+)\): )?.*?\b(?:error|fatal)\b[ \w#-]*: *(.*)", re.MULTILINE)
_KERNEL = re.compile(r"__global__ void (?:__\w+\([^()]*\) )*(\w+)\(")
_NAMED = re.compile(r"[Ff]unction '(\w+)'")
_MISSING = ("No such file or directory", "cannot open source file")


@dataclass(frozen=True)
class Compiled:
    arch: str = ""
    usages: tuple[Usage, ...] = ()
    refusal: str | None = None
    kernel: str | None = None
    """The one that is refused, if nvcc says."""
    obstacle: str | None = None
    """Why there is no verdict, which is no fault of the source."""


def compiled(nvcc: Sequence[str], source: str, arch: str | None, seconds: float) -> Compiled:
    """In a child, since an exit code is lost to a process that ignores SIGCHLD.

    `nvcc` is the program, with any flags that the source needs.
    """
    archs = (arch,) if arch else _ASSUMED
    found = in_child(lambda: _first_verdict(nvcc, source, archs, seconds), 6 * seconds)
    return Compiled(obstacle=found.cause) if isinstance(found, Crash) else found


def _first_verdict(
    nvcc: Sequence[str], source: str, archs: tuple[str, ...], seconds: float
) -> Compiled:
    failures: list[Compiled] = []
    for arch in archs:
        found = _compile(nvcc, source, arch, seconds)
        if found.refusal is None:
            return found
        if not any(each.refusal for each in failures):
            # What refuses an empty kernel lacks the architecture, or a host compiler.
            broken = _compile(nvcc, _EMPTY_KERNEL, arch, seconds).refusal
            failures.append(Compiled(arch, obstacle=broken) if broken else found)
    return next((each for each in failures if each.refusal), failures[0])


def _compile(nvcc: Sequence[str], source: str, arch: str, seconds: float) -> Compiled:
    with tempfile.TemporaryDirectory(prefix="tedd-") as folder:
        with open(os.path.join(folder, "kernels.cu"), "w", encoding="utf-8") as file:
            file.write(source)
        try:
            process = subprocess.Popen(
                [*nvcc, "-w", "-cubin", f"-arch={arch}", "-Xptxas", "-v", "kernels.cu"],
                cwd=folder,
                env={**os.environ, "TMPDIR": folder},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return Compiled(arch, obstacle=str(error))
        try:
            log = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # Its compilers too.
            process.wait()
            return Compiled(arch, obstacle=f"no answer in {seconds:g} s")
    if process.returncode == 0:
        usages = (Usage(name, arch, *map(int, counts)) for name, *counts in _ENTRY.findall(log))
        return Compiled(arch, tuple(usages))
    return _failure(source, arch, log, process.returncode)


def _failure(source: str, arch: str, log: str, code: int) -> Compiled:
    error = _ERROR.search(log)
    if error is None:
        return Compiled(arch, obstacle=f"it ended with code {code}")
    cause = " ".join(error[2].split())
    if any(words in cause for words in _MISSING):
        return Compiled(arch, obstacle=cause)
    kernels = _NAMED.findall(cause)
    if error[1] and error[0].startswith("kernels.cu"):
        kernels = _KERNEL.findall("\n".join(source.splitlines()[: int(error[1])]))
    return Compiled(arch, refusal=cause, kernel=kernels[-1] if kernels else None)

"""Running the command as a subprocess."""

import contextlib
import os
import pty
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT

RELAY = ROOT / "tests" / "cases" / "relay_text"


def heed_ctrl_c():
    """As a `preexec_fn`. A shell's background job ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@dataclass
class Command:
    program: list
    folder: Path
    environment: dict

    def start(self, *arguments, env=None, **settings):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.program, *arguments],
            cwd=self.folder,
            env={**self.environment, **(env or {})},
            **{**streams, **settings},
        )

    def __call__(self, *arguments, input=b"", **settings):
        with self.start(*arguments, **settings) as process:
            texts = [(data or b"").decode() for data in process.communicate(input)]
        return subprocess.CompletedProcess(arguments, process.returncode, *texts)

    def output(self, *arguments, **settings):
        """What it prints, given that it succeeds in silence."""
        result = self(*arguments, **settings)
        assert (result.returncode, result.stderr) == (0, ""), result
        return result.stdout

    def refusal(self, *arguments, **settings):
        """The one line that it prints as it exits with 2."""
        result = self(*arguments, **settings)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
        assert result.stderr.startswith("tedd: ") and "bug in tedd" not in result.stderr, result
        return result.stderr

    def on_terminal(self, *arguments, **settings):
        """All that it writes to a terminal."""
        ours, theirs = pty.openpty()
        shown = b""
        with self.start(*arguments, stdout=theirs, stderr=theirs, **settings):
            os.close(theirs)
            with contextlib.suppress(OSError):  # Linux's way to say that the other side is closed.
                while chunk := os.read(ours, 4096):
                    shown += chunk
        os.close(ours)
        return shown.decode().replace("\r\n", "\n")


def chain(length, op="exp"):
    """Relay text in which each op reads the one before, and one from further back."""
    lines = [f"%{n} = add({op}(%{n - 1}), %{n // 2});" for n in range(1, length)]
    return "\n".join(
        ["fn (%x: Tensor[(2), float32]) {", "%0 = exp(%x);", *lines, f"%{length - 1} }}"]
    )

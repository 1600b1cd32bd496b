"""The layout process: Graphviz as pygraphviz embeds it, behind two pipes.

Embedded Graphviz cannot be interrupted, so it runs here, where it can be killed. This file is
run by path, so that the process imports nothing else of tedd. Every message in either direction
is a word, a length and a newline, followed by that many bytes.
"""

import contextlib
import os
import signal
import sys
from typing import IO, Any


def send(stream: IO[bytes], word: str, payload: bytes) -> None:
    unsent = memoryview(f"{word} {len(payload)}\n".encode() + payload)
    while unsent:
        unsent = unsent[stream.write(unsent) :]


def receive(stream: IO[bytes]) -> tuple[str, bytes]:
    """The next message; raises EOFError once the other side has gone."""
    head = stream.readline()
    if not head.endswith(b"\n"):
        raise EOFError
    word, size = head.split()
    payload = bytearray()
    while len(payload) < int(size):
        chunk = stream.read(min(int(size) - len(payload), 2**16))
        if not chunk:
            raise EOFError
        payload += chunk
    return word.decode(), bytes(payload)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel end this process, even in mid-layout, when the parent's pipe closes."""
    if sys.platform == "linux":
        import fcntl

        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _capture_messages() -> int:
    """Send what C code prints to a pipe, and return the end to read it from."""
    readable, writable = os.pipe()
    with contextlib.suppress(AttributeError):  # Windows has this from Python 3.12 only.
        os.set_blocking(writable, False)
    os.dup2(writable, 1)
    os.dup2(writable, 2)
    return readable


def _drain(messages: int) -> str:
    with contextlib.suppress(BlockingIOError):
        os.write(2, b"\n")  # So that the read cannot block.
    return os.read(messages, 2**20).decode(errors="replace")


def _layout(pygraphviz: Any, dot: bytes, image_format: str, messages: int) -> tuple[str, bytes]:
    try:
        graph = pygraphviz.AGraph(string=dot.decode())
        image = graph.draw(format=image_format, prog="dot")
        graph.close()
    except Exception as error:  # The parent raises it, with Graphviz's own words.
        return "failed", f"{error} {_drain(messages)}".encode()
    # Graphviz drops a label that it cannot parse, and only says so here.
    errors = [line for line in _drain(messages).splitlines() if line.startswith("Error")]
    return ("failed", "\n".join(errors).encode()) if errors else ("done", image)


def _serve(lifeline: str, *search_path: str) -> None:
    sys.path[:] = search_path
    _die_with_parent(int(lifeline))
    with open(os.dup(1), "wb", buffering=0) as replies:
        messages = _capture_messages()
        try:
            import pygraphviz

            if int(pygraphviz.__version__.partition(".")[0]) < 2:
                raise ImportError(f"pygraphviz {pygraphviz.__version__} embeds no Graphviz")
        except (ImportError, OSError) as error:
            send(replies, "unavailable", str(error).encode())
            return
        send(replies, "ready", pygraphviz.__graphviz_version__.encode())
        with contextlib.suppress(EOFError):
            while True:
                image_format, dot = receive(sys.stdin.buffer)
                send(replies, *_layout(pygraphviz, dot, image_format, messages))


if __name__ == "__main__":
    _serve(*sys.argv[1:])

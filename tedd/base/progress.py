"""One line that says what long work is doing, on a terminal or in a notebook, until it ends."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO, TypeVar

PATIENCE = 2.0
"""Seconds of work before anything is shown."""
_TICK = 0.25
_PROCESS = os.getpid()
"""A fork shares its parent's screen, and a kernel's sockets, and must leave them alone."""

_Show = Callable[[str], None]
_Item = TypeVar("_Item")
_local = threading.local()


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code. One would have imported IPython already."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


@contextlib.contextmanager
def progress(doing: str, *, at_once: bool = False) -> Iterator[None]:
    """Around work that may be long. Work within work shares the line: "Checking: matmul (3 s)"."""
    labels: list[str] = vars(_local).setdefault("labels", [])
    show = None if labels else _screen()
    labels.append(doing)
    try:
        with _ticking(show, labels, at_once) if show else contextlib.nullcontext():
            yield
    finally:
        labels.pop()


def each_of(items: Sequence[_Item], doing: str) -> Iterator[_Item]:
    """Go through `items`. Inside `progress`, its line counts them: "checking step 7 of 81"."""
    labels: list[str] = vars(_local).get("labels") or [""]
    place, label = len(labels) - 1, labels[-1]
    for number, item in enumerate(items, 1):
        labels[place] = f"{label}: {doing} {number:,} of {len(items):,}"
        yield item
    labels[place] = label


@contextlib.contextmanager
def _ticking(show: _Show, labels: list[str], at_once: bool) -> Iterator[None]:
    began, ended, shown = time.monotonic(), threading.Event(), ""

    def update(text: str) -> None:
        nonlocal shown
        if text != shown:
            shown = text
            show("".join(char if char.isprintable() else "?" for char in text))

    def tick() -> None:
        ended.wait(PATIENCE)
        while not ended.is_set():
            update(f"{': '.join(labels)} ({time.monotonic() - began:.0f} s)")
            ended.wait(_TICK)

    update(labels[0] if at_once else "")
    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        ended.set()
        ticker.join()
        update("")


def _screen() -> _Show | None:
    if os.getpid() != _PROCESS:
        return None
    if in_notebook():
        return _in_cell()
    return _on_terminal if is_terminal(sys.stderr) else None


def _on_terminal(text: str) -> None:
    # With wrapping off, a long line cannot spill onto a second, where it would stay.
    line = f"\x1b[?7l{text}\x1b[?7h" if text else ""
    with contextlib.suppress(OSError):  # The work matters more than word of it.
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _in_cell() -> _Show:
    from IPython.display import DisplayHandle

    handle = DisplayHandle()
    send = handle.display

    def show(text: str) -> None:
        nonlocal send
        send({"text/plain": text}, raw=True)
        send = handle.update

    return show

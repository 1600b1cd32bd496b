"""Remake docs/images/page.png. Needs TVM 0.19, Playwright, and `chromium` on PATH."""

import os
import shutil
import tempfile
from pathlib import Path

os.environ["TOPHUB_LOCATION"] = "NONE"

from playwright.sync_api import sync_playwright
from tvm import te

import tedd

IMAGE = Path(__file__).parent / "images" / "page.png"


def matmul() -> te.Schedule:
    """A tiled GPU matmul with one mistake: B's tile is loaded outside the reduction loop."""
    a, b = (te.placeholder((1024, 1024), name=name) for name in "AB")
    k = te.reduce_axis((0, 1024), name="k")
    c = te.compute((1024, 1024), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    s = te.create_schedule(c.op)
    a_tile, b_tile = (s.cache_read(tensor, "shared", [c]) for tensor in (a, b))
    loops = s[c].tile(*c.op.axis, 16, 16)
    tags = ("blockIdx.y", "blockIdx.x", "threadIdx.y", "threadIdx.x")
    threads = [te.thread_axis(tag) for tag in tags]
    for loop, thread in zip(loops, threads, strict=True):
        s[c].bind(loop, thread)
    k_outer, k_inner = s[c].split(k, factor=16)
    s[c].unroll(k_inner)
    for tile, place in ((a_tile, k_outer), (b_tile, loops[-1])):
        s[tile].compute_at(s[c], place)
        rows, columns = tile.op.axis
        if tile is b_tile:
            _, rows = s[tile].split(rows, factor=16)
        s[tile].bind(rows, threads[2])
        s[tile].bind(columns, threads[3])
    return s


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "page.html"
        tedd.draw(matmul()).save(path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.25)
        page.goto(path.as_uri())
        page.click("#findings .error")
        page.screenshot(path=IMAGE)


if __name__ == "__main__":
    main()

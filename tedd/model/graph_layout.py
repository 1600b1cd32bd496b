"""The layouts that Relay's ops have when their text names none."""

import functools
import re

_DATA = {"1": "NCW", "2": "NCHW", "3": "NCDHW"}
_CONVOLUTION = re.compile(r"(?:q?nn)\.(?:deformable_)?conv([123])d(_transpose)?")
_WINDOW = re.compile(r"(?:q?nn\.\w*pool|image\.resize)([123])d")


@functools.lru_cache(maxsize=1024)
def default_layouts(op: str) -> tuple[tuple[str, str], ...]:
    """Pairs of an attribute and its default."""
    if found := _CONVOLUTION.fullmatch(op):
        data = _DATA[found[1]]
        return ("data_layout", data), ("kernel_layout", ("IO" if found[2] else "OI") + data[2:])
    if found := _WINDOW.fullmatch(op):
        return (("layout", _DATA[found[1]]),)
    return ()

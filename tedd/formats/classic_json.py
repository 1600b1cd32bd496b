"""Opening the JSON that `tvm.contrib.tedd` wrote, which has no "format" key.

Such a file says less than ours, and some of it is wrong. What it lacks stays unknown.
"""

import re
from typing import Any

from tedd.formats.codec import Document, decode, refuse
from tedd.model.schedule import Size

_NOTE = (
    "Written by tvm.contrib.tedd: it holds no sizes, split factors or inlining, "
    "and may show stale attachments."
)
_INTEGER = re.compile(r"(?:T\.int\d+\(|\(int\d+\))?(-?\d{1,19})(?:\)|i64)?")
_MIN_EXTENT = re.compile(r"range\(min=(.*), ext=(.*?)\)(?:Range\(0x\w+\))?", re.DOTALL)
_BEGIN_END = re.compile(r"(?:[IT]\.)?Range\((.*)\)", re.DOTALL)
_THREAD = re.compile(r"^(blockIdx|threadIdx)_([xyz])$")
_Objects = tuple[dict[str, Any], ...]


def upgrade_classic(document: Document) -> None:
    """Add, in place, the keys that format 1 requires."""
    stages = document["stages"]
    ranged = False
    for number, stage in enumerate(stages):
        where = f"stages[{number}]"
        for key in ("all_itervars", "output_tensors"):
            stage[key] = list(decode(_Objects, stage.get(key), f"{where}.{key}"))
        for n, itervar in enumerate(stage["all_itervars"]):
            ranged |= _upgrade_itervar(itervar, f"{where}.all_itervars[{n}]")
        for n, tensor in enumerate(stage["output_tensors"]):
            shape = decode(str, tensor.get("shape"), f"{where}.output_tensors[{n}].shape")
            tensor["dims"] = [_size(dim) for dim in _items(shape[1:-1])]
            tensor["name"] = stage.get("name")
        for relation in decode(_Objects, stage.get("relations"), f"{where}.relations"):
            relation["tail"] = None
    for number, stage in enumerate(stages):
        _place(stage, stages, f"stages[{number}].attaching_to")
    document.update(ranges="exact" if ranged else "none", notes=[_NOTE], classic=True)


def _upgrade_itervar(itervar: Document, where: str) -> bool:
    """Returns whether it has a range."""
    properties = decode(dict[str, Any], itervar.get("properties"), f"{where}.properties")
    itervar["properties"] = properties
    text = decode(str, properties.get("range"), f"{where}.properties.range")
    properties["min"], properties["extent"] = _range(text)
    if isinstance(properties.get("thread"), str):
        properties["thread"] = _THREAD.sub(r"\1.\2", properties["thread"])
    itervar["reduces"] = itervar.get("itervar_type") == 2
    return properties["extent"] is not None


def _range(text: str) -> tuple[Size, Size]:
    if found := _MIN_EXTENT.fullmatch(text):
        return _size(found[1]), _size(found[2])
    found = _BEGIN_END.fullmatch(text)
    ends = [_size(item) for item in _items(found[1])] if found else []
    if len(ends) != 2:
        return None, None
    begin, end = ends
    if isinstance(begin, int) and isinstance(end, int):
        return begin, end - begin
    return begin, end if begin == 0 else f"{end} - ({begin})"


def _place(stage: Document, stages: list[Document], where: str) -> None:
    if stage.get("compute") is None and not stage.get("input_tensors"):
        stage.update(placement="input", op="placeholder", attaching_to=None)
    elif stage.get("attaching_to") is None:
        stage["placement"] = "root"
    else:
        stage["placement"] = "at"
        owner, position = decode(tuple[int, int], stage["attaching_to"], where)
        if not (0 <= owner < len(stages) and 0 <= position < len(stages[owner]["all_itervars"])):
            refuse(where, f"the DOM path {[owner, position]} leads nowhere")
        loop = _loop_in_effect(stages[owner], [owner, position])
        itervars = stages[owner]["all_itervars"]
        stage["attaching_to"] = loop
        if loop is None:
            stage["lost"] = {"stage": owner, "name": itervars[position].get("name")}


def _loop_in_effect(owner: Document, path: Any) -> Any:
    """Follow later splits and fuses inward, as TVM does."""
    itervars = owner["all_itervars"]
    loops = [[path[0], n] for n, itervar in enumerate(itervars) if itervar.get("index") != -1]
    for relation in owner["relations"]:
        if relation.get("parent") == path:
            path = relation.get("inner")
        elif "fused" in relation and relation.get("inner") == path:
            path = relation["fused"]
    return path if path in loops else None


def _size(text: str) -> Size:
    found = _INTEGER.fullmatch(text)
    return int(found[1]) if found else text


def _items(text: str) -> list[str]:
    """The parts of `text` between the commas that are outside brackets."""
    items, start, depth = [], 0, 0
    for n, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            items.append(text[start:n].strip())
            start = n + 1
    return [*items, text[start:].strip()] if text.strip() else []

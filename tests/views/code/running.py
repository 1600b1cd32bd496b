"""Running the printed listing of a schedule, one thread after another, with nothing of tedd's."""

import re

import numpy as np

_DECLARED = re.compile(r"(?:input|output|allocate) (\S+): \w+\[(.*?)\]")
_REALIZED = re.compile(r"stage (\S+): .*?# .*?\[([\d, ]*)\](?: of \[([\d, ]*)\])?")


def run(text, inputs):
    """The buffers afterwards, by name. An index that is out of bounds raises."""
    buffers, lines = {}, []
    for line in text.splitlines():
        code = line.partition("#")[0].rstrip()
        if found := _DECLARED.match(line) or _REALIZED.search(line):
            shape = [int(size) for size in found[found.lastindex].split(",")]
            buffers[_python(found[1])] = inputs.get(found[1], np.full(shape, np.nan))
        if code.strip() and not _DECLARED.match(line) and not code.lstrip().startswith("^"):
            lines.append((len(code) - len(code.lstrip()), _python(code.strip()), "reduce" in line))
    functions = {"if_then_else": lambda test, a, b: a if test else b, "max": max, "range": range}
    _run(_nested(lines), {**functions, **buffers}, first=True)
    return buffers


def _python(code):
    code = re.sub(r" in [\w.]+\(", " in range(", code)
    return re.sub(r"[A-Za-z_][\w.]*'*", lambda name: re.sub(r"[.']", "_", name[0]), code)


def _nested(lines):
    top = []
    open_bodies = [(-1, top)]
    for indent, code, reduces in lines:
        while open_bodies[-1][0] >= indent:
            open_bodies.pop()
        open_bodies[-1][1].append((code, reduces, body := []))
        open_bodies.append((indent, body))
    return top


def _run(body, names, first):
    """`first`: no loop of the reduction around it is past its first round."""
    names = dict(names)
    for code, reduces, inner in body:
        if loop := re.fullmatch(r"for (\w+) in (.*):", code):
            for value in eval(loop[2], names):
                _run(inner, {**names, loop[1]: value}, first and not (reduces and value))
        elif code.startswith("where "):
            if not eval(code[6:], names):
                return
        elif code == "init:":
            _run(inner if first else [], names, first)
        elif inner:
            _run(inner, names, first or code.startswith("stage"))
        elif total := re.fullmatch(r"(.*) = sum\((.*), axis=.*\)", code):
            exec(f"{total[1]} = {0 if first else total[1]} + {total[2]}", names)
        else:
            exec(code, names)

"""Fuzzing what reads files: whatever the text, only TeddError may come out.

Usage: python -m tests.fuzz relay|script|json [libFuzzer options], which needs atheris.
test_fuzz.py runs the same mutations, seeded and briefly, without it.
"""

import contextlib
import json
import random
import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
_VALUES = [None, True, 0, 1, 2, -1, 9, 2**70, 0.5, "", "x", "\ud800", [], [0], [0, 0], [1, 1], {}]
_TOKEN = re.compile(r"%?[\w.]+|\s+|.", re.DOTALL)


def seeds(kind):
    folder = {"relay": "cases/relay_text", "script": "cases/script_text"}.get(kind)
    pattern = f"{folder}/*.txt" if folder else "fixtures/*/*.json"
    return [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob(pattern))]


def exercise(text):
    """Load the text, and use what comes of it in every way that needs no layout.

    Gives whether it opened.
    """
    import tedd

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzz")
        path.write_bytes(text.encode(errors="surrogatepass"))
        try:
            loaded = tedd.load(path)
        except tedd.TeddError:
            return False
    with contextlib.suppress(tedd.TeddError):
        _use(loaded)
    return True


def _use(loaded):
    import tedd
    from tedd.snapshots.graph import Graph
    from tedd.snapshots.schedule import Schedule

    loaded.to_json(), str(loaded)
    if isinstance(loaded, tedd.Trace):
        for step in loaded.steps:
            step.changes, step.findings  # noqa: B018
    if not isinstance(loaded, Schedule | Graph):
        return
    first = tedd.draw(loaded)._view
    for view in map(first.switch, first.names):
        figure = tedd.draw(loaded, view.name)
        figure.dot, figure.text, view.details(), view.openings()
    str(tedd.check(loaded, "cuda"))
    tedd.diff(loaded, loaded).text  # noqa: B018
    if isinstance(loaded, Graph):
        loaded.inspect(), loaded.to_relay()


def mutated(text, chance):
    """A small change that tends to keep the text well formed, and so reaches deep."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        tokens = _TOKEN.findall(text) or [""]
        n = chance.randrange(len(tokens))
        tokens[n : n + chance.randrange(3)] = chance.choices(tokens, k=chance.randrange(3))
        return "".join(tokens)
    top = [document]
    places, holders = [], [top]
    for holder in holders:
        keys = holder if isinstance(holder, dict) else range(len(holder))
        places += [(holder, key) for key in keys]
        holders += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    holder, key = chance.choice(places)
    alike = [other[k] for other, k in places if k == key]
    if holder is not top and chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(chance.choice(chance.choice([_VALUES, alike]))))
    return json.dumps(top[0])


def main(kind, *options):
    import atheris

    def mutator(data, most, seed):
        chance = random.Random(seed)
        if chance.random() < 0.2:
            return atheris.Mutate(data, most)
        return mutated(data.decode(errors="replace"), chance).encode()[:most]

    with atheris.instrument_imports(include=["tedd"]), tempfile.TemporaryDirectory() as corpus:
        for n, text in enumerate(seeds(kind)):
            exercise(text)  # Imports, and so instruments, all that it needs.
            Path(corpus, str(n)).write_text(text, encoding="utf-8")
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=20", *options],
            lambda data: exercise(data.decode(errors="replace")),
            custom_mutator=mutator,
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

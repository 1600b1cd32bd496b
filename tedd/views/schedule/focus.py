"""Which stages a picture shows when the caller names one."""

import difflib

from tedd.analysis.nest import Nest
from tedd.errors import InputError
from tedd.model.schedule import stage_id


def neighbourhood(nest: Nest, focus: str, view: str) -> list[int]:
    """The stages called `focus`, and those next to them in `view`."""
    stages = nest.schedule.stages
    named = {n for n, stage in enumerate(stages) if focus in (stage.name, stage_id(n))}
    if not named:
        names = list(dict.fromkeys(stage.name for stage in stages))
        near = difflib.get_close_matches(str(focus), names, n=5, cutoff=0.4) or names[:10]
        raise InputError(f"no stage is called {focus!r}; choose one such as {', '.join(near)}")
    if view == "itervars":
        return sorted(named)
    shown = named | {path[0] for n in named for path in stages[n].inputs}
    shown.update(reader for n in named for reader in nest.consumers[n])
    if view in ("tree", "code"):
        shown.update(n for n, attach in enumerate(nest.attach) if attach and attach[0] in named)
        shown.update(n for n, stage in enumerate(stages) if stage.inside in named)
        todo = list(shown)
        while todo:  # The way up to the root.
            stage = stages[todo.pop()]
            for host in (stage.attach[0] if stage.attach else None, stage.inside):
                if host is not None and host not in shown:
                    shown.add(host)
                    todo.append(host)
    return sorted(shown)

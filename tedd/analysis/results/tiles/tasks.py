"""Where the threads of a block are in its program. Those that must wait part from the rest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tedd.analysis.results.tiles.memories import Crew
from tedd.analysis.results.tiles.ordering import Wait
from tedd.ir import grammar as ir
from tedd.ir.values import Array


@dataclass
class Visit:
    """Some threads in one body; or, between its rounds, in one loop."""

    crew: Crew
    body: ir.Statements = ()
    loop: ir.For | ir.While | None = None
    position: int = 0
    """Of the next statement, or round."""


@dataclass
class Task:
    """Threads that go in step. Each visit has some of the threads of the one before it."""

    visits: list[Visit]
    threads: Array
    wait: Wait | None = None

    def without(self, threads: Array, depth: int = 0) -> "Task":
        """With these threads taken out of its visits, from the one at `depth` inwards."""
        visits = self.visits[:depth]
        for visit in self.visits[depth:]:
            stays = ~np.isin(visit.crew.threads, threads)
            if stays.any():
                visits.append(replace(visit, crew=visit.crew.picked(stays)))
        return Task(visits, self.threads if depth else np.setdiff1d(self.threads, threads))


def among(crew: Crew, holds: Any) -> Crew | None:
    """A crew of its own for the threads in which a test holds; None if there are none."""
    if np.all(holds):
        return crew.copy()
    return crew.picked(holds != 0) if np.any(holds) else None

"""An access in words."""

from collections.abc import Iterable

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.cells import Runs
from tedd.analysis.results.intrinsics import FRAGMENT_SCOPES
from tedd.analysis.results.names import Names, rounds_of, settings
from tedd.analysis.wording import shape_text
from tedd.model.finding import Setting


def spoken(values: Iterable[Setting]) -> str:
    return ", ".join(
        f"lane {s.value}" if s.name == "lane" else f"{s.name}={s.value}" for s in values
    )


class Told:
    """One run of a load or a store, as a message says it."""

    def __init__(self, batch: Runs, subject: Subject, names: Names) -> None:
        self.batch, self.memory = batch, batch.touch.memory
        self.name = batch.touch.name
        self.stage = names.stage(batch.action)
        self.who = "A statement" if self.stage is None else subject.stages[self.stage].name
        self.rounds = rounds_of(batch)
        self.address = int(batch.addresses[0])
        self.number = self._number()
        self.element = () if self.number is None else names.element(batch.touch, self.number)
        if self.element:
            self.what = self.name + shape_text(self.element)
        elif self.memory.scope.startswith(FRAGMENT_SCOPES):
            self.what = f"a fragment of {self.name}"
        else:
            self.what = f"cell {self.address} of {self.name}"
        self.when = f" at {spoken(settings(self.rounds))}" if self.rounds else ""
        self.verb = "writes" if batch.writes else "reads"

    def _number(self) -> int | None:
        touch = self.batch.touch
        if self.memory.is_argument or self.memory.shape:
            return self.address
        rows = self.batch.rows[:1]
        return int(self.batch.grid.evaluate(touch.mark.element, rows)[0]) if touch.mark else None

    def __str__(self) -> str:
        return f"{self.who} {self.verb} {self.what}{self.when}"

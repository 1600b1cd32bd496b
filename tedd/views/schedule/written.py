"""The statement of the program that each stage stands for."""

from typing import NamedTuple

from tedd.analysis.loops.sites import Layout, Site, sites_of
from tedd.analysis.nest import Nest


class Written(NamedTuple):
    nest: Nest
    layout: Layout
    first: int
    """The stage of the first site. Those before it are inputs."""

    def site(self, stage: int) -> Site:
        return self.layout.sites[stage - self.first]


def as_written(nest: Nest) -> Written | None:
    """None if there is no program, or it is not that of the stages, as in an edited file."""
    schedule = nest.schedule
    if schedule.program is None:
        return None
    layout = sites_of(schedule.program)
    first = len(schedule.stages) - len(layout.sites)
    if first < 0 or any(
        len(site.loops) != len(list(nest.outward(nest.innermost(number))))
        for number, site in enumerate(layout.sites, first)
    ):
        return None
    return Written(nest, layout, first)

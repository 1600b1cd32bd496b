"""Everything known about each stage, loop, relation and tensor, for a reader who selects it."""

from collections import defaultdict
from collections.abc import Iterable

from tedd.analysis.lineage import Lineage
from tedd.analysis.nest import Nest
from tedd.analysis.wording import loop_name, size_text
from tedd.base.memo import remembered
from tedd.model.schedule import Path, itervar_id, relation_id, stage_id, tensor_id
from tedd.views.diagram import Detail, Fact
from tedd.views.schedule import labels
from tedd.views.schedule.itervars import node_name


@remembered(lambda nest: (id(nest.schedule.stages), nest.schedule.ranges, nest.schedule.kernels))
def details(nest: Nest) -> dict[str, Detail]:
    describer = _Describer(nest)
    found = {}
    for number, stage in enumerate(nest.schedule.stages):
        found[stage_id(number)] = describer.stage(number)
        for n in range(len(stage.itervars)):
            found[itervar_id((number, n))] = describer.itervar((number, n))
        for n in range(len(stage.outputs)):
            found[tensor_id((number, n))] = describer.tensor((number, n))
        for n, relation in enumerate(stage.relations):
            paths = relation.sources + relation.targets
            found.update({node_name(path, number): describer.itervar(path) for path in paths})
            ends = [node_name(path, number) for path in paths]
            text = labels.relation_text(nest.schedule, relation)
            found[relation_id(relation, (number, n))] = Detail(
                text, [Fact("Stage", stage.name, about_others=True)], lineage=ends
            )
    return found


def _stated(*facts: Fact) -> list[Fact]:
    return [fact for fact in facts if fact.text]


class _Describer:
    def __init__(self, nest: Nest) -> None:
        self.nest, self.schedule = nest, nest.schedule
        self.lineage = Lineage(self.schedule)
        self.launches = labels.launch_lines(self.schedule)
        self.guests: dict[Path | None, list[int]] = defaultdict(list)
        self.rewrites: dict[Path | None, list[Path]] = defaultdict(list)
        """The other tensors of each buffer."""
        for number, stage in enumerate(self.schedule.stages):
            self.guests[stage.attach].append(number)
            for n, tensor in enumerate(stage.outputs):
                self.rewrites[tensor.same_buffer].append((number, n))

    def stage(self, number: int) -> Detail:
        schedule, stage = self.schedule, self.schedule.stages[number]
        place = f"at {loop_name(schedule, stage.attach)}" if stage.attach else stage.placement
        loops = (schedule.itervar(path) for path in self.nest.loops[number])
        return Detail(
            stage.name,
            _stated(
                Fact("Kind", stage.op),
                Fact(
                    "Placement",
                    f"at {stage.lost.name}, which is gone" if stage.lost else place,
                    about_others=True,
                ),
                Fact("Threads", stage.level or ""),
                Fact("Scope", stage.scope),
                Fact("Buffer", "\n".join(labels.buffer_lines(schedule, stage))),
                Fact("Kernel", "\n".join(self.launches.get(number, ()))),
                Fact(
                    "Loops",
                    "\n".join(f"{i.name}: {labels.extent_text(schedule, i)}" for i in loops),
                    about_others=True,
                ),
                Fact("Annotations", "\n".join(labels.stage_facts(stage))),
                Fact("Body", "\n".join(labels.body_lines(stage))),
            ),
            producers=[stage_id(n) for n in dict.fromkeys(path[0] for path in stage.inputs)],
            consumers=[stage_id(n) for n in self.nest.consumers[number]],
            lineage=[itervar_id(stage.attach)] if stage.attach else [],
            reads=self.buffers(stage.inputs),
            writes=self.buffers((number, n) for n in range(len(stage.outputs))),
        )

    def buffers(self, tensors: Iterable[Path]) -> list[str]:
        """Where several stages write a buffer, one tensor stands for it."""
        holders = (self.schedule.tensor(path).same_buffer or path for path in tensors)
        return list(map(tensor_id, dict.fromkeys(holders)))

    def itervar(self, path: Path) -> Detail:
        schedule, itervar = self.schedule, self.schedule.itervar(path)
        made_by = self.lineage.made_by.get(path)
        kin = self.lineage.ancestors([path])[1:] + self.lineage.descendants([path])[1:]
        guests = self.guests.get(path, [])
        owner = "" if schedule.language else schedule.stages[path[0]].name
        return Detail(
            itervar.name,
            _stated(
                Fact("Stage", owner, about_others=True),
                Fact("Role", f"loop {itervar.index}" if itervar.index >= 0 else "axis, not a loop"),
                Fact(
                    "Range",
                    f"min {size_text(itervar.min)}, extent {labels.extent_text(schedule, itervar)}",
                ),
                Fact("Attributes", "\n".join(labels.loop_tags(itervar))),
                Fact("Binding", itervar.binding or ""),
                Fact("Made by", labels.relation_text(schedule, made_by) if made_by else ""),
                Fact(
                    "Computed here",
                    ", ".join(schedule.stages[n].name for n in guests),
                    about_others=True,
                ),
            ),
            lineage=[*map(itervar_id, kin), *map(stage_id, guests)],
            within=owner,
        )

    def tensor(self, path: Path) -> Detail:
        tensor, stages = self.schedule.tensor(path), self.schedule.stages
        versions = [path, *self.rewrites.get(path, ())]
        readers = {n for v in versions for n in self.nest.consumers[v[0]] if v in stages[n].inputs}
        return Detail(
            tensor.name,
            _stated(
                Fact("Buffer", labels.buffer_text(tensor)),
                Fact("Bytes", "" if tensor.bytes is None else f"{tensor.bytes:,}"),
                Fact("Scope", tensor.scope),
            ),
            producers=[stage_id(version[0]) for version in versions],
            consumers=[stage_id(n) for n in sorted(readers)],
            lineage=[tensor_id(tensor.same_buffer)] if tensor.same_buffer else [],
        )

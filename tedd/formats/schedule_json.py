"""A Schedule as the JSON document of `tvm.contrib.tedd`, with keys added."""

import graphlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tedd.base import limits
from tedd.base.phrases import counted
from tedd.formats import codec
from tedd.formats.classic_json import upgrade_classic
from tedd.formats.codec import Document, refuse
from tedd.formats.ir_json import IrWriter, function_at, layouts_at
from tedd.formats.worded_json import with_typed_fields
from tedd.ir.node import IrNode
from tedd.model.schedule import (
    NAMED_ENDS,
    IterVar,
    Path,
    ScheduleData,
    Stage,
    itervar_id,
    relation_id,
    stage_id,
    tensor_id,
)

_Key = TypeVar("_Key")
_PROGRAMS = ("program", "lowered", "realized")


def schedule_text(schedule: ScheduleData) -> str:
    programs = IrWriter()
    return json.dumps({**schedule_document(schedule, programs), **programs.table()})


def schedule_document(schedule: ScheduleData, programs: IrWriter) -> Document:
    """Its programs go into the table of the file."""
    plain = codec.encode(replace(schedule, program=None, lowered=None, realized=None, layouts=()))
    document = {"type": "Schedule", "format": codec.FORMAT, **plain}
    for key in _PROGRAMS:
        if program := getattr(schedule, key):
            document[key] = programs.add(program)
    if schedule.layouts:
        document["layouts"] = list(map(programs.add, schedule.layouts))
    document["stages"] = [
        _stage_document(stage, n, plain)
        for n, (stage, plain) in enumerate(zip(schedule.stages, document["stages"], strict=True))
    ]
    return document


def _stage_document(stage: Stage, number: int, plain: Document) -> Document:
    for n, itervar in enumerate(stage.itervars):
        item = plain["all_itervars"][n]
        item["properties"]["range"] = _range_text(itervar)
        plain["all_itervars"][n] = {"type": "IterVar", "id": itervar_id((number, n)), **item}
    for n, relation in enumerate(stage.relations):
        item = plain["relations"][n]
        head = {"type": f"{item.pop('kind')}_Relation", "id": relation_id(relation, (number, n))}
        if relation.kind in NAMED_ENDS:
            sources, targets = NAMED_ENDS[relation.kind]
            ends = item.pop("sources") + item.pop("targets")
            head.update(zip(sources + targets, ends, strict=True))
        plain["relations"][n] = {**head, **item}
    for n, tensor in enumerate(stage.outputs):
        plain["output_tensors"][n] = {
            "type": "Tensor",
            "id": tensor_id((number, n)),
            "source": [number],
            "value_index": n,
            "shape": f"[{', '.join(map(str, tensor.shape))}]",
            **plain["output_tensors"][n],
        }
    return {"type": "Stage", "id": stage_id(number), **plain}


def _range_text(itervar: IterVar) -> str:
    if itervar.extent is None:
        return "range(N/A)"
    return f"range(min={'?' if itervar.min is None else itervar.min}, ext={itervar.extent})"


def schedule_from(document: Document, nodes: Sequence[IrNode], where: str = "") -> ScheduleData:
    """The Schedule that a parsed document holds, which this consumes. Any rule broken raises."""
    stages = codec.decode(tuple[dict[str, Any], ...], document.get("stages"), f"{where}.stages")
    limits.limit_nodes(len(stages), "the schedule")
    document["stages"] = list(stages)
    if "format" not in document:
        upgrade_classic(document)
    for number, stage in enumerate(stages):
        place = f"{where}.stages[{number}].relations"
        relations = codec.decode(tuple[dict[str, Any], ...], stage.get("relations", []), place)
        stage["relations"] = [_plain_relation(r, f"{place}[{n}]") for n, r in enumerate(relations)]
    program, lowered, realized = (
        function_at(document.pop(k, None), nodes, f"{where}.{k}") for k in _PROGRAMS
    )
    layouts = layouts_at(document.pop("layouts", []), nodes, f"{where}.layouts")
    plain = codec.decode(ScheduleData, document, where)
    schedule = replace(plain, program=program, lowered=lowered, realized=realized, layouts=layouts)
    _validate(schedule, where)
    for number, stage in enumerate(stages):
        for n, tensor in enumerate(stage.get("output_tensors", ())):
            if tensor.get("source", [number]) != [number]:
                place = f"{where}.stages[{number}].output_tensors[{n}].source"
                refuse(place, f"expected [{number}], the DOM path of the stage that lists it")
    return schedule if program else with_typed_fields(schedule)


def _plain_relation(relation: Document, where: str) -> Document:
    kind = codec.decode(str, relation.get("type"), f"{where}.type").removesuffix("_Relation")
    if kind in NAMED_ENDS:
        for side, keys in zip(("sources", "targets"), NAMED_ENDS[kind], strict=True):
            relation[side] = [
                list(codec.decode(tuple[int, int], relation.get(key), f"{where}.{key}"))
                for key in keys
            ]
    return {**relation, "kind": kind}


def _validate(schedule: ScheduleData, where: str) -> None:
    stages = schedule.stages

    def check(path: Path | None, part: str, place: str) -> None:
        if path is None:
            return
        if not (0 <= path[0] < len(stages) and 0 <= path[1] < len(getattr(stages[path[0]], part))):
            refuse(place, f"the DOM path {list(path)} leads nowhere")

    for number, stage in enumerate(stages):
        place = f"{where}.stages[{number}]"
        check(stage.attach, "itervars", f"{place}.attaching_to")
        if stage.attach and schedule.itervar(stage.attach).index < 0:
            refuse(f"{place}.attaching_to", f"the itervar at {list(stage.attach)} is not a loop")
        if stage.inside is not None and not 0 <= stage.inside < number:
            refuse(f"{place}.inside", f"stage {stage.inside} is not an earlier stage")
        if stage.lost and not 0 <= (stage.lost.stage or 0) < len(stages):
            refuse(f"{place}.lost", f"there is no stage {stage.lost.stage}")
        if any(not 0 <= other < len(stages) for other in stage.inlined_into):
            refuse(f"{place}.inlined_into", "it names a stage that does not exist")
        for n, path in enumerate(stage.inputs):
            check(path, "outputs", f"{place}.input_tensors[{n}]")
        for n, tensor in enumerate(stage.outputs):
            check(tensor.same_buffer, "outputs", f"{place}.output_tensors[{n}].same_buffer")
        for n, itervar in enumerate(stage.itervars):
            check(itervar.shared_with, "itervars", f"{place}.all_itervars[{n}].shared_with")
        for n, relation in enumerate(stage.relations):
            for path in relation.sources + relation.targets:
                check(path, "itervars", f"{place}.relations[{n}]")
        _validate_accesses(stage, place)
        if schedule.program and len(stage.annotation_kinds) != len(stage.annotations):
            refuse(f"{place}.annotation_kinds", "expected one for each of the annotations")
    for n, kernel in enumerate(schedule.kernels):
        if not 0 <= kernel.stage[0] < len(stages):
            refuse(f"{where}.kernels[{n}].stage", f"there is no stage {kernel.stage[0]}")
    _refuse_cycles(schedule, where)


def _validate_accesses(stage: Stage, place: str) -> None:
    for key, accesses, count in (
        ("reads", stage.reads, len(stage.inputs)),
        ("writes", stage.writes, len(stage.outputs)),
    ):
        if len(accesses) not in (0, count):
            refuse(f"{place}.{key}", f"expected {counted(count, 'item')}, found {len(accesses)}")
        if any(not 0 <= axis < len(stage.itervars) for a in accesses for axis in a.axes):
            refuse(f"{place}.{key}", "an axis is not one of the stage's itervars")


def _refuse_cycles(schedule: ScheduleData, where: str) -> None:
    stages = list(enumerate(schedule.stages))
    # A broken TE schedule can hold a real cycle, but then TVM could not have bounded it.
    if schedule.ranges == "exact":
        attached = {n: [stage.attach[0]] for n, stage in stages if stage.attach}
        _refuse_cycle(attached, lambda n: f"{where}.stages[{n}].attaching_to")
    # The original keys tensors by name, which makes false cycles; TensorIR's loops make real ones.
    if schedule.dialect == "te" and not schedule.classic:
        read = {n: [path[0] for path in stage.inputs] for n, stage in stages}
        _refuse_cycle(read, lambda n: f"{where}.stages[{n}].input_tensors")
    for number, stage in stages:
        made_from: dict[Path, list[Path]] = {}
        places: dict[Path, str] = {}
        for n, relation in enumerate(stage.relations):
            for target in relation.targets:
                made_from.setdefault(target, []).extend(relation.sources)
                places[target] = f"{where}.stages[{number}].relations[{n}]"
        if made_from and not schedule.classic:
            _refuse_cycle(made_from, places.__getitem__)


def _refuse_cycle(links: dict[_Key, list[_Key]], place: Callable[[_Key], str]) -> None:
    try:
        graphlib.TopologicalSorter(links).prepare()
    except graphlib.CycleError as error:
        refuse(place(error.args[1][0]), "the DOM paths form a cycle")

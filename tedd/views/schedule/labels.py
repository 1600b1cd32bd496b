"""The words and tones that the three schedule views share."""

from collections.abc import Container, Iterable

from tedd.analysis.lineage import SPLITS
from tedd.analysis.nest import is_virtual
from tedd.analysis.wording import launch_text, shape_text, size_text, tensor_bytes
from tedd.model.schedule import IterVar, Kind, Path, Relation, ScheduleData, Stage, Tensor
from tedd.views.diagram import Cell, Row, Tone, hue

_KIND_NAMES = {kind: "k" + kind.name.title().replace("_", "") for kind in Kind}
_BOUND_KIND_NAMES = {**_KIND_NAMES, Kind.DATA_PAR: _KIND_NAMES[Kind.THREAD_INDEX]}
LOOP_TONES = tuple(_KIND_NAMES.values())
_KIND_WORDS = {
    Kind.ORDERED: "ordered",
    Kind.OPAQUE: "opaque",
    Kind.UNROLLED: "unrolled",
    Kind.VECTORIZED: "vectorized",
    Kind.PARALLELIZED: "parallel",
    Kind.TENSORIZED: "tensorized",
}
ROW_WORDS = {
    Kind.DATA_PAR: "spatial",
    Kind.THREAD_INDEX: "thread",
    Kind.COMM_REDUCE: "reduce",
    **_KIND_WORDS,
}
_SWATCHES = {
    name: Row([Cell(ROW_WORDS[kind], "accent"), Cell(name, "quiet")], name)
    for kind, name in _KIND_NAMES.items()
}


def legend(tones: Container[Tone]) -> list[Row]:
    """The kinds of loop that a picture has, by our word and by TVM's name."""
    used = [row for tone, row in _SWATCHES.items() if tone in tones]
    return used or [Row([Cell("no loops", "quiet")])]


def loop_tone(itervar: IterVar) -> Tone:
    return (_BOUND_KIND_NAMES if itervar.thread else _KIND_NAMES)[itervar.kind]


def loop_tags(itervar: IterVar) -> list[str]:
    """All that a loop's colour says, in words, and what no colour says."""
    tags = []
    if itervar.thread:
        axis = itervar.axis
        named = axis and is_virtual(itervar.thread) and axis.name != itervar.thread
        tags.append(f"{itervar.thread} {axis.name}" if axis and named else itervar.thread)
    if itervar.reduces or itervar.kind == Kind.COMM_REDUCE:
        tags.append("reduce")
    if itervar.intrin:
        tags.append(f"tensorized: {itervar.intrin}")
    elif itervar.kind in _KIND_WORDS:
        tags.append(_KIND_WORDS[itervar.kind])
    tags += itervar.annotations
    return tags


def start_text(itervar: IterVar) -> str:
    return f"from {itervar.min}" if itervar.min else ""


def extent_text(schedule: ScheduleData, itervar: IterVar) -> str:
    """An extent that TVM did not infer carries a star, which `captions` explains."""
    star = "*" if schedule.ranges == "declared" and itervar.extent is not None else ""
    return size_text(itervar.extent) + star


def captions(schedule: ScheduleData) -> list[str]:
    lines = list(schedule.notes)
    if schedule.ranges == "declared":
        lines.insert(0, "* Declared extents: the real ones can be smaller, as under compute_at.")
    return [f"function {schedule.function}", *lines] if schedule.function else lines


def tails(schedule: ScheduleData) -> dict[Path, str]:
    """What to say of the innermost part of each split that does not divide."""
    return {
        relation.targets[-1]: tail_text(relation)
        for stage in schedule.stages
        for relation in stage.relations
        if relation.tail and relation.kind in SPLITS and relation.targets
    }


def tail_text(split: Relation) -> str:
    if not split.tail:
        return ""
    return f"tail {split.tail}" + (", unguarded" if split.unguarded else "")


def relation_text(schedule: ScheduleData, relation: Relation) -> str:
    """Such as "split factor=32 · tail 4"."""
    words = relation.kind.removeprefix("Multi").lower()
    if relation.factor is not None:
        words += f" factor={relation.factor}"
    elif relation.nparts is not None:
        words += f" nparts={relation.nparts}"
    elif relation.kind in SPLITS:
        words += " " + "×".join(size_text(schedule.itervar(p).extent) for p in relation.targets)
    elif relation.kind == "Other":
        words = ""
    parts = (words, relation.text, tail_text(relation), "inferred" if relation.inferred else "")
    return " · ".join(filter(None, parts))


def tensor_type_text(tensor: Tensor) -> str:
    return tensor.dtype + shape_text(tensor.shape)


def buffer_text(tensor: Tensor) -> str:
    """Such as "float32[16, 8] of [128, 128] · 512 B"."""
    text = tensor_type_text(tensor)
    if tensor.region is not None and tensor.region != tensor.shape:
        text = f"{tensor.dtype}{shape_text(tensor.region)} of {shape_text(tensor.shape)}"
    return " · ".join(filter(None, (text, tensor_bytes(tensor), *tensor.size_notes)))


def buffer_lines(schedule: ScheduleData, stage: Stage) -> list[str]:
    lines = []
    for tensor in stage.outputs:
        holder = schedule.tensor(tensor.same_buffer) if tensor.same_buffer else tensor
        name = "" if holder.name == stage.name else f"{holder.name}: "
        lines.append(name + buffer_text(holder))
    return lines


def stage_words(stage: Stage) -> str:
    """What stands beside a stage's name."""
    if stage.placement in ("input", "inline"):
        return "inlined" if stage.placement == "inline" else "input"
    kind = "" if stage.op in ("compute", "block", stage.name) else stage.op
    if stage.op == "tile":
        kind = f"by a {stage.level}" if stage.level else "by its role"
    return " · ".join(filter(None, (kind, stage.scope)))


def workers_text(stage: Stage) -> str:
    """Who carries out a statement of a tile program, if more is known than "each thread"."""
    if stage.op in ("barrier", "signal"):
        return f"{stage.level or ''} {stage.op}".lstrip()
    return (stage.level or "role") if stage.op == "tile" else ""


def scope_tone(scope: str) -> Tone:
    """In a tile program, of what is in that memory."""
    return {"shared": hue(0), "global": "info", "": "plain"}.get(scope.partition(".")[0], hue(2))


def tile_facts(stage: Stage, launches: Iterable[str]) -> list[str]:
    return [workers_text(stage), *launches, *stage.annotations]


def stage_facts(stage: Stage) -> list[str]:
    """Annotations, also those of axes that are no longer loops."""
    facts = list(stage.annotations)
    if stage.group and not stage.in_scan:
        facts.append(f"placed with {stage.group}")
    for itervar in stage.itervars:
        if itervar.index < 0 and itervar.annotations:
            facts += [f"{itervar.name}: {annotation}" for annotation in itervar.annotations]
    return facts


def body_lines(stage: Stage) -> list[str]:
    """The block iterators' bindings, the conditions, then the computation."""
    lines = [
        f"{itervar.name} = {itervar.binding}" + (" (reduce)" if itervar.reduces else "")
        for itervar in stage.itervars
        if itervar.binding is not None
    ]
    if stage.predicate:
        lines.append(f"where {stage.predicate}")
    if stage.init:
        first, *others = stage.init.split("\n")
        lines += (
            ["init:", *(f"  {line}" for line in (first, *others))] if others else [f"init: {first}"]
        )
    return [*lines, stage.compute] if stage.compute else lines


def header(stage: Stage) -> Row:
    scope = stage.scope.partition(".")[0]
    tone = {"shared": "shared", "global": "header", "": "header"}.get(scope, "local")
    return Row([Cell(stage.name, "strong"), Cell(stage_words(stage), "quiet")], tone, run_on=True)


def launch_lines(schedule: ScheduleData) -> dict[int, list[str]]:
    """What to say of the kernels that each stage launches."""
    lines: dict[int, list[str]] = {}
    for kernel in schedule.kernels:
        lines.setdefault(kernel.stage[0], []).append(launch_text(kernel))
    return lines

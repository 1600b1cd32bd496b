"""Putting the snapshot of one function together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tedd.analysis.kernels import with_kernels
from tedd.model.schedule import Access, Path, ScheduleData, Stage, Tensor
from tedd.readers import notation
from tedd.readers.expressions import constant, term_of, text_of, variables
from tedd.readers.tensorir.accesses import Memory, Storage, Use
from tedd.readers.tensorir.dataflow import flow_of
from tedd.readers.tensorir.history import History
from tedd.readers.tensorir.itervars import IterVars
from tedd.readers.tensorir.nest import Nest, Site, conditions_of
from tedd.readers.tensorir.sizes import Sizes
from tedd.readers.tensorir.statements import (
    Else,
    allocated_by,
    annotations_text,
    body_text,
    line,
    op_of,
    ranges_text,
    region_text,
)

_ROUTINE_ATTRIBUTES = ("global_symbol", "noalias", "s_tir", "from_legacy_te_schedule")


def schedule_of(history: History, name: str | None, notes: tuple[str, ...] = ()) -> ScheduleData:
    reading = _Reading(history)
    schedule = ScheduleData(
        stages=reading.stages(),
        dialect="tensorir",
        function=name,
        failure=reading.sizes.failure,
        notes=(*notes, *_function_notes(history.func, history.nest)),
    )
    return with_kernels(schedule)


class _Reading:
    def __init__(self, history: History) -> None:
        self._history = history
        self._memory = Memory(history.func, history.nest)
        self._flow = flow_of(history.nest, self._memory)
        self.sizes = Sizes(history.func, history.nest, self._memory)
        self._first = len(self._flow.inputs)
        self._itervars = IterVars(history, self._first)
        # Each writer has a tensor of its own; the caller, as None, is the writer of an input.
        self._tensors: dict[tuple[Site | None, Storage], Path] = {
            (None, storage): (n, 0) for n, storage in enumerate(self._flow.inputs)
        }
        for site, uses in zip(history.nest.sites, self._memory.uses, strict=True):
            for n, storage in enumerate(dict.fromkeys(use.storage for use in uses.writes)):
                self._tensors[site, storage] = (self._first + site.position, n)
        self._earliest = {storage: path for (_, storage), path in reversed(self._tensors.items())}

    def stages(self) -> tuple[Stage, ...]:
        inputs = map(self._input, self._flow.inputs)
        return (*inputs, *map(self._stage, self._history.nest.sites))

    def _input(self, storage: Storage) -> Stage:
        tensor = self._tensor(None, storage)
        return Stage(
            tensor.name,
            "input",
            "placeholder",
            scope=tensor.scope,
            outputs=(tensor,),
            annotations=_separators([storage]),
        )

    def _stage(self, site: Site) -> Stage:
        uses = self._memory.uses[site.position]
        reads: dict[Path, list[Use]] = defaultdict(list)
        for use in uses.reads:
            paths = (self._tensors.get((source, use.storage)) for source in self._flow.sources[use])
            for path in sorted(set(filter(None, paths))):
                reads[path].append(use)
        writes: dict[Storage, list[Use]] = defaultdict(list)
        for use in uses.writes:
            writes[use.storage].append(use)
        outputs = tuple(self._tensor(site, storage) for storage in writes)
        attach = self._itervars.attach(site)
        return Stage(
            name=_name(site),
            placement="at" if attach else "root",
            op=site.op,
            attach=attach,
            inside=None if site.inside is None else self._first + site.inside.position,
            compute=_compute(site),
            scope=outputs[0].scope if outputs else "",
            itervars=tuple(self._itervars.itervars[site]),
            relations=tuple(self._itervars.relations[site]),
            inputs=tuple(reads),
            outputs=outputs,
            reads=tuple(map(_access, reads.values())),
            writes=tuple(map(_access, writes.values())),
            init=_init(site),
            predicate=_predicate(site),
            annotations=(
                *_annotations(site, self._history.intrinsics.get(site.position)),
                *_separators(writes),
            ),
            is_output=any(storage.is_parameter for storage in writes),
        )

    def _tensor(self, writer: Site | None, storage: Storage) -> Tensor:
        tensor, earliest = self.sizes.tensor(storage), self._earliest[storage]
        is_first = self._tensors[writer, storage] == earliest
        return tensor if is_first else replace(tensor, same_buffer=earliest)


def _name(site: Site) -> str:
    stmt = site.stmt
    if site.op == "block":
        return str(stmt.block.name_hint) or "(unnamed)"
    if site.op in ("store", "allocate"):
        return str((stmt.buffer if site.op == "store" else allocated_by(stmt)).name)
    if site.op in ("let", "attr"):
        return str(stmt.var.name if site.op == "let" else stmt.attr_key)
    return type(stmt).__name__ if site.op == "unknown" else site.op


def _compute(site: Site) -> str | None:
    if site.op != "block":
        return line(site.stmt, site.op, site.names)
    block = site.stmt.block
    lines = [
        f"match {match.buffer.name} = {region_text(match.source, site.names)}"
        for match in block.match_buffers
    ]
    if not site.is_container:
        lines.append(body_text(block.body, site.names))
    return "\n".join(lines) or None


def _init(site: Site) -> str | None:
    if site.op != "block" or site.is_container or site.stmt.block.init is None:
        return None
    return body_text(site.stmt.block.init, site.names)


def _predicate(site: Site) -> str | None:
    terms = []
    for branch in conditions_of(site):
        term = term_of(branch.condition, site.names)
        terms.append(notation.negation(term) if isinstance(branch, Else) else term)
    if site.op == "block" and constant(site.stmt.predicate) != 1:
        terms.append(term_of(site.stmt.predicate, site.names))
    while len(terms) > 1:
        terms[:2] = [notation.binary("And", terms[0], terms[1], "bool")]
    return terms[0][0] if terms else None


def _annotations(site: Site, intrinsic: str | None) -> tuple[str, ...]:
    texts = [f"after {line(stmt, op_of(stmt), site.names)}" for stmt in site.preludes]
    if site.in_init and site.inside is not None:
        texts.append(f"init of {_name(site.inside)}")
    if intrinsic:
        texts.append(f"tensorized with {intrinsic}")
    if site.op == "block":
        block = site.stmt.block
        texts += annotations_text(block.annotations)
        # The blocks inside carry the edges, so a container's regions would else be lost.
        for verb in ("reads", "writes") if site.is_container else ():
            texts += [f"{verb} {region_text(r, site.names)}" for r in getattr(block, verb)]
    return tuple(texts)


def _separators(storages: Iterable[Storage]) -> tuple[str, ...]:
    """Where the buffers will not be flattened. Newer TVMs have no such setting."""
    found = (getattr(storage.buffer, "axis_separators", ()) for storage in storages)
    return tuple(f"axis separators {', '.join(map(text_of, axes))}" for axes in found if axes)


def _access(uses: list[Use]) -> Access:
    site = uses[0].site
    regions = dict.fromkeys(
        "by pointer" if use.ranges is None else ranges_text(use.ranges, site.names) for use in uses
    )
    used = set(variables(*(end for use in uses for span in use.ranges or () for end in span)))
    own = [axis for axis, _ in site.iterators]
    own += [loop.axis for loop in site.loops if loop.owner is site]
    return Access(", ".join(regions), tuple(n for n, axis in enumerate(own) if axis.key in used))


def _function_notes(func: Any, nest: Nest) -> list[str]:
    attributes = {
        key: func.attrs[key]
        for key in map(str, func.attrs.keys() if func.attrs else ())
        if key.rpartition(".")[2] not in _ROUTINE_ATTRIBUTES
    }
    notes = [f"function: {text}" for text in annotations_text(attributes)]
    if nest.root is not None:
        notes += [f"root block: {text}" for text in annotations_text(nest.root.annotations)]
    return notes

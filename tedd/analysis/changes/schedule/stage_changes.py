"""What happened to the stages that both schedules have: place, buffer, body and the rest."""

from collections.abc import Iterator

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.schedule.log import ChangeLog
from tedd.analysis.changes.schedule.loop_changes import annotation_change, sized
from tedd.analysis.changes.schedule.loops import LoopPairs
from tedd.analysis.changes.schedule.membership import buffer_size, names
from tedd.analysis.changes.schedule.stages import renamed, stem
from tedd.analysis.wording import loop_name, shape_text, size_text
from tedd.base.phrases import some
from tedd.ir.dtypes import bits_of
from tedd.model.schedule import IterVar, Stage


class StageComparison:
    def __init__(self, log: ChangeLog, loops: LoopPairs, number: int) -> None:
        self.log, self.loops, self.number = log, loops, number
        self.stages, self.old, self.new = log.stages, loops.old, loops.new
        self.was = self.old.stages[self.stages.was[number]]
        self.now = self.new.stages[number]
        self.sizes = buffer_size(self.old, self.was), buffer_size(self.new, self.now)
        self.worded_alike = bool(self.old.program) == bool(self.new.program)
        """A file without its program counted bytes, and wrote TE's code, another way."""
        numbers = not any(
            t.bytes_formula or bits_of(t.dtype) < 8 for t in (*self.was.outputs, *self.now.outputs)
        )
        comparable = self.old.ranges == self.new.ranges and all(self.sizes)
        comparable = comparable and (self.worded_alike or numbers)
        self.resized = comparable and self.sizes[0] != self.sizes[1]
        """The buffer's size differs, and that is yet to be told."""

    def tell(self, kind: str, text: str, *, headed: bool = False) -> None:
        self.log.of_stage(self.number, kind, text, headed=headed)

    def tell_move(self) -> None:
        was, now, nest = self.was, self.now, self.stages.new_nest
        if now.placement == "inline":
            if was.placement != "inline":
                readers = names(self.new, nest.consumers[self.number])
                self.tell("inlined", f" inlined into {readers}" if readers else " inlined")
                self.log.rewritten.update(set(now.inlined_into) - set(was.inlined_into))
        elif now.lost and self.number in self.loops.moved:
            self.tell("moved", f" is attached to {now.lost.name}, which is no longer a loop")
        elif self.number in self.loops.moved and self.is_at_namesake():
            old, new = self.loops.nests[self.number]
            texts = (
                ", ".join(sized(map(self.old.itervar, old))),
                ", ".join(sized(map(self.new.itervar, new))),
            )
            if texts[0] != texts[1]:
                self.tell("replaced", f"loops {arrow(*texts)}", headed=True)
        elif self.number in self.loops.moved or self.changed_holder():
            size = self.sizes[1] if was.placement == "inline" else ""
            size = arrow(*self.sizes) if self.resized else size
            self.resized = False
            verb = "no longer inlined, but computed at" if was.placement == "inline" else "moved to"
            self.tell("moved", f" {verb} {self.place()}" + f": {size}" * bool(size))

    def is_at_namesake(self) -> bool:
        """Whether its place reads as before, so that only the loops around it are others."""
        old = loop_name(self.old, self.was.attach) if self.was.attach else "the root"
        return self.loops.share_loops and not self.changed_holder() and old == self.place()

    def changed_holder(self) -> bool:
        """Whether it went into or out of a block or statement that both schedules have."""
        was, now = self.was.inside, self.now.inside
        kept = (was is None or was in self.stages.became) and (
            now is None or now in self.stages.was
        )
        return kept and was != (None if now is None else self.stages.was[now])

    def place(self) -> str:
        now = self.now
        if self.changed_holder() and now.inside is not None:
            return f"the body of {self.new.stages[now.inside].name}"
        # Which block lists a shared loop can change; it is named after the one that had it.
        for loop in reversed(self.loops.nests[self.number][1] if self.loops.share_loops else []):
            first = self.loops.descent[loop].first if loop in self.loops.descent else None
            host = self.stages.became.get(first[0]) if first else None
            if host is not None and host != self.number and loop[0] == self.number:
                return f"{self.new.stages[host].name}.{self.new.itervar(loop).name}"
        return loop_name(self.new, now.attach) if now.attach else "the root"

    def tell_tensorization(self) -> None:
        """Tensorizing makes an outer block whose body, in place of loops, matches buffers."""
        was, now = self.was, self.now
        if now.matches_buffers and not was.matches_buffers and stem(now) != now.name:
            named = now.annotated("intrinsic")
            gone = [loop for loop in self.loops.nests[self.number][0] if not self.loops.runs(loop)]
            loops = " x ".join(sized(map(self.old.itervar, gone))) or "its body"
            text = f"{loops} {named[0] if named else 'tensorized'}"
            self.log.of_loops(self.number, "tensorized", text, gone, ())
            self.log.rewritten.add(self.number)
            self.log.relooped.update([self.number] if gone else ())

    def tell_content(self, is_edited: bool, is_rebound: bool) -> None:
        """`is_edited`: its arithmetic differs by more than another change explains.
        `is_rebound`: its iterators take other values, or in other rounds, than its loops explain.
        """
        was, now = self.was, self.now
        rewritten = self.number in self.log.rewritten
        if was.op != now.op:
            self.tell("replaced", f"the {was.op} {was.name} is now a plain {now.op}", headed=True)
        elif (
            was.name != now.name
            and now.op != "store"
            and not (rewritten and stem(was) == stem(now))
        ):
            self.tell("renamed", f" was called {was.name}")
        if not rewritten or [t.name for t in was.outputs] == [t.name for t in now.outputs]:
            self.tell_buffers()
        if not rewritten or is_rebound or (is_edited and not now.matches_buffers):
            self.tell_body(is_rebound)
        if text := annotation_change(_annotations(was), _annotations(now)):
            self.tell("annotation", f"{text}", headed=True)

    def tell_buffers(self) -> None:
        old, new = (
            ", ".join(tensor.dtype + shape_text(tensor.shape) for tensor in stage.outputs)
            for stage in (self.was, self.now)
        )
        if old != new:
            self.resized = False
            self.tell("type", f"{arrow(old or 'no output', new or 'no output')}", headed=True)
        if self.was.scope != self.now.scope and self.was.scope and self.now.scope:
            self.tell("scope", f"scope {arrow(self.was.scope, self.now.scope)}", headed=True)

    def old_names(self) -> dict[str, str]:
        """What the tensors, axes and loops in the new body used to be called."""
        found = {}
        own = [(self.number, n) for n in range(len(self.now.outputs))]
        for path in (*self.now.inputs, *own):
            if former := self.stages.former_tensor(path):
                found[self.new.tensor(path).name] = self.old.tensor(former).name
        for loop in self.loops.nests[self.number][1]:
            if loop in self.loops.was:
                found[self.new.itervar(loop).name] = self.old.itervar(self.loops.was[loop]).name
        old, new = ([axis.name for axis in _axes(s, self.loops)] for s in (self.was, self.now))
        if len(old) == len(new) and set(old) != set(new):
            found.update(zip(new, old, strict=True))
        return {name: former for name, former in found.items() if name != former}

    def tell_body(self, is_rebound: bool) -> None:
        was, now, old_names = self.was, self.now, self.old_names()
        texts = [("body", was.compute, now.compute), ("init", was.init, now.init)]
        if not self.worded_alike and now.op in ("extern", "hybrid"):
            texts.clear()
        elif not self.worded_alike:
            texts[0] = "body", _requoted(was.compute), _requoted(now.compute)
        if self.loops.share_loops:
            texts.append(("iterators", _domains(was, self.loops), _domains(now, self.loops)))
        bindings = "bindings", _bindings(was), _bindings(now)
        condition = "condition", was.predicate, now.predicate
        if not self.loops.share_loops or self.has_same_loops():
            texts += bindings, condition
        elif self.number not in self.loops.moved and self.is_only_split():
            has_tail = any(relation.tail != 0 for relation in now.relations)
            is_unguarded = has_tail and not now.predicate  # Which the split tells.
            if (_is_irregular(now) and not _is_irregular(was)) or (is_rebound and not is_unguarded):
                texts.append(bindings)
            came_or_went = bool(now.predicate) != bool(was.predicate)
            if is_rebound or (came_or_went and not (has_tail and now.predicate)):
                texts.append(condition)
        elif is_rebound:
            texts += bindings, condition
        differing = [
            f"{what} {arrow(old or 'none', new or 'none')}"
            for what, old, new in texts
            if (old or "") not in (new, renamed(new or "", old_names))
        ]
        if differing:
            self.tell("body", f"{'; '.join(differing)}", headed=True)
        elif self.reads_others():
            old = names(self.old, [path[0] for path in was.inputs]) or "nothing"
            new = names(self.new, [path[0] for path in now.inputs]) or "nothing"
            self.tell(
                "rewired",
                f"reads {new}" + (f" instead of {old}" if old != new else " from another stage"),
                headed=True,
            )

    def is_only_split(self) -> bool:
        """Whether all its loops are its own, and the new ones said to be splits and fusions."""
        nest = self.loops.nests[self.number][1]
        kinds = {step.kind for step in self.loops.steps if not set(nest).isdisjoint(step.targets)}
        is_owner = all(loop[0] == self.number for loop in nest)
        return is_owner and bool(kinds) and kinds <= {"Split", "Fuse"}

    def has_same_loops(self) -> bool:
        old, new = self.loops.nests[self.number]
        return (
            len(old) == len(new)
            and all(
                loop in self.loops.was
                and self.old.itervar(self.loops.was[loop]).extent == self.new.itervar(loop).extent
                for loop in new
            )
            and self.number not in self.loops.moved
        )

    def reads_others(self) -> bool:
        """A TE body names tensors, and names can repeat. A block's writers follow from order."""
        read = list(dict.fromkeys(map(self.stages.former_tensor, self.now.inputs)))
        return not self.loops.share_loops and read != list(self.was.inputs)

    def tell_consequences(self) -> None:
        if self.number in self.log.causes:
            if self.resized and self.number not in self.log.rewritten:
                self.log.follows(self.number, f"{self.now.name} {arrow(*self.sizes)}")
        elif self.resized:
            self.tell("size", f"{arrow(*self.sizes)}", headed=True)

    def tell_remainder(self) -> None:
        """All that mostly follows from other changes, for when there are none."""
        old_names = self.old_names()
        old, new = self.loops.nests[self.number]
        both = self.old.ranges == self.new.ranges
        # A TE body has told what it reads, and a file without its program has nothing more.
        regions = self.loops.share_loops
        facts = zip(
            _facts(self.was, list(map(self.old.itervar, old)), both, regions),
            _facts(self.now, list(map(self.new.itervar, new)), both, regions),
            strict=True,
        )
        differing = [
            f"{what} {arrow(was or 'none', now or 'none')}"
            for (what, was), (_, now) in facts
            if was != renamed(now, old_names)
        ]
        if differing:
            self.tell("changed", f"{some(differing)}", headed=True)


def _is_irregular(stage: Stage) -> bool:
    return any(relation.kind == "Other" for relation in stage.relations)


def _requoted(text: str | None) -> str | None:
    return text and text.replace("'", '"')


def _annotations(stage: Stage) -> list[str]:
    """Only a trace knows an intrinsic's name, regions mostly follow from other changes, and a
    layout is told with its loops.
    """
    transformed = any(relation.kind == "Transform" for relation in stage.relations)
    told = stage.annotated("intrinsic", "region") + stage.annotated("layout") * transformed
    return [text for text in stage.annotations if text not in told]


def _axes(stage: Stage, loops: LoopPairs) -> list[IterVar]:
    """What the body is written in: block iterators, or a TE stage's original axes."""
    if loops.share_loops:
        return [itervar for itervar in stage.itervars if itervar.binding is not None]
    made = {path[1] for relation in stage.relations for path in relation.targets}
    return [itervar for n, itervar in enumerate(stage.itervars) if n not in made]


def _range(itervar: IterVar) -> str:
    return size_text(itervar.extent) + f" from {itervar.min}" * bool(itervar.min)


def _domains(stage: Stage, loops: LoopPairs) -> str:
    return ", ".join(f"{axis.name} ({_range(axis)}{_role(axis)})" for axis in _axes(stage, loops))


def _role(axis: IterVar) -> str:
    return ", reduce" if axis.reduces else f", {axis.kind.name.lower()}" * bool(axis.kind)


def _bindings(stage: Stage) -> str:
    bound = (itervar for itervar in stage.itervars if itervar.binding is not None)
    return ", ".join(f"{itervar.name} = {itervar.binding}" for itervar in bound)


def _facts(
    stage: Stage, loops: list[IterVar], with_ranges: bool, with_regions: bool
) -> Iterator[tuple[str, str]]:
    yield "role", "output" if stage.is_output else ""
    yield "group", stage.group or ""
    yield "lost loop", stage.lost.name if stage.lost else ""
    yield "inlining", "refused" if stage.inline_refused else ""
    yield "reads", ", ".join(access.region for access in stage.reads if with_regions)
    yield "writes", ", ".join(access.region for access in stage.writes if access.region)
    yield "regions", ", ".join(stage.annotated("region"))
    yield "loop kinds", ", ".join(loop.kind.name.lower() for loop in loops)
    yield "extents", ", ".join(map(_range, loops)) if with_ranges else ""
    yield "thread axes", ", ".join(f"{i.axis.name} #{i.axis.number}" for i in loops if i.axis)
    yield "buffer", ", ".join(n for t in stage.outputs for n in t.size_notes if with_ranges)

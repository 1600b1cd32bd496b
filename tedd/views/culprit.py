"""What `tedd.bisect` found, in words."""

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from tedd.base.groups import grouped
from tedd.base.phrases import and_more, counted, sentence, some
from tedd.model.change import Change
from tedd.model.culprit import CulpritData
from tedd.model.graph import Node
from tedd.model.trace import StepData
from tedd.views.diagram import Line
from tedd.views.graph.wording import title

_WIDTH, _MOST_CHANGES, _MOST_NAMES = 96, 5, 4


def _step_text(steps: Sequence[StepData], number: int) -> str:
    step = steps[number]
    call = f"{step.name}({step.arguments})" if step.arguments else step.name
    at = f" at {os.path.basename(step.source.file)}:{step.source.line}" if step.source else ""
    return f"{number}, {call}{at}"


def culprit_message(
    steps: Sequence[StepData],
    suspects: Sequence[int],
    given_to: int,
    difference: str,
    node: Node | None,
) -> str:
    """With no `suspects`, the version that differs was `given_to` that step."""
    if not suspects:
        text = f"An edit that was not recorded, before step {_step_text(steps, given_to)}, changes"
    elif len(suspects) == 1:
        text = f"Step {_step_text(steps, suspects[0])}, changes"
    else:
        first, last = (_step_text(steps, suspects[end]) for end in (0, -1))
        text = f"One of the steps from {first}, to {last}, changes"
    text = f"{text} the result: {sentence(difference)}"
    if len(suspects) > 1:
        text += " No version that was tried between them can be built alone."
    return (
        f"{text} The first op whose value differs is {node.name} ({title(node)})." if node else text
    )


def left_out_notes(steps: Sequence[StepData], reasons: Mapping[int, str]) -> Iterator[str]:
    for reason, numbers in grouped(reasons, reasons.__getitem__).items():
        names = some([f"{number} ({steps[number].name})" for number in numbers], _MOST_NAMES)
        subject = f"Steps {names} were" if numbers[1:] else f"Step {names} was"
        yield sentence(f"{subject} not compared: {reason or 'TVM cannot build that version'}")


def culprit_lines(culprit: CulpritData, changes: Sequence[Change]) -> list[Line]:
    """`changes` are those of its step."""
    lines = [Line(0, text) for text in textwrap.wrap(culprit.message, _WIDTH)]
    if culprit.step and culprit.step.source and culprit.step.source.text:
        lines.append(Line(1, culprit.step.source.text))
    told = [each.message for each in changes[:_MOST_CHANGES]]
    told += [and_more(len(changes) - _MOST_CHANGES, "change")] * (len(changes) > _MOST_CHANGES)
    if told and culprit.step:
        lines += Line(0, f"What {culprit.step.name} did:"), *(Line(1, text) for text in told)
    notes = (*culprit.notes, f"Found in {counted(culprit.builds, 'build')}.")
    return [*lines, *(Line(0, part) for note in notes for part in textwrap.wrap(note, _WIDTH))]

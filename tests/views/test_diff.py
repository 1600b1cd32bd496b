"""The picture and the text of a diff."""

import re
from dataclasses import replace

import pytest

import tedd
from tedd.errors import InputError
from tedd.model.schedule import IterVar, Kind, Relation, Stage, Tensor
from tedd.snapshots.schedule import Schedule
from tedd.views.diagram import Options
from tedd.views.diff.view import DiffView
from tests.analysis.changes.support import graph
from tests.analysis.changes.test_graph_structure import chain
from tests.cases import handmade

SCHEDULE_VIEWS = ("tree", "itervars", "dataflow")


def stages(count):
    """A chain of TE stages."""
    found = [Stage("S0", "input", "placeholder", outputs=(Tensor("S0", (64,), "int8"),))]
    found += [
        Stage(
            f"S{n}",
            "root",
            compute=f"S{n}[i] = S{n - 1}[i] + 1",
            itervars=(IterVar("i", 0, Kind.DATA_PAR, 0, 64),),
            inputs=((n - 1, 0),),
            outputs=(Tensor(f"S{n}", (64,), "int8"),),
        )
        for n in range(1, count)
    ]
    return Schedule(tuple(found))


def split(schedule, n):
    (axis,) = schedule.stages[n].itervars
    parts = [IterVar(name, k, axis.kind, 0, 8) for k, name in enumerate(("i.outer", "i.inner"))]
    stage = replace(
        schedule.stages[n],
        itervars=(replace(axis, index=-1), *parts),
        relations=(Relation("Split", ((n, 0),), ((n, 1), (n, 2)), factor=8),),
    )
    return replace(schedule, stages=(*schedule.stages[:n], stage, *schedule.stages[n + 1 :]))


def drawn(group):
    """The ids of all that a diagram or group holds."""
    ids = {key for node in group.nodes for key in (node.id, *[row.id for row in node.rows])}
    return ids.union(*[{inner.id, *drawn(inner)} for inner in group.groups]) - {""}


def marked(figure):
    return {(mark.id, mark.kind) for mark in figure.diagram().marks}


@pytest.mark.parametrize("view", SCHEDULE_VIEWS)
def test_two_sides_with_ids_of_their_own(view):
    figure = DiffView(stages(3), split(stages(3), 1), view, Options())
    diagram = figure.diagram()
    assert [group.label for group in diagram.groups] == ["Before", "After"]
    for side, group in zip(("before_", "after_"), diagram.groups, strict=True):
        assert all(key.startswith(side) for key in drawn(group))
    assert drawn(diagram).issuperset(end for edge in diagram.edges for end in edge[:2])
    assert ("after_Stage_1", "changed") in marked(figure)
    assert figure.details()["after_Stage_1"].producers == ["after_Stage_0"]


def test_new_loops_are_marked_added_and_tell_why():
    figure = DiffView(stages(3), split(stages(3), 1), None, Options())
    assert {("before_IterVar_1_0", "changed"), ("after_IterVar_1_2", "added")} <= marked(figure)
    message = "S1: i (64) split into i.outer (8) x i.inner (8)"
    assert figure.details()["after_IterVar_1_2"].facts[0] == ("Changes", message, True)
    assert figure.switch("dataflow").changes == figure.changes


@pytest.mark.parametrize("view", SCHEDULE_VIEWS)
def test_unchanged_stages_fold(view):
    figure = tedd.diff(stages(3_000), split(stages(3_000), 1_500), view)
    assert len(figure.changes) == 1
    assert len(re.findall(r"2,99\d unchanged stages", figure.dot)) == 2
    assert "unchanged" not in tedd.diff(stages(30), split(stages(30), 9), view, fold=False).dot


@pytest.mark.parametrize("view", ["graph", "layers"])
def test_graph_marks_are_on_what_is_drawn(view):
    inputs = "%x, %w: Tensor[(4, {}), float32], %b"
    before = graph("exp(nn.bias_add(nn.dense(%x, %w), %b))", inputs.format(4))
    after = graph("sin(nn.bias_add(nn.dense(%x, %w, units=4), %b))", inputs.format(8))
    figure = DiffView(before, after, view, Options())
    diagram = figure.diagram()
    assert {mark.kind for mark in diagram.marks} == {"added", "removed", "changed"}
    assert drawn(diagram).issuperset(mark.id for mark in diagram.marks)
    assert {change.message for change in figure.changes} <= {mark.text for mark in diagram.marks}
    assert drawn(diagram).issuperset(line.id for line in figure.outline())


def test_blocks_are_drawn_once_only_if_they_changed_alike():
    before = chain(["exp", "sin", "tan"] * 70)
    after = chain(["exp", "cos", "tan"] * 50 + ["exp", "sin", "tan"] * 20)
    dot = tedd.diff(before, after).dot
    assert len(re.findall(r"<b>x\d+</b>", dot)) == 2
    assert all(int(rounds) <= 50 for rounds in re.findall(r"<b>x(\d+)</b>", dot))
    assert "unchanged nodes" in dot


def test_text_counts_changes_that_read_alike():
    before = chain(["exp", "sin", "tan", "tan", "tan"] * 5)
    figure = tedd.diff(before, chain(["exp", "cos", "tan", "tan", "tan"] * 5))
    assert len(figure.changes) == 5
    assert str(figure) == "sin replaced by cos  # 5 times, at v2, v7, v12 and 2 more"


def test_no_changes():
    figure = tedd.diff(handmade.schedule(), handmade.schedule())
    assert (figure.changes, figure.text) == ((), "No changes.")
    assert "No changes." in figure.dot
    constant = graph("add(%x, meta[relay.Constant][0])")
    assert "not compared" in tedd.diff(constant, constant).text


def test_a_schedule_against_a_graph_is_refused():
    with pytest.raises(InputError, match="two schedules or two graphs"):
        tedd.diff(stages(2), graph("%x"))
    with pytest.raises(InputError, match="no view 'layers'"):
        tedd.diff(stages(2), stages(2), "layers")


@pytest.mark.parametrize("view", SCHEDULE_VIEWS)
def test_before_is_on_the_left(view):
    svg = tedd.diff(stages(2), split(stages(4), 1), view).svg
    left, right = (
        float(re.search(rf'x="(-?[\d.]+)"[^>]*>{side}<', svg)[1]) for side in ("Before", "After")
    )
    assert left < right

import json
from dataclasses import replace

import pytest

import tedd
from tedd.base import limits
from tedd.errors import InputError, LimitError
from tedd.ir import grammar as ir
from tests.cases import handmade
from tests.ir.support import doubled
from tests.support import ROOT


def document(*body):
    schedule = handmade.schedule()
    return json.loads(
        (replace(schedule, program=ir.Function((), body)) if body else schedule).to_json()
    )


@pytest.fixture
def load(tmp_path):
    def load(saved):
        (tmp_path / "s.json").write_text(json.dumps(saved))
        return tedd.load(tmp_path / "s.json")

    return load


def test_a_deep_expression_is_stored_once_and_read_with_no_recursion(load):
    statement = ir.Evaluate(doubled(20_000))
    saved = document(statement, statement)
    assert len(saved["ir"]) == 20_003
    loaded = load(saved)
    assert loaded.program.body == (statement, statement)
    other = replace(loaded, program=ir.Function((), (statement, ir.Evaluate(doubled(19_999)))))
    assert len(tedd.diff(loaded, other).changes) == 1


def first(saved, kind):
    return next(row for row in saved["ir"] if row["type"] == kind)


@pytest.mark.parametrize(
    ("kind", "edit", "problem"),
    [
        ("Binary", {"a": 10**6}, r"ir\[\d+\]\.a: 1000000 leads nowhere"),
        ("Binary", {"a": -1}, "leads nowhere"),
        ("Binary", {"a": "0"}, "expected an integer"),
        ("Binary", {"a": None}, "expected an integer"),
        ("Binary", {"op": "Plus"}, r"\.op: expected one of"),
        ("Load", {"buffer": 0}, r"expected Buffer, and ir\[0\] is Var"),
        ("Load", {"indices": 0}, "expected a list"),
        ("Float", {"text": "one"}, "the text of a number"),
        ("Int", {"value": True}, "expected an integer"),
        ("Int", {"type": "Long"}, r"\.type: expected one of"),
        ("Int", {"type": "Var"}, 'the key "name" is missing'),
    ],
)
def test_a_broken_row_is_named(load, kind, edit, problem):
    saved = document()
    first(saved, kind).update(edit)
    with pytest.raises(InputError, match=problem):
        load(saved)


def test_a_row_cannot_hold_itself(load):
    saved = document()
    row = first(saved, "Binary")
    row["a"] = saved["ir"].index(row)
    with pytest.raises(InputError, match="not the position of an earlier row"):
        load(saved)


@pytest.mark.parametrize(
    ("edit", "problem"),
    [({"program": 0}, "expected Function"), ({"ir": []}, "leads nowhere"), ({"ir": 3}, "a list")],
)
def test_a_broken_program_is_named(load, edit, problem):
    with pytest.raises(InputError, match=problem):
        load(document() | edit)


def test_an_else_needs_its_if(load):
    with pytest.raises(InputError, match="an Else belongs to an If"):
        load(document(ir.Else(())))


def test_unknown_keys_are_ignored(load):
    saved = document()
    first(saved, "Load")["later"] = [1]
    assert load(saved) == handmade.schedule()


def test_the_limits_hold_for_what_shared_statements_stand_for(load):
    wide = deep = ir.Jump("break")
    for _ in range(40):
        wide = ir.Scope((wide, wide))
    for _ in range(limits.NESTING):
        deep = ir.While(doubled(0), (deep,))
    assert load(document(deep)).program.body == (deep,)
    with pytest.raises(LimitError, match="nested more than"):
        load(document(ir.While(doubled(0), (deep,))))
    with pytest.raises(LimitError, match="more than 200,000"):
        load(document(wide))


def test_a_file_without_its_program_says_so():
    old = tedd.load(ROOT / "tests" / "fixtures" / "format1" / "tensorir_schedule.json")
    assert old.program is None
    assert "partly-checked" in [finding.code for finding in tedd.check(old)]
    assert "without its program" in str(tedd.diff(old, old))


def typed_fields_follow_from_the_words(snap, load):
    saved = json.loads(snap.to_json())
    for key in ("ir", "program", "lowered", "realized", "attributes", "root_annotations"):
        saved.pop(key, None)
    typed = "annotation_kinds copy stores matches_buffers reduces_across_threads in_scan"
    for stage in saved["stages"]:
        for key in typed.split():
            stage.pop(key, None)
    return load(saved) == replace(snap, program=None, lowered=None, realized=None)


@pytest.mark.te
def test_te_files_without_a_program_get_the_typed_fields(load):
    from tests.cases.te_schedules import CASES

    snaps = {name: tedd.snapshot(make(), lower=True) for name, make in CASES.items()}
    assert [
        n for n, snap in snaps.items() if not typed_fields_follow_from_the_words(snap, load)
    ] == []
    kinds = {kind for s in snaps.values() for stage in s.stages for kind in stage.annotation_kinds}
    assert kinds >= {"double_buffer", "rolling_buffer", "scan_init", "layout"}


@pytest.mark.tvm
def test_tensorir_files_without_a_program_get_the_typed_fields(load):
    from tests.cases import dlight, tensorir
    from tests.readers.tensorir.support import lowered

    schedules = [case() for case in (*tensorir.CASES, *dlight.CASES)]
    for each in (*schedules, *lowered(dlight.reduction().mod).functions.values()):
        assert typed_fields_follow_from_the_words(tedd.snapshot(each), load)


@pytest.mark.tvm
def test_a_file_without_its_program_keeps_its_findings():
    from tests.cases import tensorir
    from tests.support import faults

    snap = tedd.snapshot(tensorir.split_with_tail())
    codes = [[f.code for f in faults(tedd.check(s))] for s in (snap, replace(snap, program=None))]
    assert codes == [["vectorize-guard", "tail"], ["vectorize-guard", "tail", "partly-checked"]]

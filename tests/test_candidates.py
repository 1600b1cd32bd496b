import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

import json
import math
import re
import shutil
from statistics import fmean

import tedd
from tedd.cli import main
from tests.cases import tuning
from tests.cases.runnable import block, matmul, s_tir, schedule
from tests.cases.tensorir import TENSORIZE_CRASHES

if TENSORIZE_CRASHES:
    pytest.skip(f"{OTHER_TVM}: this one crashes in meta_schedule", allow_module_level=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Records 0 to 3 were tuned for the CPU. Of 4 to 7, for a GPU, 5 failed and 6 has no time."""
    path = tmp_path_factory.mktemp("tuned")
    tuning.tune(path, 4)
    tuning.add_unrun(path, tuning.GPU, tuning.matmul(256), [[2e-3, 4e-3], [1e10], [], [1e-3]])
    return path


@pytest.fixture(scope="module")
def found(folder):
    return tedd.candidates(folder)


@pytest.fixture(scope="module")
def records(folder):
    """TVM's own, in the order of the file."""
    database = tuning.ms.database
    workloads, lines = (
        list(map(json.loads, (folder / f"database_{name}.json").read_text().splitlines()))
        for name in ("workload", "tuning_record")
    )
    read = list(map(database.Workload.from_json, workloads))
    return [database.TuningRecord.from_json(record, read[number]) for number, record in lines]


def command(capsys, *words):
    status = main(list(map(str, words)))
    captured = capsys.readouterr()
    return status, captured.out + captured.err


def test_every_record_is_listed_by_workload_and_time(found, records):
    times = [fmean(float(run) for run in each.run_secs) for each in records[:4]]
    assert [each.seconds for each in found[:4]] == pytest.approx(sorted(times))
    assert [(each.number, each.workload, each.seconds, each.failed) for each in found[4:]] == [
        (7, 1, 1e-3, False),
        (4, 1, 3e-3, False),
        (5, 1, None, True),
        (6, 1, None, False),
    ]
    text = str(found)
    assert "workload 1: C on float32[256, 256], float32[256, 256], float32[256, 256]" in text
    assert re.search(r"\n  4 +3.00 ms +3\.00 .*\n  5 +FAILED .*\n  6 +not measured ", text)
    assert text.endswith("8 candidates, of which 1 failed.")


def test_parallel_tasks_are_those_of_the_block_that_does_the_work(tmp_path):
    a, b, _, d = matmul(64)
    sch = schedule(a, b, d)
    database = tuning.ms.database.JSONDatabase(work_dir=str(tmp_path))
    workload = database.commit_workload(sch.mod)
    sch.parallel(sch.split(sch.get_loops(block(sch, "C"))[0], [2, None])[0])
    sch.parallel(sch.get_loops(block(sch, "D"))[0])
    record = tuning.ms.database.TuningRecord(sch.trace, workload, [1e-3], tuning.CPU, [])
    database.commit_tuning_record(record)
    assert re.search(
        r"parallel tasks .*\n  0 +1.00 ms +1.00 +2×32 +2 ", str(tedd.candidates(tmp_path))
    )


def test_loops_of_one_name_in_two_blocks_have_a_column_each(tmp_path):
    a, b, _, d = matmul(64)
    initial = schedule(a, b, d).mod
    database = tuning.ms.database.JSONDatabase(work_dir=str(tmp_path))
    workload = database.commit_workload(initial)
    for names in ("DC", "C"):
        sch = s_tir.Schedule(initial)
        for name in names:
            sch.split(sch.get_loops(block(sch, name))[0], [None, 4 if name == "C" else 32])
        sch.split(sch.get_loops(block(sch, "C"))[-1], [None, 2])
        record = tuning.ms.database.TuningRecord(sch.trace, workload, [1e-3], tuning.CPU, [])
        database.commit_tuning_record(record)
    found = tedd.candidates(tmp_path)
    assert re.search(r"D\.i +C\.i +k .*\n.* 2×32 +16×4 +8×2 .*\n.* - +16×4 +8×2 ", str(found))
    assert "tiles of" not in str(tedd.diff(*found))


def test_the_figures_are_those_of_the_record(folder, records, capsys):
    listed = json.loads(command(capsys, "inspect", folder, "--json")[1])
    assert listed["names"]["split"] >= 6  # The steps of the best records are summed up too.
    for row in listed["candidates"]:
        record = records[row["number"]]
        lines = "\n".join(map(str, record.trace.as_python(remove_postproc=True)))
        tiles = re.findall(r"sample_perfect_tile.*decision=(\[.*\])", lines)
        assert list(row["tiles"].values()) == list(map(json.loads, tiles))
        script = record.as_measure_candidate().sch.mod.script()
        limits = re.findall(r'auto_unroll_max_step": (?:T.int64\()?(\d+)', script)
        assert row["figures"]["unroll limit"] == max(map(int, limits), default=0)
        if row["workload"] == 0:
            assert row["figures"]["vector width"] == row["tiles"]["j"][-1]
        else:
            threads = math.prod(row["tiles"][loop][2] for loop in "ij")
            assert row["figures"]["threads"] == threads
            assert f'T.thread_binding({threads}, thread="threadIdx.x"' in script


def test_a_record_has_the_snapshot_of_its_schedule(found, records):
    for each in found:
        record = records[each.number]
        assert tedd.snapshot(record) == each.snapshot == tedd.snapshot(each)
        assert each.snapshot == tedd.snapshot(record.as_measure_candidate().sch)
    assert not [each for each in tedd.check(records[0], "llvm") if each.severity != "note"]


def test_a_diff_leads_with_the_greatest_ratio(found, records):
    diff = tedd.diff(found[4], found[5])
    assert diff.changes == tedd.diff(records[7], records[4]).changes
    kinds = [change.kind for change in diff.changes]
    leading = kinds.count("tuned")
    assert kinds[:leading] == ["tuned"] * leading and 0 < leading < len(kinds)
    ratios = []
    for change in diff.changes[:leading]:
        if change.message.startswith("tiles of"):
            old, new = (map(int, each.split("×")) for each in change.message.split()[-3::2])
            ratios.append(max(max(pair) / min(pair) for pair in zip(old, new, strict=True)))
    assert ratios and ratios == sorted(ratios, reverse=True)
    assert str(diff).endswith("measured time: 1.00 ms -> 3.00 ms, 3× as long")
    assert str(tedd.diff(found[0], found[0])) == "No changes."


def test_saved_candidates_open_whole(found, tmp_path, capsys):
    found.save(path := tmp_path / "saved.json")
    loaded = tedd.load(path)
    assert str(loaded) == str(found)
    assert loaded.to_json() == found.to_json()
    assert command(capsys, "inspect", path) == (0, f"{found}\n")
    compared = command(capsys, "diff", path, "--candidate", 7, "--candidate", 4)
    assert compared == (0, f"{tedd.diff(found[4], found[5])}\n")


def test_a_record_that_cannot_be_replayed_costs_only_its_row(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    with open(copy / "database_tuning_record.json", "a") as stream:
        stream.write('[0, [[[["Unheard", [], [], []]], []], [0.0], null, null]]')
    found = tedd.candidates(copy)
    assert "line 9: TVM cannot apply this record" in str(found)
    with pytest.raises(tedd.TeddError, match="candidate 8: "):
        tedd.draw(found[0])
    assert "block C" in str(tedd.draw(found[1]))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["draw", "--candidate", 8], "there is no candidate 8"),
        (["diff", "--candidate", 1], "give --candidate twice"),
    ],
)
def test_the_command_says_how_to_choose(folder, capsys, words, said):
    status, text = command(capsys, words[0], folder, *words[1:])
    assert status == 2 and said in text

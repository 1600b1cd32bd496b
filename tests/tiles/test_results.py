"""The wrong results of tirx kernels. Each twin differs from a right kernel by one mistake."""

import pytest

import tedd
from tests.tiles.support import RELAY, edited, from_text, live, tirx_kernels

pytestmark = pytest.mark.current
H100 = {"kind": "cuda", "arch": "sm_90a"}
NO_BARRIER = "        T.cuda.cta_sync()\n        if warp == 1:", "        if warp == 1:"

TWINS = [
    ("elementwise", {"broken": True}, "out-of-bounds", "copy to B writes B[256, 224]"),
    ("gemm", {"broken": True}, "race", "Put T.cuda.cta_sync() between the two"),
    ("softmax", {"broken": True}, "race", "while copy to X writes it"),
    ("flash_attention", {"broken": True}, "race", "at the end of the round"),
    ("prefetching", {"in_flight": 2}, "race", "may still be on its way"),
    ("prefetching", {"barrier": False}, "race", "while copy_async to As writes it"),
    ("bulk_copy", {"waits": False}, "race", "may still be on its way"),
    ("bulk_copy", {"expected": 8192}, "deadlock", "waits for ever"),
    ("roles", {"arrives": False}, "deadlock", "waits for ever at k=2"),
    ("roles", {"slots": 1}, "race", "while the store to rows writes it at k=1"),
]


@pytest.mark.parametrize("name", dict.fromkeys(name for name, *_ in TWINS))
def test_a_right_kernel_has_no_finding(name):
    assert list(tedd.check(getattr(tirx_kernels(), name)(), H100)) == []


@pytest.mark.parametrize(("name", "mistake", "code", "words"), TWINS)
def test_its_twin_is_caught(name, mistake, code, words):
    report = tedd.check(getattr(tirx_kernels(), name)(**mistake), H100)
    assert {(each.severity, each.code) for each in report} == {("error", code)}
    assert words in report[-1].message


def test_a_saved_snapshot_has_them_if_it_was_lowered(tmp_path):
    assert list(tedd.check(live(tmp_path, RELAY))) == []
    tedd.snapshot(live(tmp_path, edited(*NO_BARRIER)), lower=True).save(tmp_path / "kernel.json")
    assert [each.code for each in tedd.check(tedd.load(tmp_path / "kernel.json"))] == ["race"]


def test_text_is_not_passed_as_right(tmp_path):
    (note,) = tedd.check(from_text(tmp_path, *NO_BARRIER))
    assert note.code == "partly-checked"

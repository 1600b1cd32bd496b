import pytest

from tedd.base.phrases import and_more, counted, some


@pytest.mark.parametrize("text", ["0 steps", "1 step", "1,024 passes", "2 entries", "2 keys"])
def test_counted(text):
    count, _, word = text.partition(" ")
    noun = {"passes": "pass", "entries": "entry"}.get(word, word.removesuffix("s"))
    assert counted(int(count.replace(",", "")), noun) == text


def test_and_more():
    assert and_more(1000) == "and 1,000 more"
    assert and_more(1, "change") == "and 1 more change"
    assert and_more(2, "change") == "and 2 more changes"


def test_some():
    assert some("abc", 2) == "a, b, c"
    assert some("abc", 2, strict=True) == "a, b and 1 more"
    assert some("abcd", 2) == "a, b and 2 more"

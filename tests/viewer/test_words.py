"""The page works out the words of a line for itself, and must agree with the other forms."""

from itertools import pairwise
from pathlib import Path

import pytest

import tedd
from tedd.views.code.compare import differing
from tedd.views.code.words import code_words, vocabulary
from tests.viewer.support import SCHEDULE

LINES = [
    *("block a b:", "stage C", "# kernel: 3", "// 1", "", "init:", "input = 2", "for[0] = for'"),
    *('f("a \\" b", 1e-05f, 0x1FUL, 3rd, 4.)', "%1 = @main(%x) /* é */", "größe[𝛼] = 😀 + 7"),
    *("if threadIdx.x < 3 and not 7:", "define void @k.1(i32 %0) {", "__global__ void k() {"),
]
for path in sorted((Path(__file__).parents[1] / "cases/script_text").glob("*.txt")):
    LINES += map(str.strip, path.read_text().splitlines())


@pytest.mark.parametrize("language", ["program", "generated"])
def test_words_have_the_same_kinds(visit, language):
    values = ["größe", "7", "%1", "A", "for"]
    found = visit(tedd.draw(SCHEDULE, "code")).page.evaluate(
        "([lines, known, values]) => lines.map((line) => codeWords(line, known, new Set(values)))",
        [LINES, vocabulary(language), values],
    )
    assert found == [list(map(list, code_words(line, language, values))) for line in LINES]


def test_the_same_words_differ(visit):
    pairs = [
        *pairwise(LINES),
        ("a + a", "a + a + a"),
        ("😀 i.1 😀", "😀 i.2 😀"),
    ]
    found = visit(tedd.draw(SCHEDULE, "code")).page.evaluate(
        """(pairs) => pairs.map(([old, now]) => {
            const [start, end] = commonEnds(old, now);
            return old.slice(start, old.length - end);
        })""",
        pairs,
    )
    spans = (differing(old, new)[0] for old, new in pairs)
    assert found == [old[at.start : at.stop] for (old, _), at in zip(pairs, spans, strict=True)]

import random

import pytest

import tedd
from tests import fuzz
from tests.texts import from_text


@pytest.mark.parametrize("kind", ["relay", "json"])
def test_only_our_errors_come_out(kind):
    chance, seeds, refused = random.Random(1), fuzz.seeds(kind), 0
    for _ in range(400):
        text = fuzz.mutated(chance.choice(seeds), chance)
        fuzz.exercise(text)
        try:
            from_text(text, "mutated")
        except tedd.TeddError:
            refused += 1
    assert 40 < refused < 380, "the mutations must reach both the errors and the views"

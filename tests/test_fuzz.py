import random

import pytest

from tests import fuzz


@pytest.mark.parametrize(("kind", "count"), [("relay", 400), ("script", 120), ("json", 400)])
def test_only_our_errors_come_out(kind, count):
    chance, seeds, refused = random.Random(1), fuzz.seeds(kind), 0
    for _ in range(count):
        refused += not fuzz.exercise(fuzz.mutated(chance.choice(seeds), chance))
    assert 0.1 < refused / count < 0.95, "the mutations must reach both the errors and the views"

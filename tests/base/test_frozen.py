import dataclasses

import pytest

from tedd.base.frozen import maker
from tedd.model.schedule import Tensor


def test_it_makes_the_frozen_class_itself():
    made = maker(Tensor)("A", (4,), "int8", bytes=4)
    assert type(made) is Tensor
    assert made == Tensor("A", (4,), "int8", bytes=4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        made.name = "B"

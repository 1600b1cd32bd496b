import copy
import dataclasses
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tedd.ir import grammar as ir
from tedd.ir.differences import differences
from tests.ir.support import buffer, const, doubled, expr, loop, store, var


def test_equal_nodes_are_one_object():
    assert expr("i * 4 + j") is expr("i * 4 + j")
    assert ir.Var("i", "int32") is ir.Var("i", "int32", 0) is ir.Var(dtype="int32", name="i")
    assert len({var("i"), var("i", 1), ir.Var("i", "int64"), const(1), ir.Int(1, "bool")}) == 5


def test_a_node_cannot_be_changed():
    with pytest.raises(dataclasses.FrozenInstanceError):
        var("i").name = "j"


def test_threads_get_the_same_nodes():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(doubled, [3000] * 16))) == 1


def test_a_node_that_nothing_holds_is_freed():
    gone = weakref.ref(doubled(50_000))
    gc.collect()
    assert gone() is None


def test_a_deep_node_is_pickled_and_copied():
    node = doubled(5000)
    assert pickle.loads(pickle.dumps(node)) is node is copy.deepcopy(node)


def copying(outer="i", inner="j", read="i * 8 + j", source=None):
    source, target = source or buffer("A", 64), buffer("B", 64)
    body = loop(outer, 8, loop(inner, 8, store(target, f"{outer} * 8 + {inner}", source, read)))
    return ir.Function((source, target), (body,))


def test_names_make_no_difference():
    assert list(differences(copying(), copying("j", "i", "j * 8 + i", buffer("X", 64)))) == []


@pytest.mark.parametrize(
    ("other", "field"),
    [
        (copying("j", "i", "i * 8 + j"), "a"),
        (copying(read="i * 8 + i"), "b"),
        (copying(read="i * 9 + j"), "value"),
        (copying(source=buffer("A", 64, strides=(const(2),))), "strides"),
        (copying(source=buffer("A", 64, offset=const(2))), "offset"),
    ],
)
def test_all_else_does(other, field):
    assert field in [each.field for each in differences(copying(), other)]

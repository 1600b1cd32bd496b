"""A diff is empty exactly when TVM finds the two programs structurally equal, names aside.

Each program is made from a recipe and a set of names. A pair has one recipe under other names, or
two recipes that differ a little, which may still give one program. Snapshots are compared, since
for live objects a diff would ask TVM too.
"""

import random
from collections import Counter

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, lowered, script

# isort: split
import numpy as np
import tvm
from tvm import relax, te
from tvm.relax import op

import tedd
from tedd.analysis.changes.texts import text_changes
from tests.cases.dlight import LLVM
from tests.cases.tensorir import Schedule

pytestmark = pytest.mark.tvm

Tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
if IS_CURRENT:
    from tvm.tirx import Var
    from tvm_ffi import structural_equal
else:
    from tvm.ir import structural_equal
    from tvm.tir import Var


def assert_agrees(pairs, least, take=tedd.snapshot):
    outcomes = Counter()
    for seed, (before, after) in pairs:
        changes = [c for c in tedd.diff(take(before), take(after)).changes if c.kind != "renamed"]
        is_equal = bool(structural_equal(before, after, True))
        assert is_equal == (not changes), f"seed {seed}: {changes}\n{before}\n{after}"
        outcomes[is_equal] += 1
    assert min(outcomes[True], outcomes[False]) >= least, outcomes


def varied(rng, recipe, another):
    """The recipe with one entry dropped, replaced or swapped with the next, or as it is."""
    n, recipe = rng.randrange(len(recipe) - 1), list(recipe)
    pair = recipe[n : n + 2]
    recipe[n : n + 2] = rng.choice([pair, pair[1:], pair[::-1], [another, pair[1]]])
    return recipe


PRIMITIVES = [
    lambda sch, b, loops, r: sch.split(r.choice(loops), [None, r.choice([2, 3, 4])]),
    lambda sch, b, loops, r: sch.fuse(*loops[:2]),
    lambda sch, b, loops, r: sch.reorder(*r.sample(loops, len(loops))),
    lambda sch, b, loops, r: r.choice([sch.unroll, sch.parallel, sch.vectorize])(r.choice(loops)),
    lambda sch, b, loops, r: sch.bind(loops[0], r.choice(["blockIdx.x", "threadIdx.x"])),
    lambda sch, b, loops, r: sch.annotate(r.choice([b, *loops]), "hint", r.choice([1, 2])),
    lambda sch, b, loops, r: sch.cache_read(b, 0, r.choice(["local", "shared"])),
    lambda sch, b, loops, r: sch.cache_write(b, 0, "local"),
    lambda sch, b, loops, r: sch.compute_at(b, r.choice(sch.get_loops(sch.get_consumers(b)[0]))),
    lambda sch, b, loops, r: sch.compute_inline(b),
    lambda sch, b, loops, r: sch.storage_align(b, 0, 0, 8, r.choice([1, 2])),
    lambda sch, b, loops, r: sch.set_scope(b, 0, r.choice(["global", "shared"])),
    lambda sch, b, loops, r: sch.decompose_reduction(b, r.choice(loops)),
]


def scheduled(recipe, prefix):
    a = te.placeholder((8, 12), name=f"{prefix}A")
    b = te.compute((8, 12), lambda i, j: a[i, j] + 1, name=f"{prefix}B")
    k = te.reduce_axis((0, 12), f"{prefix}k")
    c = te.compute((8, 8), lambda i, j: te.sum(b[i, k] * a[j, k], axis=k), name=f"{prefix}C")
    d = te.compute((8, 8), lambda i, j: c[i, j] * 2, name=f"{prefix}D")
    sch = Schedule(te.create_prim_func([a, d]), error_render_level="none")
    for rng in map(random.Random, recipe):
        trial = sch.copy()
        try:
            chosen = block(trial, prefix + rng.choice("BCD"))
            rng.choice(PRIMITIVES)(trial, chosen, list(trial.get_loops(chosen)), rng)
        except (RuntimeError, IndexError, ValueError):  # TVM refuses it here.
            continue
        sch = trial
    return sch.mod["main"]


def schedule_pairs(count):
    for seed in range(count):
        rng = random.Random(seed)
        *recipe, another = (rng.random() for _ in range(5))
        other = varied(rng, recipe, another)
        yield seed, (scheduled(recipe, ""), scheduled(other, rng.choice(["", "my"])))


def test_random_schedules():
    assert_agrees(schedule_pairs(40), least=10)


TEXT = """
def main(
    {a}: T.Buffer((16, 16), "{dtype}", align={align}), {b}: T.Buffer((16,), "float32"), {scalars}
):
    T.func_attr({{"level": {level}}})
    for {i} in T.{style}({extent}):
        with T.block("row"):
            {v} = T.axis.spatial(16, {binding})
            T.reads({a}[{v}, 0:{read}])
            T.writes({b}[{v}])
            T.block_attr({{"note": {note}}})
            for {k} in T.serial(T.{index}(0), T.{index}(8), annotations={{"hint": {hint}}}):
                assert {v} < 20, "{message}"
                {b}[{v}] = {b}[{v}] {sign} T.Cast("float32", {a}[{v}, {k}])
            T.evaluate(T.call_extern("{returns}", "f", T.{literal}(3), {first}))
"""
CHOICES = {
    "dtype": ["float16", "int8"],
    "align": [64, 16],
    "scalars": ["m: T.int32, n: T.int32", "n: T.int32, m: T.int32", "m: T.int64, n: T.int32"],
    "level": [1, 2],
    "style": ["serial", "parallel", "unroll"],
    "extent": [16, 15],
    "binding": ["{i}", "15 - {i}"],
    "read": [8, 16],
    "note": [1, '"1"'],
    "index": ["int32", "int64"],
    "hint": [2, 16],
    "message": ["low", "high"],
    "sign": ["+", "-"],
    "returns": ["int32", "float32"],
    "literal": ["int32", "int64"],
    "first": ["m", "n"],
}


def written(choices, names="ABivk"):
    text = TEXT.format(**choices, **{key: f"{{{key}}}" for key in "abivk"})
    for key, name in zip("abivk", names, strict=True):
        text = text.replace(f"{{{key}}}", name)
    return script(text)


def edited_pairs(count):
    for seed in range(count):
        rng = random.Random(seed)
        choices = {key: rng.choice(values) for key, values in CHOICES.items()}
        edits = {key: rng.choice(CHOICES[key]) for key in rng.sample(sorted(CHOICES), 2)}
        yield seed, (written(choices), written(choices | edits, rng.choice(["ABivk", "PQxyz"])))


def test_random_edits():
    assert_agrees(edited_pairs(36), least=6)


def test_random_lowered_programs():
    def lower(func):
        return lowered(tvm.IRModule({"main": func}), LLVM)["main"]

    pairs = ((seed, pair) for seed, pair in schedule_pairs(16) if "Idx" not in str(pair))
    assert_agrees(((seed, tuple(map(lower, pair))) for seed, pair in pairs), least=2)


@pytest.mark.parametrize("key", sorted(CHOICES.keys() - {"level", "style"}))
def test_an_edit_is_not_lost_beside_others(key):
    plain = {name: values[0] for name, values in CHOICES.items()}
    busy = plain | {"level": 2, "style": "parallel"}
    before = tedd.snapshot(written(plain))
    known = {change.message for change in tedd.diff(before, written(busy)).changes}
    found = tedd.diff(before, written(busy | {key: CHOICES[key][1]})).changes
    assert {change.message for change in found} > known


OPS = [
    lambda a, b, r: r.choice([op.exp, op.tanh, op.nn.relu])(a),
    lambda a, b, r: r.choice([op.add, op.subtract, op.multiply])(a, b),
    lambda a, b, r: op.nn.softmax(a, axis=r.choice([0, 1])),
    lambda a, b, r: op.add(a, relax.const(r.choice([1.0, 2.0]))),
    lambda a, b, r: op.astype(op.astype(a, r.choice(["float16", "int32"])), "float32"),
    lambda a, b, r: op.split(op.concat([a, b], axis=1), 2, axis=1)[r.choice([0, 1])],
    lambda a, b, r: a,
]
DATA = [lambda a, b, r: op.add(a, relax.const(np.full(4, r.choice([1, 2]), "float32")))]


def model(recipe, names, in_dataflow, ops):
    rows = Var(names[0], "int64")
    values = [relax.Var(name, Tensor((rows, 4), "float32")) for name in names[1:]]
    builder = relax.BlockBuilder()

    def emit():
        for rng in map(random.Random, recipe):
            a, b = (values[-rng.choice([1, 1, 2])] for _ in "ab")
            values.append(builder.emit(rng.choice(ops)(a, b, rng), names[0]))
        return values[-1]

    with builder.function("main", values[:]):
        if in_dataflow:
            with builder.dataflow():
                result = builder.emit_output(emit())
        else:
            result = emit()
        builder.emit_func_output(result)
    return builder.get()


def model_pairs(count, ops):
    for seed in range(count):
        rng = random.Random(seed)
        *recipe, another = (rng.random() for _ in range(6))
        other = varied(rng, recipe, another)
        after = model(other, rng.choice(["nxy", "mpq"]), rng.random() < 0.9, ops)
        yield seed, (model(recipe, "nxy", True, ops), after)


def test_random_models():
    assert_agrees(model_pairs(100, OPS), least=15)


def test_random_models_with_data():
    assert_agrees(model_pairs(30, OPS[:1] + DATA), least=6, take=lambda live: live)


def test_a_change_that_tvmscript_does_not_print_is_told_as_such():
    (change,) = text_changes(["A[0] = 1"], ["A[0] = 1"])
    assert "no line of its TVMScript differs" in change.message


def packed_call(literal):
    x, builder = relax.Var("x", Tensor((4,), "float32")), relax.BlockBuilder()
    arguments = relax.Tuple([x, relax.ShapeExpr([2, 2]), relax.utils.convert_to_expr(literal)])
    with builder.function("main", [x]):
        builder.emit_func_output(op.call_dps_packed("f", arguments, Tensor((4,), "float32")))
    return builder.get()


@pytest.mark.parametrize(("literal", "told"), [(1.0, "1 -> 1.0"), ("1", "1 -> '1'")])
def test_a_packed_call_is_given_a_literal_of_another_type(tmp_path, literal, told):
    before, after = packed_call(1), packed_call(literal)
    assert not structural_equal(before, after)
    tedd.snapshot(after).save(saved := tmp_path / "after.json")
    (printed := tmp_path / "after.txt").write_text(after.script())
    for same in (saved, printed):
        assert tedd.diff(same, tedd.snapshot(after)).changes == ()
        (change,) = tedd.diff(tedd.snapshot(before), same).changes
        assert change.message == f"f: arg2 {told}"

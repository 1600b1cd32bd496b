"""The saved formats: files of format 1 always open, and real output keeps to the schemas."""

import json
import runpy

import jsonschema
import pytest

import tedd
from tedd.ir.printer import Printer
from tests.support import ROOT

SCHEMAS = ROOT / "docs" / "schemas"
# These files are the record of format 1. Never write them again: add a folder for a new format.
SAVED = ROOT / "tests" / "fixtures" / "format1"
FILES = sorted(path.name for path in SAVED.glob("*.json"))


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def violations(document):
    schema = read(SCHEMAS / f"{document['type'].lower()}.json")
    errors = jsonschema.Draft202012Validator(schema).iter_errors(document)
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def written(saved):
    return json.loads(saved.to_json())


def leaves(value, path=()):
    """Each plain value of a document, by its path."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("name", ["te_schedule", "tensorir_schedule", "original_tedd"])
def test_a_saved_schedule(name):
    schedule = tedd.load(SAVED / f"{name}.json")
    A, B, C = schedule.stages
    assert [stage.name for stage in (A, B, C)] == ["A", "B", "C"]
    assert [stage.placement for stage in (A, B, C)] == ["input", "at", "root"]
    assert (B.inputs, C.inputs, B.scope) == (((0, 0),), ((1, 0),), "shared")
    assert [(C.itervars[n].thread, C.itervars[n].extent) for n in C.loops] == [
        ("blockIdx.x", 16),
        ("threadIdx.x", 64),
    ]
    assert schedule.itervar(B.attach).thread == "blockIdx.x"
    assert "threadIdx.x" in tedd.draw(schedule).text


@pytest.mark.parametrize("dialect", ["te", "tensorir"])
def test_the_sizes_of_a_saved_schedule(dialect):
    schedule = tedd.load(SAVED / f"{dialect}_schedule.json")
    (kernel,), (tile,) = schedule.kernels, schedule.stages[1].outputs
    assert (schedule.dialect, schedule.ranges) == (dialect, "exact")
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == ((16, 1, 1), (64, 1, 1), 264)
    assert (tile.shape, tile.region, tile.bytes) == ((1002,), (66,), 264)
    assert [(r.factor, r.tail) for r in schedule.stages[2].relations if r.kind == "Split"] == [
        (64, 40)
    ]


@pytest.mark.parametrize("dialect", ["te", "tensorir"])
def test_a_saved_program(dialect):
    schedule = tedd.load(SAVED / f"{dialect}_program.json")
    assert "* 0.5" in Printer().body(schedule.program.body)
    assert "* 3" in Printer().body(schedule.lowered.body)
    assert [finding.code for finding in tedd.check(schedule)] == ["tail"]


def test_a_saved_relay_graph():
    graph = tedd.load(SAVED / "relay_graph.json")
    assert [part.op for part in graph.parts("fused")] == ["nn.conv2d", "nn.bias_add", "nn.relu"]
    assert [(w.name, w.role) for w in graph.weights] == [("w", "weight"), ("b", "bias")]
    assert [(out.shape, out.layout) for out in graph.outputs] == [((1, 4, 8, 8), "NCHW")]
    assert "padding=[1, 1, 1, 1]" in graph.to_relay()


def test_a_saved_relax_graph():
    graph = tedd.load(SAVED / "relax_graph.json")
    assert [(value.name, value.shape) for value in graph.inputs] == [("x", ("n", 8))]
    block = graph.kernel(graph.outputs[0]).stages[-1]
    assert [block.itervars[n].extent for n in block.loops] == ["n", 8]


def test_a_saved_trace():
    legalize, split = tedd.load(SAVED / "trace.json").steps
    assert (legalize.name, legalize.kind, legalize.source.line) == ("LegalizeOps", "pass", 2)
    assert (list(legalize.functions_before), list(legalize.functions)) == (
        ["main"],
        ["main", "relu"],
    )
    assert (split.name, split.kind, split.arguments) == ("split", "primitive", "i1, [None, 4]")
    assert [change.kind for change in split.changes] == ["split"]


@pytest.mark.parametrize("name", FILES)
def test_saving_again_loses_nothing(name):
    before, after = read(SAVED / name), written(tedd.load(SAVED / name))
    kept = dict(leaves(after))
    for path, value in leaves(before):
        assert path in kept
        reworded = name == "original_tedd.json" and path[-1] in ("range", "thread")
        assert reworded or kept[path] == value, path
    assert violations(after) == []


@pytest.mark.parametrize("name", sorted(path.stem for path in SCHEMAS.glob("*.json")))
def test_the_schemas_follow_the_model(name):
    generate = runpy.run_path(str(SCHEMAS / "generate.py"))
    schema = read(SCHEMAS / f"{name}.json")
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema == generate["schema_of"](generate["ROOTS"][name]), "run docs/schemas/generate.py"


@pytest.mark.parametrize("name", ["te_schedule.json", "relax_graph.json", "trace.json"])
def test_the_schemas_catch_an_undocumented_key(name):
    document = read(SAVED / name)
    objects = {path[:-1] for path, _ in leaves(document) if isinstance(path[-1], str)}
    for path in sorted((path for path in objects if "attrs" not in path), key=str):
        holder = document
        for key in path:
            holder = holder[key]
        holder["undocumented"] = 1
        assert violations(document), path
        del holder["undocumented"]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests" / "cases" / "relay_text").glob("*.txt")), ids=lambda p: p.stem
)
def test_relay_graphs_keep_to_the_schema(path):
    graph = tedd.load(path)
    assert violations(written(graph)) == violations(written(graph.layers())) == []


@pytest.mark.te
def test_te_schedules_keep_to_the_schema():
    from tests.cases.te_schedules import CASES

    for name, make in CASES.items():
        assert violations(written(tedd.snapshot(make(), lower=True))) == [], name


@pytest.mark.tvm
def test_tensorir_schedules_and_their_traces_keep_to_the_schema():
    from tests.cases import tensorir

    for make in (tensorir.gpu_matmul, tensorir.rfactor_sum, tensorir.symbolic_extent):
        with tedd.Trace("cuda") as trace:
            schedule = make()
        assert trace.steps
        assert violations(written(tedd.snapshot(schedule))) == violations(written(trace)) == []

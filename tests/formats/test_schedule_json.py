import json

import pytest

import tedd
from tests.cases import handmade


def edited(*path, to):
    document = holder = json.loads(handmade.schedule().to_json())
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = to
    return json.dumps(document)


def test_ids_and_paths():
    document = json.loads(handmade.schedule().to_json())
    stage = document["stages"][2]
    assert (document["type"], document["format"], document["kernels"]) == ("Schedule", 1, [])
    assert [item["id"] for item in stage["all_itervars"]] == [f"IterVar_2_{n}" for n in range(3)]
    assert stage["relations"] == [
        {"type": "Split_Relation", "id": "Split_Relation_2_0", "parent": [2, 0], "outer": [2, 1]}
        | {"inner": [2, 2], "factor": 32, "nparts": None, "tail": 4}
    ]
    expected = {"id": "Tensor_2_0", "source": [2], "shape": "[100]", "bytes": 400}
    assert expected.items() <= stage["output_tensors"][0].items()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_save_it(encoding, tmp_path):
    snapshot = handmade.schedule("卷积")
    text = json.dumps(json.loads(snapshot.to_json()), indent=2, sort_keys=True, ensure_ascii=False)
    path = tmp_path / "my (new) földer" / "s.txt"
    path.parent.mkdir()
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert tedd.load(path) == tedd.snapshot(path) == snapshot


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (handmade.schedule().to_json()[:300], "line 1, column .*cut off"),
        ("[]", "expected an object"),
        ('{"a": ' + "[" * 100_000, "nested more than 200"),
        (edited("type", to="Cake"), "at type"),
        (edited("format", to=2), "format 2.*upgrade tedd"),
        (edited("stages", to=None), "at stages: expected a list"),
        (edited("stages", 1, "name", to=7), r"stages\[1\]\.name: expected a string"),
        (edited("stages", 1, "placement", to="up"), r"stages\[1\]\.placement: expected one of"),
        (
            edited("stages", 2, "all_itervars", 1, "properties", "extent", to=[]),
            r"stages\[2\]\.all_itervars\[1\]\.properties\.extent",
        ),
        (edited("stages", 1, "attaching_to", to=[9, 0]), r"attaching_to.*\[9, 0\] leads nowhere"),
        (edited("stages", 1, "attaching_to", to=[2, 0]), "not a loop"),
        (edited("stages", 2, "attaching_to", to=[1, 0]), r"attaching_to.*cycle"),
        (edited("stages", 2, "input_tensors", to=[[-1, 0]]), r"input_tensors\[0\].*nowhere"),
        (edited("stages", 1, "input_tensors", to=[[2, 0]]), r"input_tensors.*cycle"),
        (edited("stages", 2, "output_tensors", 0, "source", to=[7]), r"\[0\]\.source"),
        (edited("stages", 2, "relations", 0, "outer", to=[2, 0]), r"relations\[0\].*cycle"),
        (edited("stages", to=[{}] * 200_001), "200,000 nodes"),
    ],
    ids=lambda value: value[-24:],
)
def test_errors_say_where(text, words, tmp_path):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(tedd.TeddError, match=f"s.json: .*{words}"):
        tedd.load(tmp_path / "s.json")

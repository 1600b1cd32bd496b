"""Writes the JSON Schemas in this folder from the model. Run it after changing a dataclass there.

The codec says how each field is written. Only the keys that the `*_json` modules add around it are
spelled out here.
"""

import ast
import dataclasses
import enum
import inspect
import itertools
import json
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tedd.formats import candidates_json, codec, ir_json, trace_json
from tedd.ir.node import IrNode
from tedd.model.culprit import Bisection
from tedd.model.graph import GraphData, Node
from tedd.model.memory import AccessFigures, MemoryFigures
from tedd.model.profile import ProfileData
from tedd.model.schedule import (
    NAMED_ENDS,
    IterVar,
    Relation,
    RelationKind,
    ScheduleData,
    Stage,
    Tensor,
)

Schema = dict[str, Any]

ROOTS = {
    "schedule": ScheduleData,
    "graph": GraphData,
    "trace": trace_json._Trace,
    "accesses": MemoryFigures,
    "profile": ProfileData,
    "culprit": Bisection,
    "candidates": candidates_json._Candidates,
}
PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def name_of(record: type) -> str:
    if issubclass(record, IrNode):
        return f"Ir{record.__name__}"
    if record is MemoryFigures:
        return "Accesses"
    if record is Bisection:
        return "Culprit"
    return record.__name__.lstrip("_").removesuffix("Data")


def descriptions(record: type) -> dict[str, str]:
    """The docstring below each field that has one."""
    body = ast.parse(inspect.getsource(record)).body[0].body
    return {
        field.target.id: " ".join(below.value.value.split())
        for field, below in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def closed_object() -> Schema:
    return {"type": "object", "additionalProperties": False, "required": [], "properties": {}}


def add(schema: Schema, key: str, value: Schema, *, required: bool = True) -> None:
    schema["properties"][key] = value
    if required:
        schema["required"].append(key)


class Definitions:
    """The schemas of the records that one root needs, by name."""

    def __init__(self) -> None:
        self.records: dict[str, Schema] = {}

    def of(self, annotation: Any) -> Schema:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation is Any:
            return {}
        if origin is tuple and arguments[-1] is ...:
            return {"type": "array", "items": self.of(arguments[0])}
        if origin is tuple:
            items = list(map(self.of, arguments))
            return {"type": "array", "prefixItems": items, "minItems": len(items), "items": False}
        if origin in (dict, Mapping):
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        if origin is typing.Literal:
            return {"enum": list(arguments)}
        if origin in (typing.Union, types.UnionType):
            if all(option in PLAIN for option in arguments):
                return {"type": [PLAIN[option] for option in arguments]}
            return {"anyOf": list(map(self.of, arguments))}
        if type(annotation) is type and issubclass(annotation, IrNode):
            return {"type": "integer", "minimum": 0}
        if dataclasses.is_dataclass(annotation):
            return self._reference(annotation)
        if issubclass(annotation, enum.Enum):
            return {"enum": [member.value for member in annotation]}
        return {"type": PLAIN[annotation]}

    def table(self) -> Schema:
        """The rows of the IR. Where a node holds another, its row has that one's position."""
        for name, kind in ir_json.NODE_TYPES.items():
            schema = self.records[name_of(kind)] = closed_object()
            add(schema, "type", {"const": name})
            self._add_fields(kind, schema)
        rows = [
            {
                "if": {"properties": {"type": {"const": name}}},
                "then": {"$ref": f"#/$defs/{name_of(kind)}"},
            }
            for name, kind in ir_json.NODE_TYPES.items()
        ]
        named = {"required": ["type"], "properties": {"type": {"enum": list(ir_json.NODE_TYPES)}}}
        self.records["Row"] = {"type": "object", **named, "allOf": rows}
        return {"type": "array", "items": {"$ref": "#/$defs/Row"}}

    def _reference(self, record: type) -> Schema:
        if name_of(record) not in self.records:
            schema = self.records[name_of(record)] = closed_object()
            self._add_fields(record, schema)
            self._add_other_keys(record, schema)
        return {"$ref": f"#/$defs/{name_of(record)}"}

    def _add_fields(self, record: type, schema: Schema) -> None:
        described = descriptions(record)
        for field in codec._fields(record):
            if field.holder and field.holder not in schema["properties"]:
                add(schema, field.holder, closed_object())
            value = self.of(field.annotation)
            required = field.always or field.default is dataclasses.MISSING
            if not required:
                value["default"] = codec.encode(field.default)
            if field.name in described:
                value["description"] = described[field.name]
            holder = schema["properties"][field.holder] if field.holder else schema
            add(holder, field.key, value, required=required)

    def _add_other_keys(self, record: type, schema: Schema) -> None:
        if record in (*ROOTS.values(), Stage, IterVar, Tensor):
            add(schema, "type", {"const": name_of(record)})
        if record in ROOTS.values():
            add(schema, "format", {"const": codec.FORMAT})
        if record in ROOTS.values() and record not in (MemoryFigures, Bisection, ProfileData):
            add(schema, ir_json.KEY, self.table(), required=False)
        if record in (Stage, IterVar, Tensor, Relation):
            add(schema, "id", self.of(str))
        if record is IterVar:
            add(schema["properties"]["properties"], "range", self.of(str))
        elif record is Tensor:
            add(schema, "source", self.of(tuple[int]))
            add(schema, "value_index", self.of(int))
            add(schema, "shape", self.of(str))
        elif record is AccessFigures:
            del schema["properties"]["node"]
        elif record is Bisection:
            add(schema, "unbounded", {"const": True}, required=False)
            add(schema, "trace", self.of(trace_json._Trace), required=False)
        elif record is Relation:
            self._name_the_ends(schema)
        elif record is trace_json._Trace:
            self._share_the_parts(schema)
        elif record is candidates_json._Candidate:
            schema["properties"]["snapshot"] = self.of(ScheduleData)

    def _share_the_parts(self, schema: Schema) -> None:
        """In a trace, a snapshot lists its stages or nodes by their positions in `parts`."""
        kinds = []
        for record, key in ((ScheduleData, "stages"), (GraphData, "nodes")):
            self.of(record)
            whole = self.records[name_of(record)]
            kinds.append(
                {**whole, "properties": {**whole["properties"], key: self.of(tuple[int, ...])}}
            )
        schema["properties"]["snapshots"] = {"type": "array", "items": {"anyOf": kinds}}
        schema["properties"]["parts"] = self.of(tuple[Stage | Node, ...])

    def _name_the_ends(self, schema: Schema) -> None:
        """A relation has `sources` and `targets`, unless the original TEDD had names for them."""
        kinds = typing.get_args(RelationKind)
        del schema["properties"]["kind"]
        schema["required"] = [
            k for k in schema["required"] if k not in ("kind", "sources", "targets")
        ]
        add(schema, "type", {"enum": [f"{kind}_Relation" for kind in kinds]})
        schema["oneOf"] = []
        for kind in kinds:
            sources, targets = NAMED_ENDS.get(kind, (["sources"], ["targets"]))
            for key in (*sources, *targets):
                schema["properties"].setdefault(key, self.of(tuple[int, int]))
            named = {"type": {"const": f"{kind}_Relation"}}
            schema["oneOf"].append({"properties": named, "required": [*sources, *targets]})


def text_of(value: Any, indent: str = "") -> str:
    """JSON with a line for each key of the format, so that a diff is easy to read."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict) or (
        '"properties"' not in flat and not all(isinstance(item, dict) for item in value.values())
    ):
        return flat
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(key)}: {text_of(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def schema_of(root: type) -> Schema:
    definitions = Definitions()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"tedd {name_of(root)}, format {codec.FORMAT}",
        **definitions.of(root),
        "$defs": definitions.records,
    }


if __name__ == "__main__":
    for name, root in ROOTS.items():
        path = Path(__file__).with_name(f"{name}.json")
        path.write_text(text_of(schema_of(root)) + "\n", encoding="utf-8")

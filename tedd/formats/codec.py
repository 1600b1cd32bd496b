"""Dataclasses to JSON values and back, driven by their type annotations.

A field is written under its own name, and only when it differs from its default. A class may
list fields in `JSON_KEYS` to have them always written, under another key, which may be nested
("properties.scope"). Reading checks every type and ignores keys that it does not know.
"""

import dataclasses
import enum
import functools
import json
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

from tedd.base import limits
from tedd.base.phrases import counted
from tedd.errors import InputError, LimitError

FORMAT = 1
"""The version of the snapshot and trace formats that this release writes."""

T = TypeVar("T")
Document = dict[str, Any]
_Reader = Callable[[Any], Any]

_JSON_NAMES: dict[Any, str] = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "null",
}


def refuse(where: str, problem: str) -> NoReturn:
    """Raise the error for a document that breaks a rule at `where` (such as "stages[2].name")."""
    raise InputError(
        f"invalid JSON at {where.lstrip('.') or 'the top level'}: {problem}; "
        "correct it there, or save the file again from its source"
    )


def parse(text: str) -> Document:
    """The JSON object in `text`, provided that this release knows its format."""
    limits.limit_json(text)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}; "
            "if the file was cut off, save it again from its source"
        ) from error
    except ValueError as error:
        refuse("a number", str(error))
    except RecursionError as error:
        raise _too_deep() from error
    if not isinstance(document, dict):
        refuse("", "expected an object that tedd saved")
    version = decode(int, document.get("format", FORMAT), "format")
    if version < 1:
        refuse("format", f"there is no format {version}")
    if version > FORMAT:
        raise InputError(
            f"the file has format {version}, and this tedd reads up to format {FORMAT}; "
            "upgrade tedd"
        )
    return document


def encode(value: Any) -> Any:
    """`value` as plain JSON data."""
    kind: Any = type(value)
    if kind in (str, int, float, bool) or value is None:
        return value
    if kind in (tuple, list):
        return [encode(item) for item in value]
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    document: Document = {}
    for field in _fields(kind):
        item = getattr(value, field.name)
        if field.always or item != field.default:
            holder = document.setdefault(field.holder, {}) if field.holder else document
            holder[field.key] = encode(item)
    return document


def decode(annotation: type[T], data: Any, where: str = "") -> T:
    """The value of type `annotation` that `data` holds; `where` is its place in the file."""
    try:
        return typing.cast(T, _reader(typing.cast(Any, annotation))(data))
    except _Mismatch as mismatch:
        refuse(where + "".join(reversed(mismatch.trail)), mismatch.problem)
    except RecursionError as error:
        raise _too_deep() from error


def _too_deep() -> LimitError:
    return LimitError(
        f"the JSON is nested more than {limits.NESTING} levels deep, which is the limit; "
        "pass a file that tedd saved"
    )


class _Mismatch(Exception):
    """Gathers its place on the way out, so that reading a good file builds no paths."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.trail: list[str] = []


def _expected(wanted: str, data: Any) -> _Mismatch:
    return _Mismatch(f"expected {wanted}, found {_JSON_NAMES[type(data)]}")


def _within(step: str | int, read: _Reader, data: Any) -> Any:
    try:
        return read(data)
    except _Mismatch as mismatch:
        mismatch.trail.append(f"[{step}]" if isinstance(step, int) else f".{step}")
        raise


class _Field(NamedTuple):
    name: str
    annotation: Any
    holder: str
    key: str
    always: bool
    default: Any


@functools.cache
def _fields(record: Any) -> tuple[_Field, ...]:
    keys = getattr(record, "JSON_KEYS", {})
    hints = typing.get_type_hints(record)
    found = []
    for field in dataclasses.fields(record):
        if field.init:
            holder, _, key = keys.get(field.name, field.name).rpartition(".")
            make = field.default_factory
            default = field.default if make is dataclasses.MISSING else make()
            always = field.name in keys
            found.append(_Field(field.name, hints[field.name], holder, key, always, default))
    return tuple(found)


@functools.cache
def _reader(annotation: Any) -> _Reader:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return lambda data: data
    if origin is tuple:
        return _tuple_reader(arguments)
    if origin in (dict, Mapping):
        return _mapping_reader(arguments[1])
    if origin is typing.Literal:
        return _choice_reader({choice: choice for choice in arguments})
    if origin in (typing.Union, types.UnionType):
        return _union_reader(arguments)
    if dataclasses.is_dataclass(annotation):
        return _record_reader(annotation)
    if issubclass(annotation, enum.Enum):
        return _choice_reader({member.value: member for member in annotation})
    return _union_reader((annotation,))


def _union_reader(options: tuple[Any, ...]) -> _Reader:
    """Any number of JSON's own types, and at most one that needs reading."""
    plain = [option for option in options if option in _JSON_NAMES]
    other = [_reader(option) for option in options if option not in _JSON_NAMES]
    accepted = {*plain, int} if float in plain else set(plain)

    def read(data: Any) -> Any:
        if type(data) in accepted:
            return data
        if other:
            return other[0](data)
        raise _expected(" or ".join(_JSON_NAMES[option] for option in plain), data)

    return read


def _choice_reader(choices: dict[Any, Any]) -> _Reader:
    def read(data: Any) -> Any:
        if type(data) not in (str, int) or data not in choices:
            listed = ", ".join(json.dumps(choice) for choice in choices)
            raise _Mismatch(f"expected one of {listed}, found {json.dumps(data)[:40]}")
        return choices[data]

    return read


def _tuple_reader(items: tuple[Any, ...]) -> _Reader:
    def read(data: Any) -> Any:
        if type(data) is not list:
            raise _expected("a list", data)
        if items[-1] is ...:
            read_item = _reader(items[0])
            return tuple([_within(n, read_item, item) for n, item in enumerate(data)])
        if len(data) != len(items):
            raise _Mismatch(f"expected {counted(len(items), 'item')}, found {len(data)}")
        return tuple([_within(n, _reader(items[n]), item) for n, item in enumerate(data)])

    return read


def _mapping_reader(values: Any) -> _Reader:
    def read(data: Any) -> Any:
        if type(data) is not dict:
            raise _expected("an object", data)
        return {key: _within(key, _reader(values), item) for key, item in data.items()}

    return read


def _record_reader(record: Any) -> _Reader:
    def read(data: Any) -> Any:
        if type(data) is not dict:
            raise _expected("an object", data)
        values = {}
        for field in _fields(record):
            holder = data.get(field.holder, {}) if field.holder else data
            step = f"{field.holder}.{field.key}" if field.holder else field.key
            if type(holder) is not dict:
                raise _Mismatch(f'expected "{field.holder}" to be an object')
            if field.key in holder:
                values[field.name] = _within(step, _reader(field.annotation), holder[field.key])
            elif field.default is dataclasses.MISSING:
                raise _Mismatch(f'the key "{step}" is missing')
        return record(**values)

    return read

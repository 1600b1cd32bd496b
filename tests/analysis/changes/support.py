"""Reading a diff briefly."""

import inspect

import tedd
from tests.texts import from_text


def told(before, after):
    return [f"{change.kind}: {change.message}" for change in tedd.diff(before, after).changes]


def cases_in(module):
    return {name: f for name, f in vars(module).items() if inspect.isgeneratorfunction(f)}


def graph(body, inputs="%x: Tensor[(4, 4), float32], %y: Tensor[(4, 4), float32]"):
    return from_text(f"fn ({inputs}) {{ {body} }}", "test.txt", None)

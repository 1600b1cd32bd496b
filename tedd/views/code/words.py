"""What each word of a line of code is, so that it can be coloured."""

import functools
import re
from collections.abc import Container
from typing import NamedTuple

from tedd.views.listing import Language
from tedd.views.prose import WordKind


class CodeWord(NamedTuple):
    text: str
    kind: WordKind | None = None


_WORD = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*")"""
    r"|(?P<number>(?:0x[\da-fA-F]+|\d+\.?\d*(?:e[-+]?\d+)?[fUL]*)(?![\w']))"
    r"|(?P<name>[%@]?\w[\w.]*'*)"
)
_COMMENTS = {"program": ("#",), "generated": ("//", ";", "/*", "#")}
_TITLES = ("block ", "stage ")
_FIRST_WORDS = {
    *("for", "if", "else", "while", "with", "where", "init", "match", "allocate", "declare"),
    *("assert", "return", "break", "continue", "input", "output", "parameter", "inlined"),
    *("weight", "constant", "gives", "then", "view", "kernel"),
}
"""They are keywords where they begin a line, and may be names anywhere else."""
_KEYWORDS = {
    "program": {"in", "and", "or", "not", "as", "True", "False"},
    "generated": {
        *("for", "if", "else", "while", "return", "void", "extern", "const", "static", "kernel"),
        *("__global__", "__shared__", "__kernel", "__local", "__global", "threadgroup"),
        *("define", "load", "store", "call", "br", "phi", "ret", "alloca", "getelementptr"),
    },
}
_THREADS = ("blockIdx", "threadIdx", "vthread", "cthread")


@functools.cache
def vocabulary(language: Language) -> dict[str, list[str]]:
    """What `viewer/words.js` needs to give the same words."""
    return {
        "comments": [*_COMMENTS[language]],
        "titles": [*_TITLES] if language == "program" else [],
        "first_words": sorted(_FIRST_WORDS),
        "keywords": sorted(_KEYWORDS[language]),
        "threads": [*_THREADS],
    }


def code_words(text: str, language: Language, values: Container[str]) -> list[CodeWord]:
    """`text` in parts. `values` has the names of buffers and values."""
    return [
        CodeWord(word.text, "value")
        if word.text in values and word.kind in (None, "number")
        else word
        for word in _words(text, language)
    ]


@functools.lru_cache(maxsize=2**14)
def _words(text: str, language: Language) -> list[CodeWord]:
    if text.startswith(_COMMENTS[language]):
        return [CodeWord(text, "remark")]
    if language == "program" and text.startswith(_TITLES) and text.endswith(":"):
        noun, _, name = text[:-1].partition(" ")
        return [CodeWord(noun, "keyword"), CodeWord(" "), CodeWord(name, "heading"), CodeWord(":")]
    words, end = [], 0
    for found in _WORD.finditer(text):
        if found.start() > end:
            words.append(CodeWord(text[end : found.start()]))
        words.append(CodeWord(found[0], _kind(found, language)))
        end = found.end()
    return [*words, CodeWord(text[end:])] if end < len(text) else words


def _kind(found: re.Match[str], language: Language) -> WordKind | None:
    if found.lastgroup != "name":
        return "number" if found.lastgroup == "number" else "string"
    word, after = found[0], found.string[found.end() : found.end() + 2]
    is_first = found.start() == 0 and word in _FIRST_WORDS and after[:1] != "[" and after != " ="
    if is_first or word in _KEYWORDS[language]:
        return "keyword"
    if word.startswith(_THREADS):
        return "thread"
    return "call" if after.startswith("(") else None

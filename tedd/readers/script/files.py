"""The modules and functions of a file, found among whatever else it holds."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tedd.base import limits
from tedd.errors import InputError, LimitError
from tedd.formats.kinds import TVMSCRIPT_DECORATOR, TVMSCRIPT_STATEMENT
from tedd.readers.script.constants import Constants, constants_among, constants_in
from tedd.readers.script.syntax import Piece, parsed, tree_of

PRINTED = "# from tvm.script import"
"""How TVM's printer starts a dump."""

_DECORATOR = re.compile(rf"@(?P<decorator>{TVMSCRIPT_DECORATOR})")
_HEAD = re.compile(r"([ \t]*)(def|class) +(\w+)(\[[\w, :.]*\])?")
_FRAME = re.compile(r'\s*File ".*", line \d')
"""The line of a traceback above the one that it quotes."""
_ASSIGNMENT = re.compile(r"[ \t]*\w+ = ")
_METADATA = re.compile(r'metadata = tvm\.ir\.load_json\(""".*?(?:"""\)|\Z)', re.DOTALL)
_LONGEST_DECORATOR = 8
_NAMESPACES = {
    f"{package}{name}": space
    for space, names in {"T": "T tir tirx", "Tx": "Tx tile", "R": "R relax", "I": "I ir"}.items()
    for name in names.split()
    for package in ("", "tvm.", "tvm.script.")
}


@dataclass
class Definition:
    """A module, or a function of one or of the file."""

    name: str
    kind: Literal["module", "primfunc", "relax"]
    namespace: str
    """What its decorator starts with, such as "T"."""
    indent: str
    start: int
    end: int
    """Of its lines, counted from 0."""
    sizes: list[str] = field(default_factory=list)
    """Its type parameters, as in `def main[n](...)`."""
    members: list["Definition"] = field(default_factory=list)


class ScriptFile:
    def __init__(self, text: str) -> None:
        # Constants' data is long, and of no use without the TVM that wrote it.
        self.lines = _METADATA.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
        self.is_printed = PRINTED in text
        self.definitions = self._found(0, len(self.lines), in_module=False)
        self._program = self._around_definitions()
        if self._program is None:
            self._refuse_interruptions()

    def piece(self, definition: Definition) -> Piece:
        return Piece("\n".join(self.lines[definition.start : definition.end]), definition.start + 1)

    def settings(self, module: Definition) -> str:
        """The statements of a module's class that are in no function."""
        ends = [module.start + 2, *(each.end for each in module.members)]
        starts = [*(each.start for each in module.members), module.end]
        lines = (line for a, b in zip(ends, starts, strict=True) for line in self.lines[a:b])
        return "\n".join(filter(None, map(str.strip, lines)))

    def _found(self, at: int, end: int, *, in_module: bool) -> list[Definition]:
        found = []
        while at < end:
            decorator = "@" in self.lines[at] and _DECORATOR.search(self.lines[at])
            if not decorator or not (each := self._definition(decorator, at, end)):
                at += 1
                continue
            if each.kind == "module" and not in_module:
                each.members = self._found(at + 1, each.end, in_module=True)
            found.append(each)
            limits.limit_nodes(len(found), "the file")
            at = each.end
        return found

    def _definition(self, decorator: re.Match[str], at: int, limit: int) -> Definition | None:
        lines, before = self.lines, self.lines[at][: decorator.start()]
        if before.lstrip().startswith("#") or (at and _FRAME.match(lines[at - 1])):
            return None
        heads = ((n, _HEAD.match(lines[n])) for n in range(at + 1, limit)[:_LONGEST_DECORATOR])
        row, head = next(((n, found) for n, found in heads if found), (at, None))
        if head is None and not before.strip():
            parsed(Piece("\n".join(lines[at : at + 2]), at + 1))  # Python says what is missing.
        if head is None or (before.strip() and row > at + 1):
            return None
        # The first line may follow a log's prefix, or lack its indentation.
        lines[at] = head[1] + lines[at][decorator.start() :]
        sizes = re.findall(r"(?:\[|, *)(\w+)", head[4] or "")
        lines[row] = lines[row].replace(head[4], " " * len(head[4]), 1) if sizes else lines[row]
        namespace, _, word = decorator["decorator"].rpartition(".")
        is_module = head[2] == "class"
        kind: Literal["module", "primfunc", "relax"]
        kind = "module" if is_module else "relax" if word == "function" else "primfunc"
        return Definition(
            head[3], kind, namespace, head[1], at, self._end(row, head[1], limit), sizes
        )

    def _end(self, head: int, indent: str, limit: int) -> int:
        """Where the lines end that are indented further than the head, or are inside a string."""
        end, in_string = head + 1, False
        inner = (f"{indent} ", f"{indent}\t")
        for at in range(head + 1, limit):
            line = self.lines[at]
            words = line.lstrip()
            if words and (in_string or not words.startswith("#")):
                if not (in_string or line.startswith(inner) or words.startswith(")")):
                    break
                end = at + 1
                in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
        return end

    def _around_definitions(self) -> list[ast.stmt] | None:
        """The rest of the file, if that is Python."""
        lines = self.lines.copy()
        for each in self.definitions:
            lines[each.start : each.end] = [""] * (each.end - each.start)
            lines[each.start] = f"{each.indent}pass"
        try:
            return tree_of("\n".join(lines))
        except (SyntaxError, LimitError):
            return None

    def _refuse_interruptions(self) -> None:
        """A log line in the middle of a dump would pass for its end."""
        ends = [each.start for each in self.definitions[1:]] + [len(self.lines)]
        for each, limit in zip(self.definitions, ends, strict=False):
            after = [n for n in range(each.end, limit) if self.lines[n].strip()][:20]
            for line in (self.lines[n] for n in after):
                if re.match(r"\s*(Traceback |def )", line):
                    break
                if line.startswith(f"{each.indent} ") and TVMSCRIPT_STATEMENT.match(line):
                    raise InputError(
                        f"invalid TVMScript at line {after[0] + 1}, column 1: it stands in the "
                        f"middle of {each.name}; take it out, or indent it"
                    )

    @property
    def is_python(self) -> bool:
        """It has no lines of a log, as far as Python's syntax tells."""
        return self._program is not None

    @property
    def is_program(self) -> bool:
        """It is Python that does more than define modules, and so is no log of dumps."""
        kinds = (ast.FunctionDef, ast.ClassDef, ast.If, ast.For, ast.With, ast.Try)
        if self._program is None:
            return False
        assigns = any(isinstance(statement, ast.Assign) for statement in self._program)
        imports = any(isinstance(each, ast.Import | ast.ImportFrom) for each in self._program)
        return (assigns and imports and not self.is_printed) or any(
            isinstance(statement, kinds) for statement in self._program
        )

    @cached_property
    def namespaces(self) -> dict[str, str]:
        """What each name for a part of TVMScript stands for."""
        found = dict(_NAMESPACES)
        for node in (part for each in self._program or () for part in ast.walk(each)):
            if isinstance(node, ast.alias) and node.asname:
                known = _NAMESPACES.get(node.name.rpartition(".")[2])
                found |= {node.asname: known} if known else {}
        for outer in self.definitions:
            for each in (outer, *outer.members):
                found[each.namespace] = {"module": "I", "primfunc": "T", "relax": "R"}[each.kind]
        return found

    @cached_property
    def constants(self) -> Constants:
        """What the file assigns to each name outside its definitions."""
        if self._program is not None:
            return constants_in(self._program)
        inside = {n for each in self.definitions for n in range(each.start, each.end)}
        lines = (line for n, line in enumerate(self.lines) if n not in inside)
        assignments = dict.fromkeys(line for line in lines if _ASSIGNMENT.match(line))
        limits.limit_nodes(len(assignments), "the file")
        return constants_among(assignments)

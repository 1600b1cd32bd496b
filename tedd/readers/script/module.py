"""One module of a file. Each function is parsed when it is first asked for."""

import ast
import hashlib
import itertools
import re
import textwrap
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

from tedd.analysis.loops.history import inferred_history
from tedd.analysis.loops.ownership import layout_of
from tedd.analysis.loops.stages import schedule_of
from tedd.base.gc_pause import gc_paused
from tedd.base.on_demand import OnDemand
from tedd.errors import InputError, TeddError, naming
from tedd.formats.pasted import excerpt_note
from tedd.ir import grammar as ir
from tedd.model.graph import GraphData
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Snapshot, State
from tedd.readers.graph_builder import build_graph
from tedd.readers.graph_terms import GraphTerm
from tedd.readers.modules import chosen_among, entry_among
from tedd.readers.script.compaction import inferred_compaction
from tedd.readers.script.constants import is_type_variable
from tedd.readers.script.excerpts import function_around
from tedd.readers.script.primfunc import read_program
from tedd.readers.script.relax import FunctionReader
from tedd.readers.script.relax_types import with_aliases
from tedd.readers.script.scope import FileFacts
from tedd.readers.script.syntax import Piece, Position, parsed

_CALLED = re.compile(r"\b(?:cls|Module)\.(\w+)|(?<![\w.])(\w+)\(")
_READ_AT_ONCE = 200_000
"""Characters of kernels: about a second's work, for which a broken one is told at once."""

AlreadyRead = dict[Hashable, Snapshot]
"""What the modules of one trace have read, so that no function is read twice."""


class FunctionText(NamedTuple):
    piece: Piece
    is_relax: bool
    is_excerpt: bool = False


@dataclass(eq=False)
class ScriptModule(State):
    source: str
    """The name of its file."""
    functions: Mapping[str, FunctionText]
    around: FileFacts
    settings: str
    """The lines of its class that are in no function."""
    library: AlreadyRead
    is_printed: bool = False
    """TVM's printer wrote it."""

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return OnDemand(self.functions, self._digest_of)

    def _digest_of(self, name: str) -> str:
        return _digest(textwrap.dedent(self.functions[name].piece.text) + self._values)

    @cached_property
    def _values(self) -> str:
        known = self.around.constants.items()
        return str([(n, ast.dump(v)) for n, v in known if v and not is_type_variable(v)])

    @cached_property
    def attributes(self) -> str:
        return self.settings and _digest(self.settings)

    @cached_property
    def default(self) -> str | None:
        graphs = [name for name, text in self.functions.items() if text.is_relax]
        return entry_among(self.functions, graphs, self._callees)

    def _callees(self, name: str) -> set[str]:
        text = self.functions[name].piece.text.replace(f"{self.around.module}.", "cls.")
        return {member or bare for member, bare in _CALLED.findall(text)}

    def chosen(self, name: str | None) -> str:
        """`name` if there is such a function, or else for None the default one."""
        with naming(self.source):
            return chosen_among(list(self.functions), name, self.default)

    def script(self, name: str) -> Sequence[str]:
        return textwrap.dedent(self.functions[name].piece.text).split("\n")

    def read(self, name: str) -> Snapshot | str:
        try:
            return self.function(name)
        except TeddError as error:  # One function must not cost the whole trace.
            return str(error)

    @gc_paused()
    def whole(self, name: str | None) -> Snapshot:
        """One function, with the kernels that it calls."""
        found = self.function(self.chosen(name))
        if isinstance(found, ScheduleData):
            return found
        kernels = self.kernels(node.callee for node in found.nodes)
        is_large = sum(len(self.functions[each].piece.text) for each in kernels) > _READ_AT_ONCE
        return replace(found, kernels=kernels if is_large else dict(kernels))

    def kernels(self, names: Iterable[str]) -> Mapping[str, ScheduleData]:
        """The PrimFuncs among `names`."""
        known = (n for n in names if n in self.functions and not self.functions[n].is_relax)
        return OnDemand(known, lambda name: cast(ScheduleData, self.function(name)))

    @gc_paused()
    def function(self, name: str) -> Snapshot:
        """One function, without its kernels. An error names the file."""
        is_relax = self.functions[name].is_relax
        key = name, self.around.release, self._graphs if is_relax else self.digests[name]
        if key not in self.library:
            with naming(self.source):
                self.library[key] = self._graph(name) if is_relax else self._schedule(name)
        return self.library[key]

    @cached_property
    def _graphs(self) -> str:
        """A graph holds the bodies of the Relax functions that it calls."""
        return _digest(" ".join(self.digests[n] for n, f in self.functions.items() if f.is_relax))

    def _tree(self, name: str, piece: Piece) -> tuple[ast.FunctionDef, Position]:
        node = function_around(piece, name) if self.functions[name].is_excerpt else parsed(piece)[0]
        if not isinstance(node, ast.FunctionDef):
            raise InputError(
                f"invalid TVMScript at line {piece.line}: a module stands inside another; "
                "take it out"
            )
        return node, Position(piece)

    def _schedule(self, name: str) -> ScheduleData:
        node, position = self._tree(name, self.functions[name].piece)
        with position.pointing():
            program, free = read_program(node, self.around, position)
        del node  # It is many times the size of the program.
        layout = layout_of(program, {})
        found = schedule_of(inferred_history(layout), name, lambda: inferred_compaction(layout))
        found = replace(found, notes=(*self._excerpt(name, [*free]), *found.notes))
        # A free size is only symbolic. Around an excerpt there may be more threads and buffers.
        if self.functions[name].is_excerpt or ir.Buffer in map(type, free.values()):
            return replace(found, is_excerpt=True, kernels=())
        return found

    def _graph(self, name: str) -> GraphData:
        known: dict[str, GraphTerm] = {}
        notes: list[str] = []
        blocks = itertools.count(1)

        def lookup(callee: str) -> GraphTerm | None:
            text = self.functions.get(callee)
            if text and text.is_relax and callee not in known:
                piece, aliases = with_aliases(text.piece)
                node, position = self._tree(callee, piece)
                around = replace(self.around, constants={**self.around.constants, **aliases})
                reader = FunctionReader(around, position, blocks, is_excerpt=text.is_excerpt)
                with position.pointing():
                    known[callee] = reader.function(node)
                notes.extend(self._excerpt(callee, [*reader.terms.free]))
            return known.get(callee)

        root = lookup(name)
        assert root is not None
        return replace(build_graph(root, name, lookup, "relax").graph, notes=tuple(notes))

    def _excerpt(self, name: str, free: Sequence[str]) -> list[str]:
        if free:
            return [excerpt_note(free)]
        return [excerpt_note(())] if self.functions[name].is_excerpt else []


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

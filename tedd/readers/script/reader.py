"""The dumps of a file of TVMScript, and the module to take from each."""

import ast
import re
from collections.abc import Sequence

from tedd.formats.pasted import Dump, runs_of
from tedd.readers.modules import module_to_take
from tedd.readers.script.excerpts import excerpt_in
from tedd.readers.script.files import PRINTED, Definition, ScriptFile
from tedd.readers.script.module import AlreadyRead, FunctionText, ScriptModule
from tedd.readers.script.scope import FileFacts, Release, release_of
from tedd.readers.script.syntax import OnlyRunning

_RELAX = re.compile(r"\bR\.\w|\bcls\.")
_MACRO = re.compile(r"^def (\w+)", re.MULTILINE)
_TYPE_VARIABLE = ast.Call(ast.Name("TypeVar"), [], [])


class ScriptReader:
    def __init__(self, text: str, source: str, library: AlreadyRead | None = None) -> None:
        self.file, self._source, self._release = ScriptFile(text), source, release_of(text)
        self._library = {} if library is None else library
        definitions = self.file.definitions
        self.dumps = [definitions[run] for run in runs_of([each.name for each in definitions])]
        """Each starts where a name is defined again. An excerpt has none."""
        lacks_constants = "metadata[" in text and "load_json(" not in text
        self.is_runnable = bool(definitions) and self.file.is_python and not lacks_constants

    def logged(self, dumps: Sequence[Sequence[Definition]]) -> list[Dump[ScriptModule]]:
        """The module of each dump, with the lines of the log above it."""
        ends = [0, *(dump[-1].end for dump in dumps)]
        found = []
        for dump, end in zip(dumps, ends, strict=False):
            # A report may quote two releases, and each prints its own imports.
            text = "\n".join(self.file.lines[end : dump[-1].end])
            release = release_of(text) if PRINTED in text else self._release
            module, _ = self._chosen(dump, None, release)
            found.append(Dump(module, self.file.lines[end : dump[0].start], dump[0].start + 1))
        return found

    def module(self, function: str | None) -> tuple[ScriptModule, str | None]:
        """That of a file with one dump, and the function to read from it.

        Bare functions make one module. Of several modules, `function` names one, as "After" or
        "After.main".
        """
        if len(self.dumps) > 1:
            again = self.dumps[1][0]
            raise OnlyRunning(
                f"line {again.start + 1}: it defines {again.name} more than once, and only Python "
                "can tell which counts; save one in a file of its own, or give the command --exec"
            )
        if self.dumps:
            return self._chosen(self.dumps[0], function, self._release)
        piece = excerpt_in(self.file.lines)
        text = FunctionText(piece, bool(_RELAX.search(piece.text)), is_excerpt=True)
        around = FileFacts(self._release, {}, self.file.namespaces)
        return ScriptModule(self._source, {"main": text}, around, "", self._library), function

    def _chosen(
        self, dump: Sequence[Definition], function: str | None, release: Release
    ) -> tuple[ScriptModule, str | None]:
        modules = {each.name: each for each in dump if each.kind == "module"}
        bare = {each.name: each for each in dump if each.kind != "module"}
        name, function = module_to_take(list(modules), list(bare), function)
        members = {m.name: m for m in modules[name].members} if name else bare
        functions = {
            key: FunctionText(self.file.piece(members[key]), members[key].kind == "relax")
            for key in sorted(members)
        }
        sizes = {size: _TYPE_VARIABLE for each in members.values() for size in each.sizes}
        settings = self.file.settings(modules[name]) if name else ""
        own = {**dict.fromkeys(_MACRO.findall(settings)), **sizes}
        constants = {**self.file.constants, **own} if own else self.file.constants
        around = FileFacts(release, constants, self.file.namespaces, name, functions)
        found = ScriptModule(
            self._source, functions, around, settings, self._library, self.file.is_printed
        )
        return found, function

"""The statements of a PrimFunc that give something a name."""

import ast
from dataclasses import replace

from tedd.analysis.loops.memory import pointer_in
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant, dtype_of
from tedd.ir.tiles import ID_WORDS
from tedd.readers.script import buffers, layouts, tiles
from tedd.readers.script.arithmetic import expression, region
from tedd.readers.script.blocks import BlockDraft, iterators_in
from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.intrinsics import OF_ANY_DTYPE
from tedd.readers.script.syntax import NeedsPython, Unreadable
from tedd.readers.script.values import (
    Arguments,
    Meaning,
    Scalar,
    Typed,
    as_buffer,
    as_dtype,
    as_text,
    as_tuple,
    expect,
    setting,
)

_SCOPES = {"alloc_shared": "shared", "alloc_local": "local"}
_SCALARS = {"shared_scalar": "shared", "local_scalar": "local", "alloc_scalar": None}
_SCALAR_LAYOUT = layouts.default_layout([ir.Int(1, "int32")])
_NULL = ir.Call("reinterpret", (ir.Int(0, "int32"),), "handle")


def name_of(target: ast.expr | None) -> str:
    if target is not None and not isinstance(target, ast.Name):
        raise NeedsPython(target)
    return target.id if target else "_"


def names_of(target: ast.expr | None) -> list[str]:
    listed = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    return [name_of(each) for each in listed]


class Declarations:
    def __init__(self, values: Evaluator, *, is_laid_out: bool) -> None:
        self.values, self.scope, self.release = values, values.scope, values.around.release
        self.is_laid_out = is_laid_out
        self.parameters: list[ir.Buffer | ir.Var] = []
        self.blocks = [BlockDraft("root")]
        """Those that are open, the innermost last."""
        self.spans: dict[ir.Expr, ir.Span] = {}
        self.awaited: set[Meaning] = set()
        """What was only declared, and a loop, a let or an allocation may yet bind."""
        self.threads: dict[ir.Var, str] = {}
        self._scopes: dict[ir.Expr, str] = {}
        """Where each pointer points. A buffer that shares one has its scope, stated or not."""

    def setting(self, value: Meaning) -> ir.Expr:
        return setting(tiles.regions_in(value), "int" if self.release.has_tirx else "int32")

    def entries(self, value: Meaning) -> tuple[ir.Entry, ...]:
        held = self.setting(expect(value or {}, dict, "a dict")).operands
        return tuple(entry for entry in held if isinstance(entry, ir.Entry))

    def buffer(self, name: str, given: Arguments, *, is_matched: bool = False) -> ir.Buffer:
        size, scope = self.values.size, self.scope
        found = buffers.declared(name, given, scope, size, is_laid_out=self.is_laid_out)
        known = self.scope.visible.get(name)
        if isinstance(known, ir.Buffer) and known in self.awaited:
            found = replace(found, data=known.data)
        if is_matched and given.get(7, "offset_factor") and given.get(4, "elem_offset") is None:
            dtype = dtype_of(found.shape[0]) if found.shape else "int32"
            found = replace(found, offset=scope.new_var(f"{name}_elem_offset", dtype))
        return found

    def made(self, target: ast.expr | None, call: ast.Call) -> ir.Statements | None:
        """The statements for `target = call`; None if the call only gives a value."""
        word = self.values.word(call.func)[1]
        if not word and isinstance(call.func, ast.Attribute) and call.func.attr in layouts.VIEWS:
            parent = as_buffer(self.values.value(call.func.value))
            view = layouts.viewed(parent, call.func.attr, self.values.arguments(call))
            name = name_of(target)
            view = replace(view, name=name, data=self.scope.new_var(name, "handle"))
            data = _NULL if view.address else buffers.address(parent, self.release)
            return (ir.Declare(self.bound(view), data),)
        if word.startswith("axis."):
            self._iterators(names_of(target), word[5:], self.values.arguments(call))
            return ()
        if word in ID_WORDS:
            given = self.values.arguments(call)
            dtype = as_dtype(given.get(None, "dtype") or "int32")
            ids = [self.scope.bind_var(name, dtype) for name in names_of(target)]
            return (tiles.scope_ids(word, ids, given),)
        if word not in _DECLARING:
            return None
        return _DECLARING[word](self, name_of(target), self.values.arguments(call), word) or ()

    def let(self, name: str, value: Meaning, typed: Typed | None = None) -> ir.Let:
        dtype, scope = (typed.dtype, typed.scope) if typed else ("", "")
        held = expression(value, dtype or "int32")
        if dtype and isinstance(held, ir.Call) and (not held.dtype or held.name in OF_ANY_DTYPE):
            held = replace(held, dtype=dtype)
        stated = dtype or ("handle" if isinstance(held, ir.Text) else dtype_of(held))
        return ir.Let(self.pointing(self.variable(name, stated), scope), held)

    def pointing(self, var: ir.Var, scope: str) -> ir.Var:
        if scope:
            self._scopes[var] = scope
        return var

    def variable(self, name: str, dtype: str) -> ir.Var:
        """One that is named before it is bound, as by a pragma, was declared there."""
        known = self.scope.visible.get(name)
        if isinstance(known, ir.Var) and known in self.awaited and known.dtype == dtype:
            return known
        return self.scope.bind_var(name, dtype)

    def scalar(self, name: str, dtype: str, scope: str = "local") -> ir.Allocate:
        stated = {"scope": scope, "layout": _SCALAR_LAYOUT}
        return ir.Allocate(self.bound(self.buffer(name, Arguments(name, [(1,), dtype], stated))))

    def bound(self, buffer: ir.Buffer) -> ir.Buffer:
        is_scalar = buffer.layout is _SCALAR_LAYOUT
        self.scope.bind(buffer.name, Scalar(buffer) if is_scalar else buffer)
        if not is_scalar:  # A scalar is printed with no scope.
            self.pointing(buffer.data, buffer.scope)
        return buffer

    def _iterators(self, names: list[str], kind: str, given: Arguments) -> None:
        found = iterators_in(kind, given, self.spans)
        if len(found) != len(names):
            raise Unreadable(f"{given.name} gives {len(found)} iterators, and not {len(names)}")
        for name, (span, number, value) in zip(names, found, strict=True):
            var = self.scope.bind_var(name, dtype_of(span.extent) or "int32")
            self.spans[var] = span
            self.blocks[-1].iterators.append(ir.Domain(var, span, number, value))

    def _match(self, name: str, given: Arguments, _: str) -> None:
        source = given.need(0, "param")
        is_parameter = isinstance(source, ir.Var)
        named = dict(given.named)
        if not is_parameter and given.get(1, "shape") is None:
            whole = region(source)
            named |= {"shape": tuple(span.extent for span in whole.spans)}
            named.setdefault("dtype", whole.buffer.dtype)
        buffer = self.buffer(name, Arguments(given.name, given.listed[1:], named), is_matched=True)
        buffer = self._sharing(buffer, given.get(3, "data"))
        if not is_parameter:
            self.blocks[-1].matches.append(ir.Match(buffer, region(source)))
        elif source in self.parameters:
            self.parameters = [buffer if each is source else each for each in self.parameters]
        else:
            raise Unreadable(f"{given.name} takes a parameter that has no buffer yet, or a region")
        self.bound(buffer)

    def _sharing(self, buffer: ir.Buffer, data: Meaning) -> ir.Buffer:
        if data is None:
            return buffer
        pointer = expect(pointer_in(expression(data)), ir.Var, "a pointer")
        return replace(self._placed(buffer, pointer), data=pointer)

    def _placed(self, buffer: ir.Buffer, data: ir.Expr) -> ir.Buffer:
        match data:
            case ir.Call("address_of", [ir.Load(whole)]):
                data = whole.data
        return replace(buffer, scope=self._scopes.get(pointer_in(data), buffer.scope))

    def _undeclared(self, name: str, given: Arguments, _: str) -> None:
        self.awaited.add(self.bound(self._sharing(self.buffer(name, given), given.get(2, "data"))))

    def _allocated(self, name: str, given: Arguments, word: str) -> ir.Statements:
        if word in _SCOPES:
            given = Arguments(given.name, given.listed, {"scope": _SCOPES[word], **given.named})
        buffer = self.bound(self._sharing(self.buffer(name, given), given.get(2, "data")))
        if word == "sblock_alloc_buffer" or not self.release.has_tirx:
            self.blocks[-1].allocations.append(buffer)
            return ()
        return (ir.Allocate(buffer, (), self.entries(given.get(None, "annotations"))),)

    def _scalar(self, name: str, given: Arguments, word: str) -> ir.Statements:
        scope = _SCALARS[word] or as_text(given.get(1, "scope") or "global")
        return (self.scalar(name, as_dtype(given.get(0, "dtype") or "float32"), scope),)

    def _declared(self, name: str, given: Arguments, word: str) -> ir.Statements:
        if word == "decl_scalar":
            given = Arguments(
                given.name, [(1,), *given.listed], {"layout": _SCALAR_LAYOUT, **given.named}
            )
        buffer, data = self.buffer(name, given), given.get(2, "data")
        if not self.release.has_scalars:
            buffer = self._sharing(buffer, data)
        elif data is not None:
            buffer = self._placed(buffer, expression(data))
        self.bound(buffer)
        if data is not None:
            return (ir.Declare(buffer, expression(data)),)
        if self.release.has_tirx:
            return (ir.Declare(buffer, _NULL) if buffer.scope == "tmem" else ir.Allocate(buffer),)
        memory = ir.Buffer(name, buffer.data, buffer.dtype, buffer.shape, buffer.scope)
        return ir.Allocate(memory), ir.Declare(buffer, buffer.data)

    def _pointer(self, name: str, given: Arguments, word: str) -> ir.Statements:
        """Before 0.24, an allocation has only a pointer."""
        entries = self.entries(given.get(None, "annotations"))
        if word == "allocate_const":
            shape, scope = given.need(2, "extents"), "global"
            entries += (ir.Entry("data", self.setting(given.need(0, "data"))),)
        else:
            shape, scope = given.need(0, "extents"), as_text(given.get(2, "scope") or "global")
            entries += _condition(given.get(3, "condition"))
        dtype, extents = as_dtype(given.need(1, "dtype")), tuple(map(expression, as_tuple(shape)))
        pointer = self.pointing(self.variable(name, "handle"), scope)
        return (ir.Allocate(ir.Buffer(name, pointer, dtype, extents, scope), (), entries),)

    def realized(self, given: Arguments) -> ir.Allocate:
        part = region(given.need(0, "buffer_slice"))
        return ir.Allocate(part.buffer, part.spans, _condition(given.get(2, "condition")))

    def _let(self, name: str, given: Arguments, _: str) -> ir.Statements:
        value, var = given.need(0, "value"), given.get(None, "var")
        if var is not None:
            return (ir.Let(expect(var, ir.Var, "a variable"), expression(value)),)
        stated = given.get(1, "type_annotation")
        return (self.let(name, value, stated if isinstance(stated, Typed) else None),)

    def _thread(self, name: str, given: Arguments, _: str) -> None:
        var = self.scope.bind_var(name, as_dtype(given.get(1, "dtype") or "int32"))
        self.threads[var] = as_text(given.need(0, "thread_tag"))

    def _alias(self, name: str, given: Arguments, _: str) -> None:
        self.scope.bind(name, given.need(0, "value"))


def _condition(value: Meaning) -> tuple[ir.Entry, ...]:
    if value is None or constant(expression(value)) == 1:
        return ()
    return (ir.Entry("condition", expression(value)),)


_DECLARING = {
    "match_buffer": Declarations._match,
    "env_thread": Declarations._thread,
    "meta_var": Declarations._alias,
    **dict.fromkeys(("Buffer", "buffer_decl"), Declarations._undeclared),
    **dict.fromkeys(("alloc_buffer", "sblock_alloc_buffer", *_SCOPES), Declarations._allocated),
    **dict.fromkeys(_SCALARS, Declarations._scalar),
    **dict.fromkeys(("decl_buffer", "decl_scalar"), Declarations._declared),
    **dict.fromkeys(("allocate", "allocate_const"), Declarations._pointer),
    **dict.fromkeys(("LetStmt", "Bind", "bind"), Declarations._let),
}

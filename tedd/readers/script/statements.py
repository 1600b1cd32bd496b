"""The statements of a PrimFunc's text, in the IR."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from tedd.base.limits import limit_nesting, limit_nodes
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant, dtype_of
from tedd.ir.tiles import composed
from tedd.readers.script import arithmetic, intrinsics, tiles
from tedd.readers.script.arithmetic import expression, operation, region
from tedd.readers.script.blocks import BlockDraft
from tedd.readers.script.declarations import Declarations, name_of, names_of
from tedd.readers.script.expressions import dotted, op_of
from tedd.readers.script.syntax import NeedsPython, Position, Unreadable, quoted
from tedd.readers.script.values import (
    Arguments,
    Meaning,
    Scalar,
    Typed,
    as_buffer,
    as_text,
    as_tuple,
    expect,
    record,
)

_Wrap = Callable[[ir.Statements], ir.Statements]

_STYLES: dict[str, ir.Style] = {
    "range": "range",
    "serial": "range",
    "parallel": "parallel",
    "vectorized": "vectorized",
    "unroll": "unrolled",
    "thread_binding": "bound",
}
_OPENING = ("launch_thread", "attr", "realize", "hint", "device_entry")
"""Written as a plain statement, each of these holds all that follows it."""
_ZERO = ir.Int(0, "int32")
_NOTHING = ir.Evaluate(_ZERO)


class StatementReader:
    def __init__(self, function: ast.FunctionDef, names: Declarations, position: Position) -> None:
        self._function = function
        self.names, self.values, self.scope = names, names.values, names.scope
        self.position = position
        self.attributes: dict[Meaning, Meaning] = {}
        self._count = 0

    def body(self, nodes: Sequence[ast.stmt], depth: int) -> ir.Statements:
        limit_nesting(depth, "the function")
        mark = self.scope.mark()
        found: list[ir.Stmt] = []
        for n, node in enumerate(nodes):
            self.position.line = node.lineno
            self._count += 1
            limit_nodes(self._count, "the function")
            if wrap := self._opened(node):
                found += wrap(self.body(nodes[n + 1 :], depth + 1))
                break
            made = self._statement(node, depth)
            is_scoped = isinstance(node, ast.With) and len(made) > 1 and n + 1 < len(nodes)
            found += [ir.Scope(made)] if is_scoped else made
        self.scope.forget_since(mark)
        return tuple(found) or (_NOTHING,)

    def _opened(self, node: ast.stmt) -> _Wrap | None:
        if not isinstance(node, ast.Expr | ast.Assign) or not isinstance(node.value, ast.Call):
            return None
        if self.values.word(node.value.func)[1] not in _OPENING:
            return None
        return self._frame(node.value, node.targets[0] if isinstance(node, ast.Assign) else None)

    def _statement(self, node: ast.stmt, depth: int) -> ir.Statements:
        values = self.values
        match node:
            case ast.Assign([target], value):
                return self._assigned(target, value)
            case ast.Expr(ast.Call() as call):
                return self._called(call)
            case ast.For(target, ast.Call() as call, body, []):
                return self._loops(names_of(target), call, body, depth)
            case ast.With(items, body):
                mark = self.scope.mark()
                wraps = [self._frame(item.context_expr, item.optional_vars) for item in items]
                found = self.body(body, depth + len(wraps))
                for wrap in reversed(wraps):
                    found = wrap(found)
                self.scope.forget_since(mark)
                return found
            case ast.If(test, body, orelse):
                condition = values.value(test)
                if isinstance(condition, bool):
                    taken = body if condition else orelse
                    return self.body(taken, depth + 1) if taken else ()
                then = self.body(body, depth + 1)
                otherwise = ir.Else(self.body(orelse, depth + 1)) if orelse else None
                return (ir.If(expression(condition), then, otherwise),)
            case ast.While(test, body, []):
                return (ir.While(values.expr(test), self.body(body, depth + 1)),)
            case ast.AnnAssign(ast.Name(name), annotation, value):
                return self._annotated(name, annotation, value and values.value(value))
            case ast.AugAssign(target, op, value):
                place = values.value(target)
                return (_store(place, operation(op_of(op, node), place, values.value(value))),)
            case ast.Assert(test, message):
                return (_assertion(values.value(test), message and values.value(message)),)
            case ast.Return(value):
                result = values.expr(value) if value else None
                if result is None or self.names.release.has_scalars:
                    return (ir.Jump("return", result),)
                return (ir.Evaluate(ir.Call("ret", (result,), dtype_of(result))),)
            case ast.Break() | ast.Continue():
                return (ir.Jump("break" if isinstance(node, ast.Break) else "continue"),)
            case ast.Pass() | ast.Expr(ast.Constant(str() | None)):
                return ()
            case ast.Expr(ast.Constant(value)) if value is Ellipsis:
                raise Unreadable("`...` stands for statements that were left out")
            case ast.Expr(value):
                return (ir.Evaluate(values.expr(value)),)
        raise NeedsPython(node)

    def _assigned(self, target: ast.expr, node: ast.expr) -> ir.Statements:
        if isinstance(target, ast.Subscript):
            return (_store(self.values.value(target), self.values.value(node)),)
        if isinstance(node, ast.Call) and (made := self.names.made(target, node)) is not None:
            return made
        if isinstance(node, ast.Name) and name_of(target) == "cls":
            return ()
        value, names = self.values.value(node), names_of(target)
        parts = (value,) if isinstance(target, ast.Name) else as_tuple(value)
        if len(parts) != len(names):
            raise Unreadable(f"{quoted(node)} gives {len(parts)} values, and not {len(names)}")
        return tuple(s for pair in zip(names, parts, strict=True) for s in self._named(*pair))

    def _named(self, name: str, value: Meaning) -> ir.Statements:
        known = self.scope.visible.get(name)
        if isinstance(value, Typed):
            var = self.values.sizes.get(name) or self.scope.new_var(name, value.dtype)
            self.scope.bind(name, self.names.pointing(var, value.scope))
            self.names.awaited.add(var)
        elif isinstance(known, ir.Var) and known in self.names.awaited:
            return (self.names.let(name, value, Typed(known.dtype)),)
        elif isinstance(known, Scalar):
            return (_store(known, value),)
        elif isinstance(value, tuple | dict | ir.Buffer | ir.Opaque):
            self.scope.bind(name, value)
        else:
            return self._variable(name, value, Typed(""))
        return ()

    def _variable(self, name: str, value: Meaning, typed: Typed) -> ir.Statements:
        held = None if value is None else expression(value, typed.dtype or "int32")
        dtype = typed.dtype or (dtype_of(held) if held else "")
        if held is not None and (not self.names.release.has_scalars or dtype in ("", "handle")):
            return (self.names.let(name, held, Typed(dtype, typed.scope)),)
        is_shared = held is None and name in self._in_shared
        allocation = self.names.scalar(name, dtype, "shared" if is_shared else "local")
        return (allocation, *([_store(Scalar(allocation.buffer), held)] if held else []))

    @cached_property
    def _in_shared(self) -> set[str]:
        """A scalar is printed with no scope, which only the use of its address tells."""
        found: set[str] = set()
        for node in ast.walk(self._function):
            match node:
                case ast.Call(ast.Attribute(_, "cvta_generic_to_shared"), [pointer]):
                    held = pointer.args[:1] if isinstance(pointer, ast.Call) else [pointer]
                    found.update(name for each in held for name in dotted(each)[:1])
        return found

    def _annotated(self, name: str, annotation: ast.expr, value: Meaning) -> ir.Statements:
        match annotation:
            case ast.Attribute(_, "let"):
                return (self.names.let(name, value),)
            case ast.Subscript(ast.Attribute(_, "let"), inner):
                typed = expect(self.values.value(inner), Typed, "a type")
                return (self.names.let(name, value, typed),)
        return self._variable(name, value, expect(self.values.value(annotation), Typed, "a type"))

    def _called(self, call: ast.Call) -> ir.Statements:
        space, word = self.values.word(call.func)
        block = self.names.blocks[-1]
        if space == "Tx" and not tiles.is_primitive(word):
            word = f"tile.{word}"
        if tiles.is_primitive(word):
            return (tiles.primitive(word, self.values.arguments(call)),)
        match word:
            case "reads" | "writes":
                listed = [each for a in self.values.arguments(call).listed for each in as_tuple(a)]
                block.regions[word] = tuple(map(region, listed))
            case "where":
                block.predicate = expression(self.values.arguments(call).need(0, "predicate"))
            case "block_attr" | "sblock_attr" | "func_attr":
                stated = expect(self.values.arguments(call).need(0, "attrs"), dict, "a dict")
                (self.attributes if word == "func_attr" else block.annotations).update(stated)
            case "evaluate":
                return (ir.Evaluate(expression(self.values.arguments(call).need(0, "value"))),)
            case "buffer_store":
                given = self.values.arguments(call)
                return (_stored_at(given.need(0), given.need(2), given.need(1), given),)
            case "" if isinstance(call.func, ast.Attribute) and call.func.attr == "vstore":
                given, buffer = self.values.arguments(call), self.values.value(call.func.value)
                return (_stored_at(buffer, given.need(0), given.need(1), given),)
            case "func_name" | "preflattened_buffer":
                pass
            case _:
                made = self.names.made(None, call)
                return (ir.Evaluate(self.values.expr(call)),) if made is None else made
        return ()

    def _loops(
        self, names: list[str], call: ast.Call, nodes: list[ast.stmt], depth: int
    ) -> ir.Statements:
        word = "range" if dotted(call.func) == ["range"] else self.values.word(call.func)[1]
        if word != "grid" and word not in _STYLES:
            raise NeedsPython(call)
        given = self.values.arguments(call)
        if word == "grid":
            ends = [each if isinstance(each, tuple) else (0, each) for each in given.listed]
            spans = [arithmetic.span_between(*(0, 0, *each)[-2:]) for each in ends]
            loops = [ir.For(ir.Var("", ""), span, ()) for span in spans]
        else:
            loops = [self._loop(word, given)]
        listed = names[0] if len(names) == 1 < len(loops) else None
        names = [f"{listed}_{n}" for n in range(len(loops))] if listed else names
        if len(loops) != len(names):
            raise Unreadable(f"{given.name} gives {len(loops)} loops, and not {len(names)}")
        mark, variables = self.scope.mark(), []
        for name, loop in zip(names, loops, strict=True):
            variables.append(self.names.variable(name, dtype_of(loop.span.extent) or "int32"))
            self.names.spans[variables[-1]] = loop.span
        if listed:
            self.scope.bind(listed, tuple(variables))
        body = self.body(nodes, depth + len(loops))
        self.scope.forget_since(mark)
        for var, loop in zip(reversed(variables), reversed(loops), strict=True):
            body = (ir.For(var, loop.span, body, *loop.values[3:]),)
        return body

    def _loop(self, word: str, given: Arguments) -> ir.For:
        """One with no variable and no body yet."""
        ends, thread = list(given.listed), given.get(None, "thread")
        if word == "thread_binding" and thread is None and ends:
            thread = ends.pop()
        ends += [given.named[key] for key in ("start", "stop") if key in given.named]
        if not ends:
            raise Unreadable(f"{given.name} lacks its extent")
        span = arithmetic.span_between(*(ends[:2] if len(ends) > 1 else (0, ends[0])))
        stated = ends[2] if len(ends) > 2 else given.get(None, "step")
        step = None if stated is None else expression(stated, dtype_of(span.extent))
        annotations = dict(expect(given.get(None, "annotations") or {}, dict, "a dict"))
        if (unroll := given.get(None, "unroll")) is not None:
            annotations["pragma_unroll" if unroll else "disable_unroll"] = unroll or True
        return ir.For(
            ir.Var("", ""),
            span,
            (),
            _STYLES[word],
            as_text(thread) if word == "thread_binding" else None,
            None if step is None or constant(step) == 1 else step,
            self.names.entries(annotations),
        )

    def _frame(self, call: ast.expr, target: ast.expr | None) -> _Wrap:
        """Enter what a `with` opens. The result puts it around its body."""
        if not isinstance(call, ast.Call) or not (word := self.values.word(call.func)[1]):
            raise NeedsPython(call)
        if (made := self.names.made(target, call)) is not None:
            return lambda body: (*made, *body)
        given = self.values.arguments(call)
        match word:
            case "block" | "sblock":
                self.names.blocks.append(BlockDraft(as_text(given.get(0, "name") or "")))
                return lambda body: (self.closed(body),)
            case "init":
                return self._init
            case "launch_thread":
                loop = self._launched(name_of(target), given)
                return lambda body: (replace(loop, body=body),)
            case "attr" | "hint" | "device_entry":
                return self._attributes(word, given)
            case "compose_op" | "tile.compose_op":
                return lambda body: (composed(tiles.settings_of(given.named), body),)
            case "Assert":
                return lambda body: (_assertion(given.need(0), given.get(1)), *body)
            case "let":
                var = expect(given.need(0), ir.Var, "a variable")
                return lambda body: (ir.Let(var, expression(given.need(1))), *body)
            case "realize":
                held, scope = self.names.realized(given), given.get(1, "storage_scope")
                if scope is None:
                    return lambda body: (held, *body)
                stated = ir.Text(as_text(scope))
                return lambda body: (ir.Attr("realize_scope", held.buffer, stated, (held, *body)),)
        if target is not None:
            raise NeedsPython(call)
        args = tuple(map(intrinsics.argument, given.listed))
        what = record(word, {"args": args, "options": tiles.regions_in(dict(given.named))})
        return lambda body: (ir.Unknown(what, body),)

    def closed(self, body: ir.Statements) -> ir.Block:
        """The innermost open block, around its body."""
        draft = self.names.blocks.pop()
        return draft.finished(body, self.names.entries(draft.annotations))

    def _init(self, body: ir.Statements) -> ir.Statements:
        self.names.blocks[-1].init = body
        return ()

    def _launched(self, name: str, given: Arguments) -> ir.For:
        thread, extent = given.need(0, "thread"), expression(given.need(1, "extent"))
        if isinstance(thread, str):
            var = self.scope.bind_var(name, dtype_of(extent))
        else:
            var = expect(thread, ir.Var, "a thread")
            thread = self.names.threads.get(var) or var.name
            if var.dtype != dtype_of(extent):  # The text of `T.env_thread` leaves that out.
                var = replace(var, dtype=dtype_of(extent))
                self.scope.bind(var.name, var)
        self.names.spans[var] = span = ir.Span(_ZERO, extent)
        return ir.For(var, span, (), "launched", thread)

    def _attributes(self, word: str, given: Arguments) -> _Wrap:
        about = given.get(0, "node")
        stated: list[tuple[Meaning, Meaning, Meaning]]
        if word == "hint":
            stated = [("tirx_hint", {**given.named, **({"message": about} if about else {})}, 1)]
        elif word == "device_entry":
            stated = [("tirx.device_entry", 0, True)]
        elif isinstance(about, dict) and len(given.listed) == 1:
            stated = [(key, 0, value) for key, value in about.items()]
        else:
            stated = [(given.need(1, "attr_key"), about, given.need(2, "value"))]
        limit_nesting(len(stated), "the function")
        heads = [(as_text(key), self._subject(node), expression(v)) for key, node, v in stated]

        def wrap(body: ir.Statements) -> ir.Statements:
            for key, subject, value in reversed(heads):
                body = (ir.Attr(key, subject, value, body),)
            return body

        return wrap

    def _subject(self, node: Meaning) -> ir.Expr:
        if isinstance(node, ir.Buffer) and not self.names.release.has_scalars:
            return node
        return self.names.setting(node)


def _store(place: Meaning, value: Meaning) -> ir.Store:
    element = expect(expression(place), ir.Load, "an element of a buffer")
    held = expression(value, element.dtype)
    if isinstance(held, ir.Call) and (not held.dtype or held.name in intrinsics.OF_ANY_DTYPE):
        held = replace(held, dtype=element.dtype)
    return ir.Store(
        element.buffer, element.indices, arithmetic.cast(element.dtype or dtype_of(held), held)
    )


def _stored_at(buffer: Meaning, indices: Meaning, value: Meaning, given: Arguments) -> ir.Store:
    whole, mask = as_buffer(buffer), given.get(None, "predicate")
    store = _store(arithmetic.load(whole, arithmetic.indices_of(whole, as_tuple(indices))), value)
    return store if mask is None else replace(store, mask=expression(mask))


def _assertion(test: Meaning, message: Meaning) -> ir.Assert:
    parts = (part for item in as_tuple(message) for part in as_tuple(item))
    return ir.Assert(expression(test), tuple(map(expression, parts)))

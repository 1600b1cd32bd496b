"""The expressions of a Relax function's text, as terms."""

import ast
from collections.abc import Sequence

from tedd.base import limits
from tedd.ir.dtypes import is_boolean, is_integer
from tedd.model.graph_type import Type
from tedd.readers import graph_terms as terms
from tedd.readers.graph_terms import GraphTerm
from tedd.readers.script.expressions import Evaluator
from tedd.readers.script.relax_types import LITERALS, TypeReader, argument, items_of
from tedd.readers.script.scope import NameTable
from tedd.readers.script.syntax import NeedsPython, Unreadable
from tedd.readers.script.values import as_dtype, as_number, as_text

ARGUMENTS = {
    op: tuple(names.split())
    for ops, names in {
        "add subtract multiply divide floor_divide floor_mod mod power minimum maximum": "x1 x2",
        "equal not_equal less less_equal greater greater_equal": "x1 x2",
        "arange": "start end step",
        "assert_op print": "vals",
        "broadcast_to collapse_sum_to reshape": "x shape",
        "builtin.alloc_tensor": "shape dtype runtime_device_index storage_scope",
        "call_builtin_with_ctx call_dps_packed make_closure vm.call_tir_dyn": "func args",
        "call_inplace_packed call_pure_packed": "args",
        "call_py_func": "func_name args",
        "call_tir call_tir_inplace call_tir_with_grad dist.call_tir_local_view": (
            "func args packed_ints"
        ),
        "clip": "x min max",
        "eye": "n m k",
        "eye_like tril triu": "x k",
        "full": "shape fill_value",
        "hamming_window": "window_size periodic alpha beta",
        "image.affine_grid image.resize2d image.resize3d": "data size",
        "inspect.tensor_shape_i inspect.tensor_stride_i": "tensor axis",
        "invoke_closure invoke_pure_closure": "closure args",
        "memory.alloc_storage": "total_space virtual_device_index storage_scope dtype",
        "memory.alloc_tensor vm.alloc_tensor": "storage offset shape dtype runtime_device_index",
        "memory.view": "x shape dtype relative_byte_offset",
        "one_hot": "indices on_value off_value",
        "ones zeros": "shape",
        "shape_to_tensor": "input",
        "slice_scatter": "input src start end step",
        "strided_slice": "x axes begin end strides",
        "take": "x indices",
        "unique": "x sorted return_index return_inverse return_counts axis",
        "vm.alloc_storage": "size runtime_device_index dtype storage_scope",
    }.items()
    for op in ops.split()
}
"""The names of the arguments of the ops that take a literal."""

_TYPE_KEYWORDS = ("out_sinfo", "out_ty", "sinfo_args", "ty_args")
_NO_ATTRIBUTES = (*_TYPE_KEYWORDS, "attrs_type_key", "tir_vars", "format")
_WITH_OUTPUT = ("call_tir", "call_tir_inplace", "call_tir_with_grad", "call_dps_packed")
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


def is_scalar(term: GraphTerm) -> bool:
    return term.type is not None and term.type.name.startswith("Prim(")


class TermReader:
    def __init__(self, values: Evaluator) -> None:
        self.values, self.types, self.scope = values, TypeReader(values), NameTable()
        self.free: dict[str, GraphTerm] = {}
        self._constants: dict[int, GraphTerm] = {}

    def known(self, name: str) -> GraphTerm | None:
        found = self.scope.visible.get(name)
        return found if isinstance(found, GraphTerm) else None

    def term(self, node: ast.expr) -> GraphTerm:
        # Most of a model is these four, and a pattern takes ten times as long as a test.
        if type(node) is ast.Name:
            return self.known(node.id) or self._unbound(node)
        if type(node) is ast.Call:
            return self._call(node)
        if type(node) is ast.Tuple or type(node) is ast.List:
            return _tuple([self.term(item) for item in node.elts])
        if type(node) is ast.Constant:
            return self._literal(node)
        match node:
            case ast.Subscript(ast.Subscript(ast.Name("metadata"), ast.Constant(str(kind))), index):
                if "Const" in kind:
                    fresh = GraphTerm("constant", "constant")
                    return self._constants.setdefault(as_number(self.values.value(index)), fresh)
            case ast.Subscript(whole, index) if self.holds_tensors(whole):
                return terms.item(self.term(whole), as_number(self.values.value(index)))
            case ast.Attribute() if name := self.values.member(node):
                return GraphTerm("global", callee=name)
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if self.holds_tensors(node):
                return self._operator(node, op, [a, b])
            case ast.UnaryOp(op, a) if self.holds_tensors(a):
                return self._operator(node, op, [a])
        if self.holds_tensors(node):
            raise NeedsPython(node)
        return self._literal(node)

    def holds_tensors(self, node: ast.expr) -> bool:
        """Whether it is a value of the graph, and no sum of sizes."""
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and (term := self.known(part.id)) and not is_scalar(term):
                return True
            if isinstance(part, ast.Call) and self.values.word(part.func)[0] in ("R", ""):
                return True
        return isinstance(node, ast.Name) and not self._is_value(node.id)

    def _is_value(self, name: str) -> bool:
        values = self.values
        spaces = (values.scope.visible, values.sizes, values.around.constants, values.free)
        return any(name in space for space in spaces)

    def _unbound(self, node: ast.Name) -> GraphTerm:
        if node.id in self.values.around.functions:
            return GraphTerm("global", callee=node.id)
        if self._is_value(node.id):
            return self._literal(node)
        return self.free.setdefault(node.id, GraphTerm("variable", name=node.id))

    def _literal(self, node: ast.expr) -> GraphTerm:
        return GraphTerm("literal", attrs={"value": self.types.plain(node)})

    def _operator(self, node: ast.expr, op: ast.AST, operands: list[ast.expr]) -> GraphTerm:
        if type(op) not in _OPERATORS:
            raise NeedsPython(node)
        return GraphTerm("op", _OPERATORS[type(op)], [self.term(each) for each in operands])

    def _call(self, call: ast.Call) -> GraphTerm:
        space, word = self.values.word(call.func)
        if not space:
            if isinstance(call.func, ast.Attribute) and not self.values.member(call.func):
                raise NeedsPython(call)
            target = self._callee(call)
            attrs = self.types.keywords(call, _NO_ATTRIBUTES)
            return GraphTerm("call", args=[target, *map(self.term, call.args)], attrs=attrs)
        word = word.removeprefix("op.")  # As in `relax.op.nn.relu`.
        if space != "R" or word in LITERALS:
            return self._literal(call)
        match word, call.args:
            case "const" | "dist.const", [_, *_]:
                return self._constant(call)
            case "tuple", items:
                return _tuple([self.term(item) for item in items])
            case "emit", [value, *_]:
                return self.term(value)
            case "TupleGetItem", [whole, index]:
                return terms.item(self.term(whole), as_number(self.values.value(index)))
            case "match_cast", [value, stated]:
                return GraphTerm(
                    "builtin", "match_cast", (self.term(value),), self.types.type(stated)
                )
            case "emit_te" | "call_te", _:
                raise NeedsPython(call)
        return self._op("call_tir" if word == "dist.call_tir" else word, call)

    def _callee(self, call: ast.Call) -> GraphTerm:
        if not isinstance(call.func, ast.Name) or self.known(call.func.id):
            return self.term(call.func)
        name = call.func.id
        if name not in self.values.around.functions and self.values.is_pythons(name):
            raise NeedsPython(call)
        return GraphTerm("global", callee=name)

    def _constant(self, call: ast.Call) -> GraphTerm:
        value, shape = self.values.value(call.args[0]), []
        while isinstance(value, tuple):
            shape.append(len(value))
            value = value[0] if value else 0.0
        if value in ("inf", "-inf", "nan"):
            value = float(str(value))
        if not isinstance(value, int | float):
            value = self.types.plain(call.args[0])
        if not isinstance(value, int | float):
            raise Unreadable("R.const takes a number, or a list of them")
        dtype = {bool: "bool", int: "int32"}.get(type(value), "float32")
        if stated := argument(call, 1, "dtype"):
            is_type = isinstance(stated, ast.Call)
            dtype = (
                self.types.type(stated).dtype if is_type else as_dtype(self.values.value(stated))
            )
        if shape:
            return GraphTerm("constant", "constant", type=Type("tensor", tuple(shape), dtype))
        if is_boolean(dtype) or (is_integer(dtype) and isinstance(value, int)):
            return terms.scalar(bool(value) if is_boolean(dtype) else int(value), dtype)
        return terms.scalar(float(value), dtype)

    def _op(self, op: str, call: ast.Call) -> GraphTerm:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        listed, stated = list(call.args), None
        for keyword in _TYPE_KEYWORDS:
            stated = named.pop(keyword, stated)
        indices = listed.pop(2) if op == "call_tir_inplace" and len(listed) > 2 else None
        if op in _WITH_OUTPUT and len(listed) > 2:
            stated = listed.pop(2)
        if "format" in named:
            listed.insert(op == "assert_op", named["format"])
        attrs = {}
        if named:
            # By hand, an operand may be passed by its name.
            passed = [key for key, node in named.items() if key and self._is_operand(key, node)]
            listed += [named[key] for key in passed]
            attrs = self.types.keywords(call, (*_NO_ATTRIBUTES, *passed))
            attrs |= {key: "" for key, value in attrs.items() if value == "void"}
        if indices:
            attrs["inplace_indices"] = tuple(map(self.types.plain, items_of(indices)))
        if op == "call_tir_with_grad":
            attrs.setdefault("te_grad_kwargs", {})
        if op == "hint_on_device" and len(listed) > 1 and isinstance(device := listed[1], ast.Call):
            listed.remove(device)
            attrs |= self.types.keywords(device)
            attrs |= {"memory_scope": self.types.plain(listed.pop(1))} if len(listed) > 1 else {}
        callee = self._named_function(listed[0]) if op.startswith("call_") and listed else ""
        skipped = 1 if callee else 0
        operands = self._operands(listed[skipped:], ARGUMENTS.get(op, ())[skipped:])
        return GraphTerm("op", op, operands, self._result(stated), attrs, callee=callee)

    def _is_operand(self, key: str, node: ast.expr) -> bool:
        if key in _NO_ATTRIBUTES:
            return key == "tir_vars"
        names = (each for each in items_of(node) if isinstance(each, ast.Name))
        is_tensor = any((term := self.known(each.id)) and not is_scalar(term) for each in names)
        return is_tensor or (isinstance(node, ast.Call) and self._is_computed(node))

    def _is_computed(self, call: ast.Call) -> bool:
        space, word = self.values.word(call.func)
        return space == "R" and word not in LITERALS and word not in ("device", "device_mesh")

    def _result(self, stated: ast.expr | None) -> Type | None:
        if isinstance(stated, ast.Tuple):
            stated = (
                ast.List(stated.elts) if len(stated.elts) > 1 else next(iter(stated.elts), None)
            )
        return self.types.stated(stated)

    def _named_function(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and not self.known(node.id) and not self._is_value(node.id):
            return node.id
        if name := self.values.member(node):
            return name
        term = self.term(node)
        return (
            as_text(term.attrs["value"])
            if term.kind == "literal"
            else term.callee * (term.kind == "global")
        )

    def _operands(self, nodes: list[ast.expr], names: Sequence[str]) -> list[GraphTerm]:
        """A tuple written in place is only a list of operands, and a literal gets its name."""
        found: list[GraphTerm] = []
        for position, node in enumerate(nodes):
            term = self.term(node)
            if term.kind == "literal" and position < len(names):
                term.op = names[position]
            found += term.args if term.kind == "tuple" else [term]
        limits.limit_nodes(len(found), "the graph")
        return found


def _tuple(fields: list[GraphTerm]) -> GraphTerm:
    if fields and all(field.kind == "literal" for field in fields):
        return GraphTerm("literal", attrs={"value": tuple(f.attrs["value"] for f in fields)})
    return GraphTerm("tuple", args=fields)

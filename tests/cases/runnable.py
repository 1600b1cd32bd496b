"""Small models and kernels that run on either TVM, and passes that plant a fault in them."""

import itertools

import numpy as np
import tvm
from tvm import relax, te

from tedd.readers.versions import register_function, s_tir, tir, with_replaced

IS_NEW = hasattr(tvm, "tirx")
HAS_INFO = hasattr(relax, "TensorStructInfo")
"""Up to TVM 0.25, a Relax value has struct info beside its type."""
op = relax.op


def tensor(name, shape, dtype="float32"):
    return relax.Var(name, (relax.TensorStructInfo if HAS_INFO else relax.TensorType)(shape, dtype))


def type_of(var):
    return var.struct_info if HAS_INFO else var.ty


def size(name):
    return tir.Var(name, "int64")


def weight(*shape, seed=0, dtype="float32"):
    return relax.const(np.random.default_rng(seed).uniform(-0.4, 0.4, shape).astype(dtype))


def model(inputs, body):
    """`body(emit, *inputs)` gives the result; `emit(expr, name)` binds a value."""
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            result = builder.emit_output(body(builder.emit, *inputs), "out")
        builder.emit_func_output(result)
    return builder.get()


def mlp(rows=4, layers=2, dtype="float32"):
    def body(emit, x):
        for n in range(layers):
            x = emit(op.matmul(x, weight(8, 8, seed=n, dtype=dtype)), f"product{n}")
            x = emit(op.add(x, weight(8, seed=n + 9, dtype=dtype)), f"biased{n}")
            x = emit(op.tanh(x), f"active{n}")
        return x

    return model([tensor("x", (rows, 8), dtype)], body)


def resnet(side=224):
    """ResNet-18, with random weights."""
    seeds = itertools.count()

    def body(emit, x):
        def layer(x, inputs, outputs, window, stride):
            values = np.random.default_rng(next(seeds)).normal(
                size=(outputs, inputs, window, window)
            )
            kernel = relax.const(values / window / inputs**0.5, "float32")
            x = emit(op.nn.conv2d(x, kernel, strides=stride, padding=window // 2), "conv")
            return emit(op.add(x, weight(outputs, 1, 1, seed=next(seeds))), "biased")

        x = op.nn.max_pool2d(op.nn.relu(layer(x, 3, 64, 7, 2)), 3, strides=2, padding=1)
        for inputs, outputs in itertools.pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512)):
            x, stride = emit(x), outputs // inputs
            y = layer(op.nn.relu(layer(x, inputs, outputs, 3, stride)), outputs, outputs, 3, 1)
            x = op.nn.relu(y + (x if stride == 1 else layer(x, inputs, outputs, 1, stride)))
        return op.matmul(op.mean(x, [2, 3]), weight(512, 1000))

    return model([tensor("image", (1, 3, side, side))], body)


def script(text):
    return tvm.script.from_source(text)


def calling_out(name, function):
    """A model whose second op is the Python `function(x, out)`."""
    register_function(name, function)

    def body(emit, x):
        first = emit(op.exp(x), "first")
        return emit(relax.call_dps_packed(name, [first], type_of(x)), "second")

    return model([tensor("x", (4,))], body)


def matmul(n=16, depth=16, dtype="float32"):
    """The tensors of relu(A @ B)."""
    a, b = te.placeholder((n, depth), dtype, "A"), te.placeholder((depth, n), dtype, "B")
    k = te.reduce_axis((0, depth), "k")
    c = te.compute((n, n), lambda i, j: te.sum(a[i, k] * b[k, j], k), "C")
    d = te.compute((n, n), lambda i, j: te.max(c[i, j], tir.const(0, dtype)), "D")
    return a, b, c, d


def schedule(*tensors):
    return s_tir.Schedule(te.create_prim_func(list(tensors)))


def block(sch, name):
    return (sch.get_sblock if IS_NEW else sch.get_block)(name)


def relax_pass(name, rewrite):
    """`rewrite(call)` gives the call to put in the place of each, or None."""

    @relax.expr_functor.mutator
    class Rewriter(relax.PyExprMutator):
        def visit_call_(self, call):
            call = self.visit_expr_post_order(call)
            other = rewrite(call)
            return call if other is None else other

    def apply(module, context):
        module = module.clone()
        module["main"] = Rewriter(module).visit_expr(module["main"])
        return module

    return tvm.transform.module_pass(apply, opt_level=0, name=name)


def is_call(call, name):
    return isinstance(call.op, tvm.ir.Op) and call.op.name == f"relax.{name}"


def scaled_stores(func, factor):
    """A PrimFunc in which every float that is stored is `factor` times as large."""

    def scale(store):
        dtype = str(store.buffer.dtype)
        if not dtype.startswith("float"):
            return store
        return tir.BufferStore(
            store.buffer, store.value * tir.const(factor, "float32"), store.indices
        )

    return func.with_body(with_replaced(func.body, "BufferStore", scale))


def spoiling(kernel, factor=1.01):
    """A pass that spoils each kernel with that word in its name, at any stage of lowering."""

    def apply(module, context):
        module = module.clone()
        for variable, func in list(module.functions.items()):
            if isinstance(func, tir.PrimFunc) and kernel in variable.name_hint:
                module[variable] = scaled_stores(func, factor)
        return module

    return tvm.transform.module_pass(apply, opt_level=0, name="Spoil")

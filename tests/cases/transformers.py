"""Small transformers, with each layer spelled as some importer spells it. They run on every TVM."""

import math

import numpy as np
from tvm import relax
from tvm.relax import op

Tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
number = relax.const
LENGTH, WIDTH, HEADS = 4, 8, 2


def const(*shape, dtype="float32"):
    return relax.const(np.ones(shape, dtype))


def bind(value):
    return relax.BlockBuilder.current().emit(value)


def model(body, *shapes, weights=None):
    """`weights` maps names to shapes; they become marked parameters, which `body` gets last."""
    inputs = [relax.Var(f"x{n}", Tensor(shape, "float32")) for n, shape in enumerate(shapes)]
    named = {k: relax.Var(k, Tensor(shape, "float32")) for k, shape in (weights or {}).items()}
    builder = relax.BlockBuilder()
    with builder.function("main", [*inputs, *named.values()], {"num_input": len(inputs)}):
        with builder.dataflow():
            result = builder.emit_output(body(*inputs, *[named] * bool(named)))
        builder.emit_func_output(result)
    return builder.get()


def mean(x, axis=-1):
    return op.mean(x, axis, keepdims=True)


def normalized(x, axis=-1):
    centred = bind(x - mean(x, axis))
    return centred / op.sqrt(mean(op.power(centred, number(2.0)), axis) + number(1e-5))


def gelu(x, root=2**0.5):
    return x * (op.erf(x / number(root)) + number(1.0)) * number(0.5)


def tanh_gelu(x, cubic=0.044715):
    inner = (x + op.power(x, number(3.0)) * number(cubic)) * number(math.sqrt(2 / math.pi))
    return x * number(0.5) * (op.tanh(inner) + number(1.0))


def heads(x):
    return op.permute_dims(op.reshape(x, (1, LENGTH, HEADS, WIDTH // HEADS)), (0, 2, 1, 3))


def flat(x):
    """As PyTorch's decomposition of matmul has it."""
    spread = op.broadcast_to(x, (1, HEADS, LENGTH, LENGTH))
    return op.reshape(spread, (HEADS, LENGTH, LENGTH))


def guarded_softmax(scores):
    """SDPA gives zeros for a row in which all is masked."""
    shares = bind(op.nn.softmax(scores))
    unmasked = op.astype(op.logical_not(op.equal(scores, number(-math.inf))), "int8")
    is_empty = op.logical_not(op.astype(op.max(unmasked, -1, keepdims=True), "bool"))
    return op.where(is_empty, op.full_like(shares, number(0.0)), shares)


def attention(q, k, v, mask):
    """`mask` is called where the mask is needed."""
    keys = op.permute_dims(heads(k), (0, 1, 3, 2))
    scores = op.matmul(flat(heads(q) * number(0.7)), flat(keys * number(0.7)))
    scores = bind(bind(op.reshape(scores, (1, HEADS, LENGTH, LENGTH))) + mask())
    mixed = op.matmul(flat(guarded_softmax(scores)), flat(heads(v)))
    mixed = op.reshape(mixed, (1, HEADS, LENGTH, LENGTH))
    return op.reshape(op.permute_dims(mixed, (0, 2, 1, 3)), (1, LENGTH, WIDTH))


def bert(layers, path=None):
    """Norms come last, so the one of the embeddings looks like the end of a layer. The mask is
    computed amid the first layer. `path` spells a module's weights; without it they are constants.
    """
    linears = ("query", "key", "value", "out", "up", "down")
    shapes = {("embeddings.norm", "weight"): (WIDTH,), ("embeddings.norm", "bias"): (WIDTH,)}
    for n in range(layers):
        for part in (*linears, "norm1", "norm2"):
            shapes[f"encoder.layer.{n}.{part}", "weight"] = (WIDTH,) * (1 + (part in linears))
            shapes[f"encoder.layer.{n}.{part}", "bias"] = (WIDTH,)

    def body(x, padding, named=None):
        made = []

        def mask():
            made.extend([] if made else [bind((number(1.0) - padding) * number(-1e30))])
            return made[0]

        def weight(*key):
            return named[path(*key)] if path else const(*shapes[key])

        def linear(x, name):
            return bind(weight(name, "bias") + op.matmul(x, weight(name, "weight")))

        def norm(x, name):
            return bind(normalized(bind(x)) * weight(name, "weight") + weight(name, "bias"))

        x = norm(x, "embeddings.norm")
        for n in range(layers):
            at = f"encoder.layer.{n}."
            mixed = attention(*[linear(x, at + part) for part in linears[:3]], mask)
            x = norm(linear(mixed, at + "out") + x, at + "norm1")
            x = norm(linear(gelu(linear(x, at + "up")), at + "down") + x, at + "norm2")
        return x

    weights = path and {path(*key): shape for key, shape in shapes.items()}
    return model(body, (1, LENGTH, WIDTH), (1, 1, 1, LENGTH), weights=weights)


def dotted(module, name):
    return f"{module}.{name}"


def flattened(module, name):
    """As TVM's importer of `torch.export` names a parameter."""
    return f"p_{module}.{name}".replace(".", "_")

"""A model of equal layers, as Relay text."""

_TYPE = "Tensor[(1, 8), float32]"


def stack(layers):
    """Each has a dense layer, a fused group that reads a mask, and a residual."""
    typed = f"/* ty={_TYPE} */"
    weights = "".join(
        f", %w{n}: Tensor[(8, 8), float32], %b{n}: Tensor[(8), float32]" for n in range(layers)
    )
    lines = [f"let %mask = negative(%m) {typed};", f"let %h0 = log(%x) {typed};"]
    for n in range(layers):
        body = f"exp(subtract(%p, %q) {typed}) {typed}"
        lines += [
            f"let %d{n} = nn.dense(%h{n}, %w{n}, units=8) {typed};",
            f"let %e{n} = nn.bias_add(%d{n}, %b{n}) {typed};",
            f"let %f{n} = fn (%p, %q, Primitive=1) {{ {body} }}(%e{n}, %mask) {typed};",
            f"let %h{n + 1} = divide(%f{n}, %h{n}) {typed};",
        ]
    head = f"def @main(%x: {_TYPE}, %m: {_TYPE}{weights})"
    return "\n".join([f"{head} {{", *lines, f"tanh(%h{layers}) {typed}", "}"])

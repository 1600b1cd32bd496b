from tests.texts import relay_graph

IMAGE = "Tensor[(1, 4, 8, 8), float32]"
TY = f" /* ty={IMAGE} */"


def graph_of(body):
    """A function of an image x, a kernel w, a vector b, and per-channel and per-column values."""
    shapes = {"w": "4, 4, 1, 1", "b": "4", "channel": "4, 1, 1", "column": "8"}
    rest = "".join(f", %{name}: Tensor[({s}), float32]" for name, s in shapes.items())
    return relay_graph(f"fn (%x: {IMAGE}{rest}) {{ {body} }}")


CONV = f"%0 = nn.conv2d(%x, %w){TY};"
NORM = "nn.batch_norm({}, %b, %b, %b, %b)"

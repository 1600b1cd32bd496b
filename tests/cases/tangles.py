"""Models whose edges are hard to lay out, most as Relay text of about so many nodes."""

import random
from collections.abc import Callable
from dataclasses import replace

from tests.cases import handmade

_TYPE = "Tensor[(1, 64, 28, 28), float32]"


class _Model:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.nodes = 2

    def value(self, text: str, type: str = _TYPE) -> str:
        self.nodes += 1
        self.lines.append(f"%{len(self.lines)} = {text} /* ty={type} */;")
        return f"%{len(self.lines) - 1}"

    def conv(self, source: str) -> str:
        return self.value(f"nn.conv2d({source}, meta[relay.Constant][{len(self.lines)}])")

    def concat(self, sources: list[str]) -> str:
        fields = self.value(f"({', '.join(sources)},)", f"({f'{_TYPE}, ' * len(sources)})")
        return self.value(f"concatenate({fields}, axis=1)")

    def text(self, *results: str) -> str:
        body = "\n".join(self.lines)
        return f"def @main(%x: {_TYPE}) {{\n{body}\n({', '.join(results)},)\n}}"


def dense_block(nodes: int) -> str:
    """Each layer reads all the layers before it."""
    model, features = _Model(), ["%x"]
    while model.nodes + 7 <= nodes:
        narrow = model.conv(model.value(f"nn.relu({model.concat(features)})"))
        features.append(model.conv(model.value(f"nn.relu({narrow})")))
    return model.text(features[-1])


def nested_unet(nodes: int) -> str:
    """Each block reads all before it on its level, and the latest of the level below."""
    model, levels = _Model(), []
    while model.nodes + 5 * len(levels) + 3 <= nodes:
        below = model.conv(model.value(f"nn.max_pool2d({levels[-1][0] if levels else '%x'})"))
        for level in reversed(levels):
            joined = model.concat([*level, model.value(f"nn.upsampling({below})")])
            level.append(model.value(f"nn.relu({model.conv(joined)})"))
            below = level[-1]
        levels.append([f"%{len(model.lines) - 5 * len(levels) - 1}"])
    return model.text(levels[0][-1])


def long_skips(nodes: int) -> str:
    """One U: the second half reads the first, backwards."""
    model, skips = _Model(), ["%x"]
    for _ in range(nodes // 2 - 2):
        skips.append(model.conv(skips[-1]))
    last = skips.pop()
    for skip in reversed(skips):
        last = model.value(f"subtract({last}, {skip})")
    return model.text(last)


def decoder(nodes: int) -> str:
    """Fused layers that all read one mask, and each return their keys."""
    model, last, keys = _Model(), "%x", []
    mask = model.value("negative(%x)")

    def fused(first: str, second: str) -> str:
        model.nodes += 1
        body = f"op{len(model.lines)}(subtract(%a, %b) /* ty={_TYPE} */) /* ty={_TYPE} */"
        return model.value(f"fn (%a, %b, Primitive=1) {{ {body} }}({first}, {second})")

    while model.nodes + 9 <= nodes:
        keys.append(model.conv(last))
        scores = fused(model.conv(last), keys[-1])
        last = fused(model.conv(fused(scores, mask)), last)
    return model.text(last, *keys)


def random_wiring(nodes: int) -> str:
    """Each op reads any two before it."""
    model, values, choice = _Model(), ["%x"], random.Random(0).choice
    unread = dict.fromkeys(values)
    while model.nodes + 1 < nodes:
        first, second = choice(values), choice(values)
        values.append(model.value(f"subtract({first}, {second})"))
        unread = {key: None for key in (*unread, values[-1]) if key not in (first, second)}
    return model.text(*unread)


def shuffles(nodes: int) -> str:
    """Five wide rows, in which each op reads three of the row above."""
    model, sample = _Model(), random.Random(0).sample
    row = [model.conv("%x") for _ in range(nodes // 5 - 1)]
    unread = dict.fromkeys(row)
    for _ in range(4):
        reads = [sample(row, 3) for _ in row]
        row = [model.value(f"where({', '.join(each)})") for each in reads]
        read = {value for each in reads for value in each}
        unread = {key: None for key in (*unread, *row) if key not in read}
    return model.text(*unread)


def experts(nodes: int) -> str:
    """Hundreds of branches side by side."""
    model = _Model()
    branches = [model.value(f"nn.relu({model.conv('%x')})") for _ in range(nodes // 2 - 3)]
    return model.text(model.concat(branches))


TANGLES: dict[str, Callable[[int], str]] = {
    "dense block": dense_block,
    "nested U-Net": nested_unet,
    "long skips": long_skips,
    "fused decoder": decoder,
    "random wiring": random_wiring,
    "shuffles": shuffles,
    "experts": experts,
}


def dense_schedule(stages):
    """Each stage reads the one before it, and every fortieth before that."""
    chain = handmade.chain(stages)
    reading = (
        replace(stage, inputs=tuple((source, 0) for source in range(n - 1, -1, -40)))
        for n, stage in enumerate(chain.stages)
    )
    return replace(chain, stages=tuple(reading))


def lowered_llama(layers):
    """As the virtual machine runs it, with its allocations and kills. It needs TVM."""
    from tvm.relax import transform

    from tests.cases.llama import llama

    module = llama(layers)
    for name in (
        *("LegalizeOps", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite"),
        *("StaticPlanBlockMemory", "LowerAllocTensor", "KillAfterLastUse"),
    ):
        module = getattr(transform, name)()(module)
    return module

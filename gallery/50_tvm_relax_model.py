"""
Look inside a Relax model
=========================

A model has too many operations to read as text. Here we draw one, merge it into layers, fold its
repeated blocks, and follow one operation down to the loops that run it. Needs **today's TVM**.
"""

# %%
# A stack of twelve residual blocks. Exporting it allocates no weights.
from tvm import relax
from tvm.relax.frontend import nn

import tedd


class Block(nn.Module):
    def __init__(self):
        self.norm = nn.LayerNorm(64)
        self.up = nn.Linear(64, 256)
        self.down = nn.Linear(256, 64)

    def forward(self, x):
        return x + self.down(nn.op.relu(self.up(self.norm(x))))


class Model(nn.Module):
    def __init__(self):
        self.blocks = nn.ModuleList([Block() for _ in range(12)])
        self.head = nn.Linear(64, 10)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return self.head(x)


mod, _ = Model().export_tvm({"forward": {"x": nn.spec.Tensor(["batch", 64], "float32")}})

# %%
# The twelve blocks agree in their ops, attributes, shapes and wiring, so one stands for all.
# Weights are written inside the nodes that use them. Large graphs fold without being asked.
tedd.draw(mod, fold=True)

# %%
# The ``"layers"`` view merges each matmul with its transpose and its bias.
tedd.draw(mod, view="layers", fold=True)

# %%
# A snapshot answers questions without a picture.
graph = tedd.snapshot(mod)
print(graph.inspect()["ops"])
for weight in graph.layers().weights_of("linear_bias"):
    print(weight.role, weight.name, weight.shape)

# %%
# After fusion, each tinted box will become one kernel.
fused = relax.transform.LegalizeOps()(mod)
fused = relax.transform.AnnotateTIROpPattern()(fused)
fused = relax.transform.FuseOps()(fused)
tedd.draw(fused, fold=True)

# %%
# Each ``call_tir`` node leads to the loops of its kernel.
graph = tedd.snapshot(relax.transform.FuseTIR()(fused))
call = next(node for node in graph.nodes if "relu" in node.callee)
tedd.draw(graph.kernel(call))

# %%
# Next, the same for Relay: :doc:`60_te_relay_model`.

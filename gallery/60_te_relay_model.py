"""
Look inside a Relay model
=========================

Find your way around ResNet-18, and see what operator fusion makes of it. Needs **TVM 0.19**, though
tedd reads printed Relay with no TVM at all.
"""

# %%
# ``params=`` tells the weights from the true inputs.
from pathlib import Path
from tempfile import TemporaryDirectory

from tvm import relay
from tvm.relay import testing

import tedd

mod, params = testing.resnet.get_workload(num_layers=18)
graph = tedd.snapshot(mod, params=params)
print(graph.inputs)
print(graph.inspect()["ops"])

# %%
# ``focus=`` draws the neighbourhood of one node. This is the first residual connection.
tedd.draw(graph, focus="add")

# %%
# In the ``"layers"`` view, a convolution and its batch norm are one node.
tedd.draw(graph, view="layers", focus="add")

# %%
# A layer knows its parts and its weights, and ``tedd.weights`` has their data.
layers = graph.layers()
arrays = tedd.weights(mod, params)
print([part.op for part in layers.parts("conv2d_bn")])
for weight in layers.weights_of("conv2d_bn"):
    print(weight.role, weight.name, weight.layout, arrays[weight.name].shape)

# %%
# After fusion, each tinted box will become one kernel. We go through a text dump, as someone with
# only your bug report would.
fused = relay.transform.FuseOps(fuse_opt_level=2)(mod)
with TemporaryDirectory() as folder:
    dump = Path(folder) / "fused.txt"
    dump.write_text(str(fused))
    loaded = tedd.load(dump)
tedd.draw(loaded, focus="add")

# %%
# Next, find which pass did what to a model: :doc:`70_tvm_passes`.

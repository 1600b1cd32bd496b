"""A small model with two equal layers, and the trace of its whole compile."""

import functools

import tvm
from tvm import relax
from tvm.relax.frontend import nn

import tedd


class Layers(nn.Module):
    def __init__(self):
        self.a, self.b, self.c = nn.Linear(64, 64), nn.Linear(64, 64), nn.Linear(64, 10)

    def forward(self, x):
        return nn.op.softmax(self.c(nn.op.relu(self.b(nn.op.relu(self.a(x))))))


def mlp():
    return Layers().export_tvm({"forward": {"x": nn.spec.Tensor((8, 64), "float32")}})[0]


@functools.cache
def compiled_for_cuda():
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"}, host="llvm")
    with tedd.Trace() as trace:
        tvm.compile(mlp(), target, relax_pipeline=relax.get_default_pipeline(target))
    return trace

"""
Follow a model through its passes
=================================

Between a model and its machine code lie dozens of passes, most of which do nothing to it. Here we
record them all, and look at the few that matter. Needs **today's TVM**.
"""

# %%
# Record a pipeline
# -----------------
# The trace joins whichever ``PassContext`` is in force, beside any instruments of your own.
import tvm
from tvm import relax
from tvm.relax.frontend import nn

import tedd


class Model(nn.Module):
    def __init__(self):
        self.hidden = nn.Linear(64, 32)

    def forward(self, x):
        return nn.op.relu(self.hidden(x))


mod, _ = Model().export_tvm({"forward": {"x": nn.spec.Tensor([8, 64], "float32")}})

with tedd.Trace() as trace:
    fused = relax.get_pipeline("zero")(mod)

print(trace)

# %%
# Before and after one pass
# -------------------------
# A pass's step holds every function of the module, as it found them and as it left them.
passes = {step.name: step for step in trace.steps}
step = passes["FuseOps"]
tedd.diff(step.functions_before["forward"], step.functions["forward"])

# %%
# ``FuseTIR`` then makes one kernel of the group. This is its loop program.
tedd.draw(passes["FuseTIR"].functions["fused_matmul_add_relu"])

# %%
# Down to machine code
# --------------------
# A whole compile records the same way. Which passes touched that kernel?
with tedd.Trace() as trace:
    tvm.compile(fused, "llvm")

print(f"{sum(step.changed for step in trace.steps)} of {len(trace.steps)} steps changed anything")
for step in trace.steps:
    if "fused_matmul_add_relu" in step.changed_functions:
        print("  " * step.depth + step.name)

# %%
# When a pass fails
# -----------------
# The exception reaches you as usual. The trace ends at the pass that raised it, and holds the
# module that the pass was given.


@tvm.transform.module_pass(opt_level=0)
def RefuseMatmul(mod, context):
    raise ValueError("this backend has no matmul")


try:
    with tedd.Trace() as trace:
        tvm.transform.Sequential([relax.transform.LegalizeOps(), RefuseMatmul])(mod)
except ValueError:
    last = trace.steps[-1]
    print(f"{last.name} failed: {last.error}")

tedd.draw(trace.steps[-1].snapshot)

# %%
# ``trace.save("passes.json")`` keeps all of it, for ``tedd.load`` on a machine with no TVM, and
# ``trace.save("passes.html")`` writes a page that steps through the pictures.
#
# Last, run what the passes made: :doc:`80_tvm_running`.

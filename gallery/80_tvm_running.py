"""
Run it: time, blame and tune
============================

Three questions take a run to answer: where a model's time goes, which pass changed its result, and
why one of the tuner's candidates won. Needs **today's TVM**.
"""

# %%
# Where the time goes
# -------------------
# A small classifier. Given no inputs, ``profile`` makes random ones from the types.

import tempfile

import numpy as np
import tvm
from tvm import relax, s_tir
from tvm.relax.frontend import nn
from tvm.s_tir import meta_schedule as ms

import tedd


class Classifier(nn.Module):
    def __init__(self):
        self.hidden, self.scores = nn.Linear(256, 512), nn.Linear(512, 10)

    def forward(self, x):
        return nn.softmax(self.scores(nn.relu(self.hidden(x))))


model, _ = Classifier().export_tvm({"forward": {"x": nn.spec.Tensor((32, 256), "float32")}})
timed = tedd.profile(model, runs=5)
print(timed)

# %%
# Drawn, the costly ops are shaded. In the page that ``timed.save("profile.html")`` writes, each
# leads to its kernel's code.

tedd.draw(timed)

# %%
# Which pass changed the result
# -----------------------------
# Our own pass is meant to spell ``relu`` as a ``maximum``, and has a slip in it. Nothing is
# ill-formed, so only a run can tell.


@relax.expr_functor.mutator
class Speller(relax.PyExprMutator):
    def visit_call_(self, call):
        call = self.visit_expr_post_order(call)
        if call.op.same_as(tvm.ir.Op.get("relax.nn.relu")):
            return relax.op.minimum(call.args[0], relax.const(0.0))
        return call


@relax.transform.function_pass(opt_level=0, name="SpellRelu")
def spell_relu(func, module, context):
    return Speller(module).visit_expr(func)


with tedd.Trace() as trace:
    fused = relax.get_pipeline("zero")(spell_relu(model))

culprit = tedd.bisect(trace)
print(culprit)
assert culprit.step.name == "SpellRelu"

# %%
# Why one candidate won
# ---------------------
# ``ms.tune_tir`` and ``ms.tune_relax`` leave a database in their folder. To be quick, we fill one
# with a search of our own: five random tilings of the costliest kernel, each built and timed.

kernel = relax.transform.LegalizeOps()(model)["matmul"].with_attr("global_symbol", "main")
start, target = tvm.IRModule({"main": kernel}), tvm.target.Target("llvm")
shapes = (32, 256), (256, 512), (32, 512)
arrays = [tvm.runtime.tensor(np.ones(shape, "float32")) for shape in shapes]


def tiled(seed):
    sch = s_tir.Schedule(start, seed=seed)
    i, j, k = sch.get_loops(sch.get_sblock("matmul"))
    (i0, i1), (j0, j1) = (sch.split(loop, sch.sample_perfect_tile(loop, 2)) for loop in (i, j))
    sch.reorder(i0, j0, k, i1, j1)
    sch.vectorize(j1)
    return sch


with tempfile.TemporaryDirectory() as folder:
    database = ms.database.JSONDatabase(work_dir=folder)
    workload = database.commit_workload(start)
    for sch in map(tiled, range(1, 6)):
        runs = tvm.compile(sch.mod, target).jit().time_evaluator("main", tvm.cpu())(*arrays)
        record = ms.database.TuningRecord(sch.trace, workload, list(runs.results), target, [])
        database.commit_tuning_record(record)
    found = tedd.candidates(folder)

# %%
# They are listed best first.

print(found)

# %%
# A diff of two leads with what differs most.

for change in tedd.diff(found[-1], found[0]).changes[:5]:
    print(change.message)

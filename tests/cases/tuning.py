"""Databases from meta_schedule's own search."""

import importlib

import tvm
from tvm import te

ms = importlib.import_module(f"{'tvm.s_tir' if hasattr(tvm, 'tirx') else 'tvm'}.meta_schedule")
CPU = tvm.target.Target({"kind": "llvm", "num-cores": 2})
GPU = tvm.target.Target("nvidia/geforce-rtx-3090")


def matmul(size):
    a, b = (te.placeholder((size, size), name=name) for name in "AB")
    k = te.reduce_axis((0, size), "k")
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="C")
    return tvm.IRModule({"main": te.create_prim_func([a, b, c])})


def tune(folder, trials):
    """Builds and times each candidate."""

    def build(module, target, _params):
        """TVM's own would first load every tensor intrinsic, which takes many seconds."""
        return tvm.build(module, target=target)

    timing = ms.runner.EvaluatorConfig(number=1, repeat=2, min_repeat_ms=0)
    ms.tune_tir(
        matmul(64),
        CPU,
        str(folder),
        trials,
        builder=ms.builder.LocalBuilder(max_workers=1, timeout_sec=300, f_build=build),
        runner=ms.runner.LocalRunner(timeout_sec=300, evaluator_config=timing),
        cost_model="random",
        strategy="replay-trace",
        num_tuning_cores=1,
        seed=1,
    )


def add_unrun(folder, target, module, times):
    """Candidates for a device that is not here, with the runs that `times` gives each."""
    context = ms.TuneContext(
        module,
        target=target,
        space_generator="post-order-apply",
        search_strategy="replay-trace",
        rand_state=1,
        num_threads=1,
    )
    context.pre_tuning(len(times), len(times), context.generate_design_space())
    database = ms.database.JSONDatabase(work_dir=str(folder))
    workload = database.commit_workload(module)
    for candidate, runs in zip(context.generate_measure_candidates(), times, strict=True):
        record = ms.database.TuningRecord(candidate.sch.trace, workload, runs, target, [])
        database.commit_tuning_record(record)

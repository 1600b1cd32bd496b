"""What the tests of blame share."""

import tedd
from tedd.command import traces
from tests.texts import from_text


def build(program, target, *arguments):
    import tvm

    if hasattr(tvm, "compile"):
        return tvm.compile(program, target)
    return tvm.build(program, *arguments, target=target)


def cuda():
    import tvm

    return tvm.target.Target({"kind": "cuda", "arch": "sm_80"}, host="llvm")


def reloaded(trace):
    loaded = from_text(trace.to_json(), "trace.json")
    assert isinstance(loaded, tedd.Trace)
    return loaded


def checked(trace, target=None, severity="error"):
    """What `tedd check` says of a trace."""
    return [f for f in traces.findings(trace, None, None, target) if f.severity == severity]


def blamed(trace, code):
    """The steps that have a finding, each as often as it does."""
    return [step for step in trace.steps for finding in step.findings if finding.code == code]


def staying(trace):
    """The steps that show an error which no later step puts right."""
    faults = trace._blame.current().faults
    return [trace.steps[f.step] for f in faults if f.stays and f.finding.severity == "error"]


def matmul(size=128):
    from tvm import te

    A, B = (te.placeholder((size, size), name=name) for name in "AB")
    k = te.reduce_axis((0, size), name="k")
    return A, B, te.compute((size, size), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")


def doubling(size):
    """A TensorIR schedule of `B[i] = A[i] * 2`, and its loop."""
    from tvm import te

    from tests.cases.tensorir import Schedule

    A = te.placeholder((size,), name="A")
    sch = Schedule(te.create_prim_func([A, te.compute((size,), lambda i: A[i] * 2, name="B")]))
    return sch, sch.get_loops("B")[0]

"""Random TE schedules, for hypothesis."""

from hypothesis import strategies as st
from tvm import te


def _program(n, m):
    """A diamond with a stencil and a reduction."""
    A = te.placeholder((n + 2, m), name="A")
    B = te.compute((n + 2, m), lambda bi, bj: A[bi, bj] + 1, name="B")
    C = te.compute((n, m), lambda ci, cj: B[ci, cj] + B[ci + 2, cj], name="C")
    k = te.reduce_axis((0, m), "k")
    D = te.compute((n,), lambda di: te.sum(C[di, k], axis=k), name="D")
    E = te.compute((n, m), lambda ei, ej: C[ei, ej] * D[ei], name="E")
    F = te.compute((n, m), lambda i, j: E[i, j] - 1, name="F")
    return te.create_schedule(F.op), B, C, E, F


def _reshape(draw, stage):
    loops = list(stage.leaf_iter_vars)
    n = draw(st.integers(0, len(loops) - 1))
    action = draw(st.sampled_from(["factor", "factor", "nparts", "fuse", "reorder", "unroll"]))
    if any(loop in stage.iter_var_attrs for loop in loops[n : n + 2]):
        return
    if action in ("factor", "nparts"):
        stage.split(loops[n], **{action: draw(st.integers(1, 9))})
    elif action == "fuse" and n + 1 < len(loops) and loops[n].iter_type == loops[n + 1].iter_type:
        stage.fuse(loops[n], loops[n + 1])
    elif action == "reorder":
        stage.reorder(*draw(st.permutations(loops)))
    elif action == "unroll":
        stage.unroll(loops[n])


@st.composite
def schedules(draw, anywhere=False):
    """With `anywhere`, stages are attached with no regard for who reads them."""
    s, B, C, E, F = _program(draw(st.sampled_from([8, 10, 13])), draw(st.sampled_from([4, 6])))
    if draw(st.booleans()):
        s.cache_write(F, "local")
    if draw(st.booleans()):
        s.cache_read(B, "local", [C])
    stages = [stage for stage in s.stages if not isinstance(stage.op, te.PlaceholderOp)]
    for _ in range(draw(st.integers(0, 7))):
        _reshape(draw, draw(st.sampled_from(stages)))
    for n, stage in enumerate(stages if anywhere else stages[:-1]):
        action = draw(st.sampled_from(["root", "root", "at", "at", "inline"]))
        if action == "at":
            readers = [t for t in stages if stage.op.output(0) in t.op.input_tensors]
            owner = draw(st.sampled_from(stages[n + 1 :] + stages[:1] if anywhere else readers))
            if anywhere or len(readers) == 1:
                stage.compute_at(owner, draw(st.sampled_from(list(owner.leaf_iter_vars))))
        elif action == "inline" and stage in (s[B], s[E]):
            stage.compute_inline()
    if draw(st.booleans()):
        _reshape(draw, draw(st.sampled_from(stages)))  # Attachments must follow it.
    return s

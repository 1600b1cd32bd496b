"""TVMScript that is written by hand, cut short or broken. No TVM is needed."""

import pickle
import textwrap

import pytest

import tedd
from tedd.base import limits
from tedd.errors import LimitError
from tests.readers.script.support import read, sample, structure

BLOCKS = sample("blocks")


def kernel(*lines, above=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f'{above}@T.prim_func\ndef main(A: T.Buffer((8,), "int32")):\n{body}'


def test_constants_regions_and_sizes():
    _, twice, total = read(BLOCKS).stages
    assert twice.compute == "twice[r, c] = max(A[r, c], 0.0) * 2.0"
    assert (total.init, total.inputs) == ("S[r] = 0.0", ((1, 0),))
    (held,) = twice.outputs
    assert (held.shape, held.region, held.bytes) == ((64, 32), (8, 32), 1024)


def test_a_fault_is_found_in_text():
    report = tedd.check(read(BLOCKS.replace("2 * 16", "4096").replace("vectorized", "serial")))
    assert "shared-memory" in [finding.code for finding in report]


def test_a_size_that_only_lowering_tells_is_not_guessed():
    snap = read(BLOCKS.replace("twice[r, c] =", "twice[(r * r + c) % 64, c] ="))
    (held,) = snap.stages[1].outputs
    assert (held.region, held.bytes) == (None, None) and "declared" in held.size_notes[0]
    assert any(f.code == "partly-checked" and "twice" in f.message for f in tedd.check(snap))


def test_a_model_with_constants_left_out_and_an_unknown_op():
    graph = read(sample("model"))
    ops = [node.op for node in graph.nodes]
    assert {"reshape", "multiply", "split", "some.new_op", "if"} <= set(ops)
    assert (ops.count("constant"), list(graph.kernels)) == (2, ["negate"])
    assert graph.inputs[0].shape == ("n", 4)
    assert "not compared" in tedd.diff(graph, graph).text


def test_one_spelling_has_a_meaning_for_each_release():
    lines = "x: T.int32 = 1", "A[0] = x"
    assert [s.op for s in read(kernel(*lines)).stages] == ["let", "store"]
    today = read(kernel(*lines).replace("prim_func", "prim_func(s_tir=True)"))
    assert [s.op for s in today.stages] == ["allocate", "store", "store"]


def test_a_name_is_no_sign_of_a_release():
    renamed = read(BLOCKS.replace("twice", "resblock_tirx"))
    assert structure(renamed) == structure(read(BLOCKS))


def test_a_call_as_the_first_printer_wrote_it():
    assert "helper(A[1])" in tedd.draw(read(kernel('A[0] = "helper"(A[1])'))).text


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ('A[0] = A[1].astype("int8")', 'A[0] = T.Cast("int8", A[1])'),
        ("A[0] = T.i8(A[1])", 'A[0] = T.Cast("int8", A[1])'),
        ("T.touch(A.ptr_to([3]))", "T.touch(T.address_of(A[3]))"),
        ('p = T.ptr("int8"); T.f(p)', 'p = T.handle("int8"); T.f(p)'),
        ("T.cuda.iket.mark(1)", "T.cuda.iket_mark(1)"),
        ('T.ptx["fence.sc"](A[0])', "T.ptx.fence.sc(A[0])"),
    ],
)
def test_what_people_write_for_what_tvm_prints(written, printed):
    assert read(kernel(written)).program is read(kernel(printed)).program


def test_the_places_of_a_call_in_place_may_come_without_their_name():
    call = 'y = R.call_tir_inplace(cls.f, (x,), {}[0], {}R.Tensor((2,), "int32"))'
    plain, named = read(call.format("", "")), read(call.format("inplace_indices=", "out_ty="))
    assert plain.nodes == named.nodes


def test_a_scalar_is_shared_if_its_address_is_taken_so():
    use = "T.f(T.cuda.cvta_generic_to_shared(T.address_of(x)), T.address_of(y))"
    snap = read(kernel("x: T.uint32", "y: T.uint32", "x = 1", "y = 2", use))
    scopes = {t.name: t.scope for stage in snap.stages for t in stage.outputs}
    assert (scopes["x"], scopes["y"]) == ("shared", "local")


def test_a_negative_number_of_threads_has_no_figures():
    snap = read(kernel('for i in T.thread_binding(-1, thread="threadIdx.x"):', "    A[i] = 0"))
    assert "negative" in str(tedd.accesses(snap))


def test_a_layout_that_tvm_works_out_asks_for_python():
    with pytest.raises(tedd.TeddError, match=r"line 3: `'PF'` needs Python"):
        read(kernel('B = T.alloc_buffer((8, 8), layout="PF")'))


def test_a_binding_that_is_printed_alone():
    graph = read(
        'n = T.int64()\na: R.Tensor((n, 3), dtype="float32")\n'
        'b: R.Tensor((n, 3), dtype="float32") = R.sin(a)'
    )
    assert [(each.name, each.shape) for each in graph.inputs] == [("a", ("n", 3))]


def test_a_model_in_other_words():
    graph = read(
        """
@I.ir_module
class Net:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        n, half = T.int64(), I.meta_var(2)
        net = Net
        return net.other(relax.op.reshape(x, (n * half, half)))

    @R.function
    def other(y: R.Tensor):
        return y
"""
    )
    shown = tedd.draw(graph).text
    assert "= reshape(x, shape=[n * 2, 2])" in shown and "@other(" in shown


def test_an_unfamiliar_call_is_kept():
    snap = read(kernel("A[0] = T.new_thing(A[1], mode=2)", "with T.new_scope(3):", " A[1] = 0"))
    assert "new_thing(A[1], 2)" in tedd.draw(snap).text and snap.stages[-1].inside is not None


def test_older_and_shorter_spellings():
    snap = read(kernel("for ij in T.grid(2, 4):", " if T.boolean(True):", "  A[ij[1]] = ij[0]"))
    assert "A[ij_1] = ij_0" in tedd.draw(snap).text


def test_sizes_as_type_parameters():
    text = '@T.prim_func\ndef main[n](A: T.Buffer((n,), "int32")):\n    A[1] = A[0]\n'
    snap = read(text)
    assert (snap.stages[0].outputs[0].shape, snap.notes) == (("n",), ())


@pytest.mark.parametrize(
    ("above", "line"),
    [
        ("@T.macro\ndef fill(B): B[0] = 1\n", "fill(A)"),
        ("N = size()\n\n", "A[N] = 0"),
        ("N = 1\nN += 1\n", "A[N] = 0"),
        ("N = 1\nN = 2\n", "A[N] = 0"),
        ("N = [1]\nN.insert(0, 2)\n", "A[N[0]] = 0"),
        ("from sizes import N\n\n", "A[N] = 0"),
        ("\n\n", "A[0] = sum([k for k in (1, 2)])"),
        ("\n\n", "A[0] = __import__('os').getpid()"),
    ],
)
def test_what_needs_python_names_its_line(above, line):
    with pytest.raises(tedd.TeddError, match=r"dump\.txt: line 5: .* needs Python.*--exec"):
        read(kernel(line, above=above))


@pytest.mark.parametrize(
    ("text", "where"),
    [
        (kernel("A[0] = 1", "A[1] = = 2", above="log\n"), "line 5, column 12"),
        (kernel("A[0] = (1 +"), "line 3, column 12"),
        (kernel("A[0, 1] = 1"), "line 3: A has rank 1"),
        (kernel("A[0] = 1") + "[1] a warning\n    A[1] = T.int32(2)\n", "line 4, column 1"),
        (sample("model").partition("        if flag")[0], "no `return`"),
    ],
)
def test_an_error_says_where(text, where):
    with pytest.raises(tedd.TeddError, match=where):
        read(text)


def test_an_excerpt_of_a_kernel():
    snap = read(BLOCKS[BLOCKS.index("                    twice[r, c] =") :].replace("ROWS", "64"))
    assert [stage.name for stage in snap.stages] == ["A", "twice", "S"]
    assert "excerpt" in tedd.draw(snap).text and "COLUMNS" in snap.notes[0]
    assert [finding.code for finding in tedd.check(snap, "cuda")] == ["partly-checked"]
    assert not tedd.accesses(snap) and "excerpt" in str(tedd.accesses(snap))
    assert {(t.scope, t.bytes_formula) for s in snap.stages for t in s.outputs} == {("", None)}


SHIFT = """
@T.prim_func
def shift(A: T.Buffer((N,)), B: T.Buffer((N,))):
    for i in range(N):
        B[i] = A[i]
"""


def test_a_buffer_that_nothing_defines_does_not_pass_the_check():
    report = tedd.check(read("N = 8" + SHIFT.replace("A[i]", "AA[i]")))
    assert "Nothing was checked" in report[0].message


@pytest.mark.parametrize(
    "text",
    [
        f"import tvm\nN = 8{SHIFT}N = 9{SHIFT}",
        "@I.ir_module\nclass M:\n    @T.macro\n    def at(A):\n        A[0] = 0"
        + SHIFT.replace("B[i] = A[i]", "at(B)").replace("\n", "\n    "),
    ],
    ids=["defined again", "macro of the module"],
)
def test_a_program_is_not_taken_for_a_dump(text):
    with pytest.raises(tedd.TeddError, match=r"line \d+.*--exec"):
        read(text)


def test_a_bad_read_is_found_although_a_size_is_unknown():
    text = """
@T.prim_func
def shift(A: T.Buffer((8,)), B: T.Buffer((8,))):
    C = T.alloc_buffer((8,), strides=[1])
    for i in range(8):
        with T.block("C"):
            C[i] = A[i + 1]
    for i in range(8):
        with T.block("B"):
            B[i] = C[i]
"""
    assert read(text).doubt and tedd.check(read(text))[0].code == "out-of-bounds"


def test_the_kernels_of_a_large_module_wait_to_be_looked_at(monkeypatch):
    text = sample("model")
    whole = read(text)
    monkeypatch.setattr("tedd.readers.script.module._READ_AT_ONCE", 0)
    assert read(text) == whole == pickle.loads(pickle.dumps(read(text)))
    assert read(text).to_json() == whole.to_json()
    graph = read(text.replace("Y[v] = X[v]", "Y[v] = = X[v]"))
    assert "negate" in [node.callee for node in graph.nodes]
    with pytest.raises(tedd.TeddError, match=r"dump\.txt.*line 13, column"):
        tedd.check(graph)


def test_an_excerpt_of_a_model():
    lines = [line for line in sample("model").splitlines() if "moved" in line]
    graph = read("\n".join(["see here:", *lines]))
    assert [value.name for value in graph.inputs] == ["left"] and "left" in graph.notes[0]
    assert graph.nodes[graph.result].callee == "negate"


def test_a_diff_takes_in_the_whole_module(tmp_path):
    text = sample("model").replace(
        "    @R.f", textwrap.indent(kernel("A[0] = 1"), "    ") + "    @R.f"
    )
    text = text.replace("def main(A", "def spare(A")

    def changes(old, new):
        (tmp_path / "a").write_text(text)
        (tmp_path / "b").write_text(text.replace(old, new))
        return [str(change) for change in tedd.diff(tmp_path / "a", tmp_path / "b").changes]

    assert changes("moved", "shifted") == changes("left", "left") == []
    assert changes("A[0] = 1", "A[0] = 2")[0].startswith("spare: ")
    assert changes('"note": 1', '"note": 2') == ["the module: its attributes changed"]
    assert "Object" in changes('"bool")):', '"bool")) -> R.Object:')[0]


@pytest.mark.parametrize("head", ["", "# from tvm.script import tir as T\n"])
@pytest.mark.parametrize(("old", "new"), [('"int8"', '"int16"'), ("True", "False")])
def test_what_no_snapshot_holds_is_not_passed_over(tmp_path, head, old, new):
    text = f'{head}@T.prim_func(check=True)\ndef f(p: T.handle("int8")):\n    T.use(p)\n'
    (tmp_path / "a").write_text(text)
    (tmp_path / "b").write_text(text.replace(old, new))
    found = tedd.diff(tmp_path / "a", tmp_path / "b")
    assert new in found.text and bool(found.changes) == bool(head)


@pytest.mark.parametrize(
    "lines",
    [
        ["A[0] = " + "(" * 5000 + "1" + ")" * 5000],
        ["A[0] = " + "-" * 20_000 + "1"],
        ["A[0] = " + " + ".join(["A[1]"] * 40_000)],  # Relay lets Python go 30,000 deep.
        [" " * n + "if A[0] == 0:" for n in range(150)] + [" " * 150 + "A[0] = 1"],
        ["T.attr(0, 'key', 1)"] * 300,
        ["x0 = (1, 1)", *(f"x{n + 1} = (x{n}, x{n})" for n in range(60))],
    ],
    ids=["brackets", "signs", "sum", "branches", "attributes", "doubling"],
)
def test_what_is_too_deep_is_refused(lines):
    with pytest.raises(LimitError):
        read(kernel(*lines))


@pytest.mark.parametrize("value", ["9**9**9**9", "1 << 10**20", "1 // 0", "'a' * 10**12"])
def test_no_constant_is_costly(value):
    with pytest.raises(tedd.TeddError, match="line 3"):
        read(kernel(f"A[0] = {value}"))


def test_a_huge_function_is_refused_unparsed(monkeypatch):
    monkeypatch.setattr(limits, "SCRIPT_TOKENS", 100)
    with pytest.raises(LimitError, match="100 words"):
        read(BLOCKS)


def test_an_older_release_needs_every_axis_of_a_region():
    text = """
@T.prim_func
def main(A: T.Buffer((4, 4), "float32")):
    with T.block("b"):
        T.reads(A[0:2])
        A[0, 0] = 1.0
"""
    with pytest.raises(tedd.TeddError, match="A has rank 2, and not 1"):
        read(text)

"""The page of a folded model: its links, its search, and the findings of its kernels."""

import pytest

import tedd
from tedd.model.graph import GROUPS
from tedd.views.graph import parts
from tests.cases.stacks import stack
from tests.pictures import shown_text
from tests.texts import relay_graph
from tests.viewer.support import SAVED

READ_EACH = """async (ids) => {
  const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
  const found = [];
  for (const id of ids) {
    const changed = new Promise((done) => addEventListener("hashchange", done, { once: true }));
    location.hash = `select=${id}`;
    await changed;
    do await new Promise(setTimeout);
    while (document.getElementById("app").ariaBusy === "true");
    const isLit = Boolean(document.querySelector(`.halo.selected[data-for="${id}"]`));
    const chips = ["producer", "consumer"].map((role) => texts(`.chips.${role} button`).sort());
    found.push([...texts("#details h3"), isLit, ...chips]);
  }
  return found;
}"""


@pytest.fixture
def model(monkeypatch):
    """Five blocks, which open two at a time."""
    monkeypatch.setattr(parts, "_MOST_UNFOLDED", 12)
    return relay_graph(stack(5))


def crumb(page):
    return page.texts("#breadcrumbs button")[-1]


def test_every_node_is_drawn_somewhere_with_its_real_links(visit, model):
    page = visit(tedd.draw(model, fold=True))
    nodes = [node for node in model.nodes if node.kind not in GROUPS]
    expected = [
        [
            node.name,
            True,
            sorted(model.producer(parent).name for parent in model.parents(node)),
            sorted(user.name for user in model.consumers(node)) or ["output"],
        ]
        for node in nodes
    ]
    assert page.page.evaluate(READ_EACH, [node.id for node in nodes]) == expected


def test_links_lead_through_the_blocks_and_back(visit, model):
    page = visit(tedd.draw(model, fold=True))
    page.pick(model.find("tanh").id)
    assert [key[:6] for key in page.lit("producer")] == ["Repeat"]
    page.click(".chips.producer button")
    assert (page.selected, crumb(page)) == ("h5", "number 5 of 5 blocks")
    assert not {"input", "output"} & set(page.texts("#sheet text"))
    page[f'#sheet .node[data-id="{model.find("h4").id}"]'].dblclick()
    assert (page.settled().selected, crumb(page)) == ("h4", "3 to 4 of 5 blocks")
    page.page.reload()
    assert (page.settled().selected, crumb(page)) == ("h4", "3 to 4 of 5 blocks")
    page["#siblings"].select_option(index=0)
    assert crumb(page.settled()) == "1 to 2 of 5 blocks"
    page.click("#breadcrumbs button")
    assert page.selected == "5 equal blocks"
    assert len(page.texts("#details .primary")) == 3


def test_search_opens_its_way_through_repeats_and_layers(visit, model):
    page = visit(tedd.draw(model, "layers", fold=True))
    page.search("e3")
    assert page.texts("#breadcrumbs button")[1].endswith("5 blocks")
    assert page.selected == "e3" and page.in_sight(".halo.selected")
    page.search("divide")
    seen = [page.selected]
    for _ in range(5):
        page.press("Enter")
        seen.append(page.selected)
        assert page.in_sight(".halo.selected")
    assert seen == ["h1", "h2", "h3", "h4", "h5", "h1"]
    page["#matches button"].nth(3).click()
    assert (page.settled().selected, page.texts("#count")) == ("h4", ["4 of 5"])


def test_search_takes_text_as_the_picture_spells_it(visit, model):
    page = visit(tedd.draw(model, fold=True))
    for text in set(page.texts("#sheet :is(.node, .cluster, .edge) text")) - {" "}:
        page.search(text)
        assert page.selected and page.texts("#count") != ["None here"], text
    for text, name in (("weight: w3 8×8", "w3"), ("nn.dense d4", "d4"), ("x5", "5 equal blocks")):
        page.search(text)
        assert page.selected == name


def test_search_in_a_diff_reaches_what_did_not_change(visit, model):
    page = visit(tedd.diff(model, relay_graph(stack(5).replace("tanh", "sqrt"))))
    page.search("d1")
    assert page.selected == "d1" and page.in_sight("#code .line.selected")


def test_search_looks_inside_kernels_and_at_steps(visit):
    lowered = tedd.load(SAVED / "relax_graph.json")
    loop = lowered.kernels["relu"].stages[1].itervars[0].name
    trace = tedd.Trace()
    trace.add(tedd.load(SAVED / "relay_graph.json"), "Imported")
    trace.add(lowered, "LegalizeOps")
    page = visit(trace, "#step=0")
    page.search("legalizeops")
    assert page.texts("#step h3") == ["LegalizeOps"]
    page = visit(tedd.draw(lowered))
    page.search(loop)
    assert (crumb(page), page.selected) == ("relu", loop)


@pytest.mark.current
def test_the_target_reaches_every_kernel_and_their_callers_are_marked(visit):
    import tvm
    from tvm import relax, te

    from tests.cases.runnable import tensor

    builder = relax.BlockBuilder()
    x = tensor("x", (2048,))
    with builder.function("main", [x]):
        for name in ("wide", "narrow", "raw"):
            x = builder.emit_te(
                lambda a, n=name: te.compute(a.shape, lambda i: a[i] + len(n), name="B"),
                x,
                primfunc_name_hint=name,
            )
        builder.emit_func_output(x)
    sch = tvm.s_tir.Schedule(builder.get())
    for name, threads in (("wide", 512), ("narrow", 128)):
        outer, inner = sch.split(*sch.get_loops(sch.get_sblock("B", name)), [None, threads])
        sch.bind(outer, "blockIdx.x")
        sch.bind(inner, "threadIdx.x")
    target = {"kind": "cuda", "arch": "sm_80", "max_num_threads": 256, "max_threads_per_block": 256}
    errors = [f for f in tedd.check(sch.mod, target) if f.severity == "error"]
    assert [(f.code, f.function) for f in errors] == [("too-many-threads", "wide")]
    figure = tedd.draw(sch.mod, target=target)
    marked = [text.strip() for text in shown_text(figure.svg) if text[0] in "✖⚠ℹ"]
    assert marked == ["✖ too-many-threads", "ℹ not scheduled yet"]
    assert "too-many-threads" in figure.text
    page = visit(figure)
    assert page.texts("#findings b") == ["too-many-threads in wide", "unbound-stage in raw"]
    page.click("#findings .entry.error")
    assert errors[0].message in page.texts("#findings .error")[0]
    assert "✖" not in tedd.draw(sch.mod).svg

import pytest

from tests.support import OTHER_TVM

pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.current

from tvm import relax

import tedd
from tests.cases.followed import compiled_for_cuda, mlp
from tests.viewer.support import Visit

KERNEL = "fused_matmul_add_relu"


@pytest.fixture(scope="module")
def markup():
    return compiled_for_cuda().html


@pytest.fixture
def opened(tab, tmp_path, markup):
    def open_page(fragment=""):
        (path := tmp_path / "page.html").write_text(markup, encoding="utf-8")
        tab.goto(path.as_uri() + fragment)
        return Visit(tab).settled()

    return open_page


def listed(page):
    return list(map(int, page.texts("#steps li:not([hidden]) .number")))


def step(name, place=0):
    steps = enumerate(compiled_for_cuda().steps)
    return [n for n, each in steps if name in (each.name.rpartition(".")[2], each.arguments)][place]


def go(page, number):
    page.click(f"#steps li:nth-child({number + 1}) button")


def test_an_op_is_followed_from_its_line_to_its_cuda(opened):
    page = opened(f"#step={step('LegalizeOps')}")
    page.click("#changes summary:has-text('relu lowered')")
    assert page.texts("#changes details[open] .chips button") == ["relu", "relu1"]
    page.click("#changes .chips button:text-is('relu1')")
    page.click("#details button:text-is('Follow relu1')")
    assert listed(page) == [each.number for each in compiled_for_cuda().follow("relu1").steps]
    go(page, step("FuseTIRInner"))
    assert page.selected == "lv1"
    go(page, step("cuda"))
    page.page.reload()
    assert page.settled().texts("#breadcrumbs button") == [f"{KERNEL}_kernel"]
    assert f"Here relu1 is in {KERNEL}_kernel." in page.texts("#notice p")
    assert "__global__" in page["#generated"].text_content()
    assert step("LowerThreadAllreduce") not in listed(page)


def test_a_picked_function_never_switches_in_silence(opened):
    page = opened(f"#step={step('FlattenBuffer')}")
    page["#functions"].select_option("softmax")
    page.settled().page.reload()
    go(page.settled(), step("VectorizeLoop"))
    assert page.texts("#breadcrumbs button") == ["softmax"]
    go(page, step("cuda"))
    assert page.texts("#breadcrumbs button") == ["softmax_kernel"]
    go(page, step("bind"))
    assert page.texts("#notice p") == ["softmax is not in this step, so this is main."]


def test_a_name_is_typed_or_linked(opened):
    page = opened("#follow=gone")
    assert "no op of the model as it began, is named gone." in page.texts("#notice p")[0]
    page["#follow"].fill("softmax_kernel")
    page.press("Enter")
    assert step("LowerThreadAllreduce") in listed(page) and step("FuseOps") not in listed(page)


def test_a_change_in_several_functions_opens_to_them(opened):
    page = opened(f"#step={step('BindTarget')}")
    page.click("#alike summary:has-text('gains target = cuda')")
    assert len(page.texts("#alike .chips button")) == 5
    page.click("#alike .chips button:text-is('softmax')")
    assert page.texts("#breadcrumbs button") == ["softmax"]


@pytest.mark.parametrize("name", ["forward.relu1", "nn.softmax"])
def test_the_page_takes_an_ops_other_names(opened, name):
    page = opened(f"#follow={name}")
    assert listed(page) == [each.number for each in compiled_for_cuda().follow(name).steps]


def test_a_picked_kernel_stays_where_a_step_changes_only_its_callers(opened):
    page = opened(f"#step={step('CallTIRRewrite')}&follow={KERNEL}&steps=all")
    assert page.texts("#breadcrumbs button") == [KERNEL]


def test_search_finds_a_function_at_the_pass_that_made_it(opened):
    page = opened()
    page.search(KERNEL)
    assert page.texts("#step h3") == ["FuseOps"]


@pytest.mark.parametrize("view", ["graph", "layers", "code"])
def test_every_view_follows_the_node_that_is_selected(visit, view):
    """The layers view numbers its nodes anew."""
    trace = tedd.Trace()
    trace.add(mlp(), "imported")
    trace.add(relax.transform.LegalizeOps()(mlp()), "legalized")
    page = visit(trace, f"#step=0&view={view}")
    page.search("nn.softmax")
    assert page.texts("#details .follow") == ["Follow forward.softmax"]
    page.click("#details .follow")
    assert page.selected == "softmax"


def test_an_op_is_followed_from_inside_a_repeat(visit):
    from tests.cases.llama import llama

    trace = tedd.Trace()
    trace.add(llama(4), "imported")
    page = visit(trace, "#step=0&view=graph")
    page.search("silu3")
    assert page.texts("#breadcrumbs button")[1].endswith("4 blocks")
    assert page.texts("#details .follow") == ["Follow silu3"]
    page.search("")
    page.search("attention")
    assert page.texts("#tabs [aria-selected=true]") == ["layers"] and page.selected


def test_a_followed_step_is_indented_only_for_the_listed_passes_around_it(opened):
    rows = opened("#follow=relu1")["#steps li:not([hidden])"].all()
    depths = [row.locator(".guide:visible").count() for row in rows]
    assert depths == [each.depth for each in compiled_for_cuda().follow("relu1").steps]

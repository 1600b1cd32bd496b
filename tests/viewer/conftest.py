"""One real Chromium for these tests. Each fails on a console error or a network request."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.viewer.support import Visit

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    assert program, f"these tests need one of {', '.join(_NAMES)} on PATH"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="package")
def context(browser):
    return browser.new_context(viewport={"width": 1280, "height": 720}, offline=True)


@pytest.fixture
def tab(context, tmp_path):
    page = context.new_page()
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))

    def note_request(request):
        if not (request.is_navigation_request() and request.url.startswith(tmp_path.as_uri())):
            problems.append(f"requested {request.url}")

    page.on("request", note_request)
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def visit(tab, tmp_path):
    """Save a figure or a trace, and open the file."""

    def open_page(shown, fragment=""):
        path = tmp_path / "page.html"
        shown.save(path)
        tab.goto(path.as_uri() + fragment)
        return Visit(tab).settled()

    return open_page

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services import Process
from tests.support import program

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Process(tmp_path_factory.mktemp("console"), "serve", timezone="UTC") as running:
        yield running.ready()


@pytest.fixture
def visit(browser):
    """This opens a page. The test fails on a script error, a breach of the content policy, or a request elsewhere."""
    faults = []

    def open_page(url, fragment="", **options):
        context = stack.enter_context(browser.new_context(**{"timezone_id": "Europe/Madrid"} | options))
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url))
        page.goto(f"{url}/#{fragment}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        return page

    with ExitStack() as stack:
        yield open_page
    assert not faults

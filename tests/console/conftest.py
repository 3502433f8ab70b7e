import os
import shutil
from contextlib import closing

import pytest

from tests.support.console import running_console
from tests.support.needs import unavailable


@pytest.fixture
def console(tmp_path):
    with running_console(tmp_path) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("TRIAGE_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        unavailable("no chromium on PATH; install it, or set TRIAGE_TEST_CHROMIUM")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=flags)) as it,
    ):
        yield it


@pytest.fixture
def page(browser):
    """Fails the test if a page breaks its own security policy, throws, or asks another machine for anything."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    context, problems = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda entry: "Content Security Policy" in entry.text and problems.append(entry.text))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or problems.append(sent.url))
    yield page
    context.close()
    assert problems == []

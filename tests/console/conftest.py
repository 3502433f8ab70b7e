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

from playwright.sync_api import expect

from tests.support.console import TOKEN


def sign_in(page, console):
    page.goto(f"{console.url}/sign-in#token={TOKEN}")
    expect(page.get_by_role("heading", name="Pools")).to_be_visible()

"""A night on call and the morning after, in a real browser."""

import time
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from condor_triage.messages.host_report import Change
from condor_triage.messages.incident import Occurrence
from tests.console.browsing import sign_in
from tests.support.console import TOKEN, coverage, incident, running_console, silences_on


def hours_ago(id, hours, **changes):
    began = datetime.now(UTC) - timedelta(hours=hours)
    return incident(id, started_at=began, ended_at=began + timedelta(minutes=5), **changes)


def test_a_window_is_planned_with_short_names_after_a_mistake_is_pointed_out(page, console):
    console.show(coverage(silences=(0, 0)))
    sign_in(page, console)
    page.get_by_role("link", name="Silences").click()
    for label, text in {"Host": "ap1 ap2", "Pool": "physcs", "From": "2090-07-01 22:00", "Or until": "06:00"}.items():
        page.get_by_label(label).fill(text)
    expect(page.get_by_role("status")).to_contain_text("did you mean physics?")
    with page.expect_navigation():
        page.get_by_role("button", name="Silence").click()
    expect(page.get_by_label("Host")).to_have_value("ap1 ap2")
    page.get_by_label("Pool").fill("physics")
    expect(page.get_by_role("status")).to_contain_text("2 known hosts: ap1.example.org, ap2.example.org")
    assert silences_on(console.bus) == []
    page.get_by_role("button", name="Silence").click()
    expect(page.locator(".silences")).to_contain_text("2090-07-01 22:00 to 2090-07-02 06:00 UTC")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".silences")).to_have_text("None.")


def test_green_is_current_while_text_is_selected_and_goes_when_the_monitor_stops(page, tmp_path):
    page.clock.install()
    with running_console(tmp_path) as console:
        console.show(coverage(), coverage("chemistry"))
        sign_in(page, console)
        page.get_by_role("heading", name="Pools").select_text()
        console.show(incident())
        page.clock.fast_forward(5000)
        expect(page.locator(".pools .badge:visible")).to_have_text(["in trouble", "healthy"])
        assert page.evaluate("getSelection().toString()") == "Pools"
    page.clock.fast_forward(5000)
    expect(page.locator(".pools .badge:visible")).to_have_text(["in trouble", "out of date"])
    assert "healthy" not in page.locator("main").inner_text()


def test_filters_keep_the_times_the_keyboard_and_agree_with_the_list_after_back(page, console):
    console.show(hours_ago("a", 1), hours_ago("b", 2, pool="chemistry"), hours_ago("c", 30, pool="chemistry"))
    sign_in(page, console)
    page.goto(f"{console.url}/incidents?since=24h")
    expect(page.locator(".rows li")).to_have_count(2)
    menu = page.get_by_label("Pool")
    menu.press("ArrowDown")
    expect(page.locator(".rows li")).to_have_count(1)
    expect(page.locator(".rows a")).to_have_attribute("href", "/incidents/b")
    expect(menu).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".rows a")).to_have_attribute("href", "/incidents/a")
    page.locator(".rows a").click()
    expect(page.locator(".facts")).to_contain_text("Ended")
    for pool, rows in (("physics", 1), ("chemistry", 1), ("", 2)):
        page.go_back()
        expect(menu).to_have_value(pool)
        expect(page.locator(".rows li")).to_have_count(rows)
    page.get_by_label("Began since").fill("last night")
    page.keyboard.press("Enter")
    expect(page.locator("#list")).to_contain_text("is not a time")


def test_a_refresh_keeps_the_focus_and_the_scroll_position(page, console):
    page.clock.install()
    page.set_viewport_size({"width": 375, "height": 700})
    console.show(coverage(age=9), first := incident())
    sign_in(page, console)
    page.get_by_role("link", name="physics").click()
    table, link = page.locator(".scroll").first, page.locator(".rows a[href$=a1]")
    table.evaluate("table => table.scrollLeft = 50")
    link.focus()
    console.show(
        coverage(silences=(0, 0)), hours_ago("b", 0), incident("c", started_at=first.started_at + timedelta(1))
    )
    page.clock.fast_forward(5000)
    expect(page.locator(".rows li")).to_have_count(3)
    expect(table.locator("tr")).to_have_count(3)
    expect(link).to_be_focused()
    assert table.evaluate("table => table.scrollLeft") == 50


def test_a_link_opened_while_signed_out_is_remembered_for_the_printed_link(page, console):
    console.show(incident())
    page.goto(f"{console.url}/incidents/a1")
    other_tab = page.context.new_page()
    other_tab.goto(f"{console.url}/sign-in#token={TOKEN}")
    expect(other_tab.locator("h1")).to_have_text("Shadows hang on a filesystem")


def test_the_morning_after_from_an_incident_to_its_pool_a_verdict_and_the_report(page, console):
    now = datetime.now(UTC)
    change = Change(type="setting", host="ap1.example.org", at=int(time.time()) - 7300, summary="MAX_JOBS went to 5.")
    twice = [
        Occurrence(started_at=now - timedelta(minutes=n), ended_at=now - timedelta(minutes=n - 1)) for n in (120, 97)
    ]
    fault = hours_ago("a", 2, changes=[change], affected={"user": ["bob"]}, occurrences=2, occurrence_times=twice)
    console.show(fault.model_copy(update={"ended_at": twice[1].ended_at, "seconds_between": 22 * 60}))
    console.show(coverage(changes=[change]))
    sign_in(page, console)
    page.goto(f"{console.url}/incidents/a")
    for words in ("MAX_JOBS went to 5.", "bob", "Each time that it began"):
        expect(page.locator("#details")).to_contain_text(words)
    page.get_by_label("Verdict").select_option("false-alarm")
    page.get_by_label("Note").fill("A load test.")
    page.get_by_role("button", name="Mark").click()
    expect(page.locator("#verdict pre")).to_contain_text('culprit = ["/nfs/home"]')
    page.get_by_role("link", name="physics").click()
    expect(page.locator(".timeline li")).to_contain_text(["Began: Shadows hang", "MAX_JOBS went to 5."])
    page.get_by_role("link", name="Report").click()
    for words in ("False alarms: 1 (100%)", "A load test.", "Not observed all the time: physics"):
        expect(page.locator("main")).to_contain_text(words)

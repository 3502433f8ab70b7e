"""The main flows in a real browser."""

from playwright.sync_api import expect

from condor_triage.report import html
from condor_triage.report.analysis import Analysis, InputFile
from tests.console.browsing import sign_in
from tests.support.console import (
    HOSTILE,
    TOKEN,
    acknowledged,
    coverage,
    ended,
    hostile_incident,
    incident,
    running_console,
    silences_on,
)
from tests.support.ports import free_port


def test_from_the_printed_link_to_an_incident_then_acknowledge_silence_and_sign_out(page, console):
    console.show(incident(), ended("old"), coverage(), coverage("chemistry"), coverage("biology", age=600))
    sign_in(page, console)
    assert TOKEN not in page.url + page.evaluate("document.cookie") + str(page.context.cookies())
    expect(page.locator(".pools .badge:visible")).to_have_text(["in trouble", "not heard from", "healthy"])

    page.get_by_role("link", name="Shadows hang").click()
    expect(page.locator("h2")).to_contain_text(["to do", "measured", "cause", "Culprits", "Ruled", "Evid", "Earlier"])
    expect(page.locator("pre > *")).to_contain_text(["line before", "appears hung", "line after"])
    expect(page.locator(".rows a")).to_have_attribute("href", "/incidents/old")
    expect(page.locator(".panel").nth(1).locator(".curve")).to_have_count(2)
    panel = page.locator(".panel").first
    panel.hover(position={"x": panel.bounding_box()["width"] * 0.65, "y": 9})
    expect(page.locator("output")).to_have_text(["8", "not observed"])

    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("Acknowledged by console")).to_be_visible()
    assert acknowledged(console.bus) == ["a1"]

    page.get_by_role("link", name="Silence…").click()
    expect(page.get_by_role("status")).to_contain_text("It fits 1 open incident")
    page.get_by_label("Why").fill("file server upgrade")
    page.get_by_role("button", name="Silence").dblclick()
    expect(page.locator(".silences")).to_contain_text("file server upgrade")
    (silence,) = silences_on(console.bus)
    assert silence.match.fits(incident())
    assert not silence.match.fits(incident(host="ap2.example.org"))
    assert not silence.match.fits(incident(culprits={"path": ["/nfs/data"]}))
    page.get_by_role("link", name="Incidents").click()
    expect(page.locator(".rows li").first.locator(".badge")).to_have_text(["critical", "acknowledged", "silenced"])

    page.get_by_role("link", name="Silences").click()
    page.get_by_role("button", name="End now").click()
    expect(page.locator(".silences")).to_have_text("None.")
    assert silences_on(console.bus) == []

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.goto(f"{console.url}/incidents").status == 401


def test_a_notification_link_asks_for_the_token_and_then_shows_the_incident_under_a_proxys_path(page, tmp_path):
    with running_console(tmp_path, url="https://example.org/triage/") as console:
        console.show(incident())
        page.goto(f"{console.url}/triage/incidents/a1")
        for token in ("not the token", TOKEN):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_have_text("Shadows hang on a filesystem")
        assert page.url.endswith("/triage/incidents/a1")


def test_the_filtered_list_updates_by_itself_and_says_when_it_cannot(page, tmp_path):
    page.clock.install()
    with running_console(tmp_path) as console:
        console.show(incident(), incident("b1", pool="chemistry"))
        sign_in(page, console)
        page.get_by_role("link", name="Incidents").click()
        page.wait_for_url("**/incidents")
        page.get_by_label("Pool").select_option("physics")
        page.wait_for_url("**pool=physics**")
        expect(page.locator(".rows li")).to_have_count(1)
        page.get_by_label("Search").fill("half typed")
        console.show(incident("b2", pool="chemistry"), incident("a2", title="A new one"))
        page.clock.fast_forward(5000)
        expect(page.locator(".rows a")).to_have_text(["A new one", "Shadows hang on a filesystem"])
        expect(page.get_by_label("Search")).to_have_value("half typed")
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_contain_text("stopped updating")


def stays_text_and_fits_a_phone(page):
    expect(page.locator("main")).to_contain_text(HOSTILE)
    assert page.locator("#hit, main script").count() == 0
    assert page.evaluate("window.hit") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_hostile_text_stays_text_on_every_page(page, console):
    console.show(hostile_incident(), coverage(HOSTILE, failed_rules={HOSTILE: HOSTILE}, dropped={HOSTILE: 1}))
    console.client.post("/api/v1/silences", json={"match": {"pool": [HOSTILE]}, "hours": 1, "comment": HOSTILE})
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, console)
    stays_text_and_fits_a_phone(page)
    for link in (".pools .name", ".rows a", "text=Silences", "nav >> text=Report", "nav >> text=Incidents"):
        with page.expect_navigation():
            page.locator(link).first.click()
        stays_text_and_fits_a_phone(page)


def test_the_report_works_offline_and_keeps_hostile_text_as_text(page, tmp_path):
    inputs = [InputFile(path=HOSTILE, content="log", note=HOSTILE)]
    analysis = Analysis(incidents=[hostile_incident(), incident()], timezone="UTC", warnings=[HOSTILE], inputs=inputs)
    (report := tmp_path / "report.html").write_text(html.render(analysis), encoding="utf-8")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(report.as_uri())
    stays_text_and_fits_a_phone(page)
    page.get_by_role("link", name="Shadows hang").click()
    expect(page.locator("#incident-a1 h1")).to_be_in_viewport()
    expect(page.locator("#incident-a1 .curve").first).to_have_css("fill", "none")


def test_a_page_on_another_port_cannot_make_a_change(page, console):
    console.show(incident())
    sign_in(page, console)
    form = f'<form method="post" action="{console.url}/incidents/a1/acknowledge"><button>Go</button></form>'
    elsewhere = f"http://127.0.0.1:{free_port()}/"
    page.route(elsewhere, lambda route: route.fulfill(content_type="text/html", body=form))
    page.goto(elsewhere)
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("own pages")
    assert acknowledged(console.bus) == []

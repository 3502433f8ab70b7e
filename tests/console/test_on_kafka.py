from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.console.browsing import sign_in
from tests.support.console import coverage, ended, incident, running_console
from tests.support.kafka import env
from tests.support.processes import Service, append


def test_a_console_with_no_state_of_its_own_rebuilds_its_view_from_the_topics(kafka_settings, tmp_path):
    with running_console(tmp_path / "first", kafka=kafka_settings) as console:
        console.show(incident(), incident(revision=2, summary="Worse."), ended("old"), coverage())
        console.client.put("/api/v1/incidents/a1/acknowledgement")
        kept, gone = (
            console.client.post("/api/v1/silences", json={"match": {"pool": ["physics"]}, "hours": hours}).json()["id"]
            for hours in (1, 2)
        )
        console.client.delete(f"/api/v1/silences/{gone}")
    with running_console(tmp_path / "second", kafka=kafka_settings) as console:
        current, old = console.client.get("/api/v1/incidents").json()["incidents"]
        assert (current["summary"], current["silenced_by"], old["id"]) == ("Worse.", [kept], "old")
        assert current["acknowledgement"]["by"] == "console"
        assert console.client.get("/api/v1/pools").json()[0]["health"] == "trouble"


def test_old_incidents_stay_on_the_topic_until_they_are_shown(kafka_settings, tmp_path):
    began = datetime.now(UTC) - timedelta(days=30)
    old = [incident(f"{day:02}", started_at=began + timedelta(days=day), ended_at=began) for day in range(20)]
    with running_console(tmp_path, kafka=kafka_settings) as console:
        console.show(*old, old[3].model_copy(update={"revision": 2, "summary": "Revised."}))
        shown = console.client.get("/api/v1/incidents").json()["incidents"]
        assert [item["id"] for item in shown] == [item.id for item in reversed(old)]
        assert console.client.get("/api/v1/incidents/03").json()["summary"] == "Revised."


@pytest.mark.slow
def test_a_pool_stops_being_green_when_its_shipper_stops(page, kafka_settings, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name in ("MasterLog", "SchedLog"):
        append(logs / name, "all is well")
    variables = env(kafka_settings)
    shipper = Service(tmp_path / "log", "ship", "--logs", logs, "--state", tmp_path / "ap", env=variables)
    correlator = Service(tmp_path / "log", "correlate", "--state", tmp_path / "monitor", env=variables)
    with running_console(tmp_path / "console", kafka=kafka_settings) as console, correlator, shipper:
        sign_in(page, console)
        state = page.locator(".pools .badge:visible")
        expect(state).to_have_text("healthy", timeout=120_000)
        shipper.kill()
        expect(state).to_have_text("not heard from", timeout=180_000)
        page.get_by_role("link", name="campus").click()
        expect(page.get_by_role("row", name="shipper@ap1.example.org")).to_contain_text("not heard from")
        page.get_by_role("link", name="Report").click()
        expect(page.get_by_role("row", name="campus")).to_contain_text("100.00%")

from datetime import UTC, datetime

import pytest

from condor_triage.bus import silences
from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.messages.control import OWN_INCIDENT_PREFIX, Match
from tests.support.buses import until
from tests.support.console import acknowledged, coverage, ended, incident, record, running_console


def ids(console, query=""):
    return [item["id"] for item in console.client.get(f"/api/v1/incidents?{query}").json()["incidents"]]


def test_filters_and_paging(console):
    console.show(
        ended("old", 9, severity="info", summary="100% of JÜRGEN's jobs"),
        ended("recent", 1, pool="chemistry", severity="warning", kind="slow_dns", host="cm"),
        incident("open", started_at=ended("", 5).started_at),
    )
    expected = {
        "": ["open", "recent", "old"],
        "state=ended": ["recent", "old"],
        "state=open": ["open"],
        "severity=warning": ["open", "recent"],
        "pool=physics&state=ended": ["old"],
        "kind=slow_dns&host=cm": ["recent"],
        "q=jürgen+/NFS/home": ["old"],
        "q=%25": ["old"],
        "q=nothing'--": [],
        "since=2026-12-27T00:00:00Z&until=2026-12-31T00:00:00Z": ["open"],
        "limit=1&offset=1": ["recent"],
        "offset=9": [],
    }
    assert {query: ids(console, query) for query in expected} == expected
    for query in ("severity=bad", "limit=9999", "pol=physics"):
        refusal = console.client.get(f"/api/v1/incidents?{query}")
        assert (refusal.status_code, query.partition("=")[0] in refusal.json()["detail"]) == (422, True)


def test_the_highest_revision_wins_and_a_withdrawn_incident_points_to_its_heir(console):
    console.show(incident(), incident(revision=3, withdrawn=True, merged_into="b1"), incident(revision=2))
    console.show(incident("b1"))
    assert ids(console) == ["b1"]
    assert 'href="/incidents/b1">another incident' in console.client.get("/incidents/a1").text


def test_incidents_with_one_outside_cause_link_to_each_other(console):
    cause = {"external_cause": "fileserver:nfs1"}
    console.show(incident(**cause), incident("b1", pool="b", **cause), ended("c1", pool="c", **cause), incident("d1"))
    page = console.client.get("/incidents/a1").text
    assert [other for other in ("b1", "c1", "d1") if f'href="/incidents/{other}"' in page] == ["b1"]


def test_unknown_is_never_healthy(console):
    console.show(
        *(coverage(pool) for pool in ("well", "minor", "ill", "recovered")),
        coverage("no-correlator", age=300),
        coverage("all-silent", silences=(900,)),
        coverage("one-silent", silences=(0, 900)),
        coverage("ill-and-one-silent", silences=(0, 900)),
        coverage("no-source", silences=()),
        coverage("failing-polls-alone", logs=[], polls=4, failed_polls=4),
        incident("1", pool="minor", severity="info"),
        *(incident(pool, pool=pool) for pool in ("ill", "ill-and-one-silent", "no-coverage", "no-correlator")),
        incident("2", pool="ill", severity="warning"),
        ended("3", pool="recovered"),
    )
    pools = {status["pool"]: status for status in console.client.get("/api/v1/pools").json()}
    assert [pool for pool in pools if pools[pool]["health"] == "healthy"] == ["minor", "recovered", "well"]
    assert [pool for pool in pools if pools[pool]["health"] == "trouble"] == ["ill", "ill-and-one-silent"]
    assert len(pools) == 11
    assert (pools["ill"]["open_incidents"], pools["ill"]["worst_incident"]) == (2, "ill")
    for pool in pools:
        assert console.client.get(f"/pools/{pool}").status_code == 200


def test_a_fault_of_the_monitor_is_listed_and_on_every_page_but_is_no_pools(console):
    def store(message):
        console.bus.publish([Outgoing(Topic.CONTROL, OWN_INCIDENT_PREFIX + "m1", message and message.encode())])

    own = {"kind": "monitor_destination_failing", "title": "It cannot deliver to slack", "pool": "default"}
    console.show(coverage())
    store(incident("m1", **own))
    until(lambda: ids(console) == ["m1"])
    assert own["title"] in console.client.get("/silences").text
    assert [(pool["pool"], pool["health"]) for pool in console.client.get("/api/v1/pools").json()] == [
        ("physics", "healthy")
    ]
    assert console.client.put("/api/v1/incidents/m1/acknowledgement").status_code == 200
    store(ended("m1", revision=2, **own))
    until(lambda: own["title"] not in console.client.get("/silences").text)
    store(None)
    until(lambda: ids(console) == [])


def test_changes_reach_the_bus_and_come_from_it(console):
    console.show(incident())
    path = "/api/v1/incidents/a1"
    made = console.client.post("/api/v1/silences", json={"match": {"culprit": ["ali*"]}, "hours": 2}).json()
    assert console.client.get(path).json()["silenced_by"] == [made["id"]]
    assert silences.list_silences(console.bus, datetime.now(UTC))[0].match == Match(culprit=["ali*"])
    assert console.client.delete(f"/api/v1/silences/{made['id']}").status_code == 204
    assert silences.list_silences(console.bus, datetime.now(UTC)) == []
    silences.acknowledge(console.bus, "a1", datetime.now(UTC), "dave")
    assert until(lambda: console.client.get(path).json()["acknowledgement"])["by"] == "dave"
    console.client.delete(f"{path}/acknowledgement")
    assert acknowledged(console.bus) == []
    assert console.client.put("/api/v1/incidents/none/acknowledgement").status_code == 404
    for match, hours in (({}, 1), ({"pool": ["a"], "hots": ["b"]}, 1), ({"pool": ["a"]}, 1e30)):
        assert console.client.post("/api/v1/silences", json={"match": match, "hours": hours}).status_code == 422


def test_an_unreadable_record_is_counted_and_stops_nothing(console):
    console.bus.publish([Outgoing(Topic.INCIDENTS, "x", b"{"), Outgoing(Topic.CONTROL, "coverage/x", b"[]")])
    console.show(incident(), coverage())
    assert "Unreadable records left out: 2" in console.client.get("/").text


def test_a_restart_rebuilds_the_view_and_keeps_open_incidents_past_the_limit(tmp_path):
    with running_console(tmp_path) as console:
        console.bus.publish([record(ended(f"e{days}", days)) for days in range(1, 111)])
        console.show(incident("open", started_at=ended("", 999).started_at))
        console.client.put("/api/v1/incidents/open/acknowledgement")
    with running_console(tmp_path, max_incidents=100) as console:
        until(lambda: ids(console, "limit=200") == ["open", *(f"e{days}" for days in range(1, 100))])
        assert console.client.get("/api/v1/incidents/open").json()["acknowledgement"]


def test_a_failing_bus_is_said_and_outlasted(console, monkeypatch):
    def fail(*_):
        raise BusError("away")

    monkeypatch.setattr("condor_triage.console.service.RETRY_SECONDS", 0.1)
    console.show(incident(), coverage("well"))
    with pytest.MonkeyPatch.context() as outage:
        outage.setattr(type(console.bus.reader([Topic.CONTROL])), "poll", fail)
        outage.setattr(console.bus, "publish", fail)
        until(lambda: "The bus cannot be read" in console.client.get("/").text)
        assert "healthy" not in console.client.get("/").text
        assert console.client.put("/api/v1/incidents/a1/acknowledgement").status_code == 503
    console.show(incident("b1"))
    until(lambda: console.client.get("/api/v1/incidents").json()["complete"])

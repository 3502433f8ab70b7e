import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.messages.control import OWN_INCIDENT_PREFIX, Match
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.view import View
from tests.support.buses import until
from tests.support.console import acknowledged, coverage, ended, incident, record, running_console, silences_on

JSON = {"Content-Type": "application/json"}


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
    assert silences_on(console.bus)[0].match == Match(culprit=["ali*"])
    assert console.client.delete(f"/api/v1/silences/{made['id']}").status_code == 204
    assert silences_on(console.bus) == []
    elsewhere = View.of(console.bus)
    Actions(console.bus, elsewhere).acknowledge(elsewhere.incidents.outline("a1"), "dave")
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

    monkeypatch.setattr("condor_triage.runtime.supervisor.RETRY_AFTER_OUTAGE", 0.1)
    console.show(incident(), coverage("well"))
    with pytest.MonkeyPatch.context() as outage:
        outage.setattr(type(console.bus.reader([Topic.CONTROL])), "poll", fail)
        outage.setattr(console.bus, "publish", fail)
        until(lambda: "The bus cannot be read" in console.client.get("/").text)
        assert "healthy" not in console.client.get("/").text
        assert console.client.put("/api/v1/incidents/a1/acknowledgement").status_code == 503
    console.show(incident("b1"))
    until(lambda: console.client.get("/api/v1/incidents").json()["complete"])


def test_a_search_is_for_whole_words(console):
    console.show(
        incident("a1", summary="Jobs of al.", culprits={"user": ["al"]}),
        incident("b1", summary="All of alice's jobs stall.", affected={"user": ["bob"]}),
        incident("76f7c7a7d367", host="ap10.example.org"),
    )
    expected = {"al": ["a1"], "bob": ["b1"], "ap1": ["b1", "a1"], "76f7c7": ["76f7c7a7d367"], "stal*": ["b1"]}
    assert {word: ids(console, f"q={word}") for word in expected} == expected


def test_a_newer_lost_source_hides_no_warning_and_only_evidence_makes_a_pool_healthy(console):
    console.show(
        incident("fault", severity="warning", started_at=ended("").started_at),
        incident("lost", severity="critical", kind="source_lost"),
        coverage(silences=(0, 900)),
        coverage("doubtful", doubts=["700 jobs wait and none runs."]),
        coverage("off", stopped_by_order=["The schedd on ap1 was turned off."]),
    )
    found = [(it["health"], it["worst_incident"], it["detail"]) for it in console.client.get("/api/v1/pools").json()]
    assert found == [
        ("trouble", "fault", "No word from 1 of 2 sources."),
        ("unknown", None, "700 jobs wait and none runs."),
        ("stopped", None, "The schedd on ap1 was turned off."),
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"match": {"host": [" "]}, "hours": 1}, "host is blank"),
        ({"match": {"host": ["ap1"]}, "hours": 1, "starts_at": "2020-01-01T00:00:00Z"}, "ended already"),
        ({"match": {"host": ["ap1"]}, "hours": 9, "starts_at": "9999-12-31T23:00:00Z"}, "year 9999"),
        ({"match": {"host": ["ap1"]}, "expires_at": "9999-12-31T23:00:00-12:00"}, "within 366 days"),
        ({"match": {"host": ["ap1"]}}, "either hours or expires_at"),
        ({"match": {"pool": ["physcs"]}, "hours": 1}, "did you mean physics?"),
        ({"match": {"kind": ["slow_dsn"]}, "hours": 1}, "did you mean slow_dns?"),
        ({"match": {"pool": ["\ud83d"]}, "\ud83d": 1, "hours": 1}, "body"),
    ],
)
def test_a_silence_that_is_a_mistake_is_refused(console, body, words):
    console.show(coverage())
    refusal = console.client.post("/api/v1/silences", content=json.dumps(body), headers=JSON)
    assert (refusal.status_code, silences_on(console.bus)) == (422, [])
    assert words in refusal.json()["detail"]


def test_a_silence_can_be_previewed_and_asking_twice_makes_one(console):
    console.show(incident(), coverage())
    body = json.dumps({"match": {"host": "AP1, ep[1-2]"}, "hours": 1, "comment": "half an emoji: \ud83d"})
    preview = console.client.post("/api/v1/silences/preview", content=body, headers=JSON).json()
    assert (preview["open_incidents"], preview["hosts"], silences_on(console.bus)) == (["a1"], ["ap1.example.org"], [])
    with ThreadPoolExecutor(2) as clicks:
        made = list(clicks.map(lambda _: console.client.post("/api/v1/silences", content=body, headers=JSON), "12"))
    (silence,) = silences_on(console.bus)
    assert [answer.json()["id"] for answer in made] == [silence.id] * 2
    assert (silence.match.host, silence.comment) == (["AP1", "ep1", "ep2"], "half an emoji: ?")


def test_a_mark_is_shown_with_its_incident(console):
    console.show(incident())
    console.client.put("/api/v1/incidents/a1/mark", json={"verdict": "real", "note": "nfs1 rebooted"})
    console.client.put("/api/v1/incidents/a1/mark", json={"verdict": "expected"})
    mark = console.client.get("/api/v1/incidents/a1").json()["mark"]
    assert (mark["verdict"], mark["note"], mark["by"]) == ("expected", "nfs1 rebooted", "console")

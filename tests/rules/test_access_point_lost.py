import pytest

from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.observations import Tick
from condor_triage.messages.snapshot import Ad, Snapshot
from tests.support import recordings
from tests.support.daemon_lives import die, kinds, span
from tests.support.engine_runs import final, observed, revisions
from tests.support.story import HOST, START, address

KIND = "access_point_lost"
AP2 = "ap2.example.org"
NEVER = 10**9


def ad(ad_type, host, heard, **attributes):
    return Ad(type=ad_type, name=host, host=host, attributes={"LastHeardFrom": START + heard, **attributes})


def watched(until, gone=600, back=NEVER, withdrawn=False, answers=lambda at: True, sends_ads=False):
    """What the poller sends of a pool whose second schedd is away for a time."""
    for at in range(0, until, 30):
        common = {"pool": "pool", "source": "collector@cm", "at": START + at, "interval": 30, "seconds": 0.01}
        away = gone <= at < back and not sends_ads
        heard = max((min(at, gone - 1) if away else at) // 300 * 300, back if at >= back else 0)
        own = ad("Scheduler", AP2, heard, TotalRunningJobs=12, DaemonStartTime=START + (back if at >= back else -900))
        listed = not away or (not withdrawn and at - heard < 1200)
        yield Tick(pool="pool", source="correlator", at=START + at)
        yield Snapshot(**common, target="cm", ads=[ad("Scheduler", HOST, at), *[own] * listed])
        if listed:
            outcome = {"ads": [own]} if answers(at) and not away else {"error": "Connection refused"}
            yield Snapshot(**common, daemon="schedd", target=AP2, host=AP2, **outcome)


def test_fires_within_two_minutes_on_refused_polls_and_ends_when_it_is_back():
    [incident] = final(revisions(watched(2400, back=1500)))
    assert (incident.kind, incident.host, incident.severity, span(incident)) == (KIND, AP2, "critical", (585, 1500))
    assert (incident.detected_at - incident.started_at).total_seconds() <= 120
    assert "12 jobs running" in incident.summary


def test_it_stays_open_long_after_its_ads_have_expired():
    updates = revisions(watched(15000, back=14400))
    assert {update.id for update in updates} == {updates[0].id}
    assert [span(update)[1] for update in updates if update.ended_at] == [14400]


def test_near_miss_an_ordered_stop_is_no_page_and_not_healthy_either():
    engine = Engine("pool")
    assert revisions(watched(2400, withdrawn=True), engine) == []
    assert [AP2 in str(stop) for stop in engine.coverage().stopped_by_order] == [True]


def test_near_miss_a_schedd_that_is_back_within_a_minute():
    assert revisions(watched(1500, back=660)) == []


def test_near_miss_a_firewall_that_keeps_only_us_out():
    assert final(revisions(watched(2400, sends_ads=True, answers=lambda at: at < 600))) == []


def stale_ads(story, master_interval=None, **master):
    for at in range(0, 1500, 60):
        story.ad(at, "Scheduler")
        story.ad(at, "DaemonMaster")
    for at in (0, 300):
        story.ad(at, "Scheduler", host=AP2, TotalIdleJobs=5)
        story.ad(at, "DaemonMaster", host=AP2)
    for at in range(600, 1500, master_interval) if master_interval else ():
        story.ad(at, "DaemonMaster", host=AP2, **master)


def test_fires_from_ads_alone_when_its_master_is_silent_too(story):
    stale_ads(story)
    assert [(incident.kind, incident.confidence) for incident in story.alarms()] == [(KIND, "medium")]


def test_fires_when_its_master_says_that_no_schedd_runs(story):
    stale_ads(story, 300, SCHEDD_StartTime=0)
    [incident] = story.alarms()
    assert (incident.kind, f"condor_on -schedd -name {AP2}" in incident.advice[0]) == (KIND, True)


def test_near_miss_a_stale_ad_of_a_schedd_that_its_master_still_runs(story):
    stale_ads(story, 300, SCHEDD_StartTime=START)
    assert kinds(story.alarms()) == ["schedd_blocked_on_filesystem"]


def refused_by(story, host):
    story.every(60, 0, 900, "NegotiatorLog", f"  Negotiating with alice@example.org at {address('schedd', host)}")
    story.every(
        60, 300, 900, "NegotiatorLog", f"    Failed to connect to alice@example.org ({address('schedd', host)})"
    )


@pytest.mark.parametrize(
    ("host", "collector_logs", "expected"),
    [
        (AP2, "Got QUERY_STARTD_ADS", ["warning"]),
        (AP2, f'\t\t**** Removed(1) Scheduler ad(s): "< {AP2} >"', []),
        (AP2, "Got INVALIDATE_SCHEDD_ADS", ["info"]),
        (AP2, None, ["info"]),
        ("submit.elsewhere.example.edu", "Got QUERY_STARTD_ADS", ["info"]),
    ],
)
def test_from_the_central_managers_logs_it_pages_only_if_no_order_was_given(story, host, collector_logs, expected):
    refused_by(story, host)
    if collector_logs:
        story.every(60, 0, 900, "CollectorLog", "Got QUERY_STARTD_PVT_ADS")
        story.line(280, "CollectorLog", collector_logs)
    assert [incident.severity for incident in story.incidents() if incident.kind == KIND] == expected


def test_a_crash_that_its_master_logged_is_the_cause(story):
    refused_by(story, AP2)
    story.line(280, "SchedLog", "Sent ad to 1 collectors", host=AP2)
    die(story, 290, "schedd", down=None, host=AP2)
    assert [(incident.kind, incident.symptoms) for incident in story.alarms()] == [("daemon_crash_loop", [KIND])]


@pytest.mark.parametrize("kept", ["log_batch heartbeat", "snapshot"])
def test_real_daemons_show_it_in_logs_alone_and_in_ads_alone(kept):
    def alarms(name):
        found = final(revisions([item for item in observed(name) if item.type in kept]))
        return [(incident.kind, incident.host) for incident in found if incident.severity != "info"]

    assert alarms("access_point_killed_25") == [(KIND, recordings.truth("access_point_killed_25")["expect"][0]["node"])]
    assert alarms("healthy_access_points_stopped") == []

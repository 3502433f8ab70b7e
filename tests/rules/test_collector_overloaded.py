import pytest

from tests.support.daemon_lives import (
    kinds,
    span,
)

DROPPED = "QueryWorker: dropping low priority query request due to max pending workers of 50 ( max 4 active 3 )"


def answered(peer, took):
    return (
        f"Query info: matched=9; skipped=0; query_time=0.000234; send_time={took:f}; type=Machine; "
        f"requirements={{true}}; peer=<{peer}:40{{n}}>; projection={{}}"
    )


def test_fires_with_the_peer_that_takes_the_time_and_closes(story):
    story.every(2, 0, 900, "CollectorLog", answered("192.0.2.1", 0.001))
    story.every(10, 300, 500, "CollectorLog", answered("192.0.2.9", 8))
    story.every(2, 300, 501, "CollectorLog", DROPPED)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("collector_overloaded", (300, 500))
    assert incident.culprits["peer"] == ["192.0.2.9"]


def test_fires_on_the_old_wording(story):
    story.every(1, 0, 200, "CollectorLog", "ForkWork: not forking because reached max workers 2")
    assert kinds(story.alarms()) == ["collector_overloaded"]


@pytest.mark.parametrize(
    "attributes",
    [
        lambda n: {"DroppedQueries": 100 * n},
        lambda n: {"UpdatesLost": 4000 * n, "UpdatesTotal": 9000 * n},
        lambda n: {"RecentDaemonCoreDutyCycle": 0.995},
    ],
)
def test_fires_from_ads_alone(story, attributes):
    for n in range(4):
        story.ad(300 * n, "Collector", **attributes(n))
    assert kinds(story.alarms()) == ["collector_overloaded"]


@pytest.mark.parametrize(("covered", "expected"), [(0, []), (1200, ["collector_overloaded"])])
def test_a_lone_ad_shows_overload_unless_the_collector_has_just_started(story, covered, expected):
    story.ad(0, "Collector", RecentDaemonCoreDutyCycle=0.9998, RecentStatsLifetime=covered)
    assert kinds(story.alarms()) == expected


def test_near_miss_impatient_clients_and_old_counts(story):
    story.every(60, 0, 3600, "CollectorLog", "QueryWorker: dropping stale query request because client gone ( max 4 )")
    for n in range(12):
        story.ad(300 * n, "Collector", DroppedQueries=5000 + 5 * n, UpdatesLost=200 * n, UpdatesTotal=90_000 * n)
    assert story.alarms() == []

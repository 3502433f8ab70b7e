"""Timelines: an incident changes at this moment, and these messages go at those."""

import pytest

from condor_triage.config.settings import Settings
from condor_triage.messages.control import Acknowledgement, Match, Silence
from condor_triage.messages.incident import Link
from condor_triage.notifier.backtest import Simulation, count_messages
from condor_triage.notifier.routing import router_for
from tests.notifier.incidents import ended, incident, moment, revised

DAY = 86400
NFS = "fileserver:nfs1.example.org"


def play(*revisions, until=DAY, before=lambda situation: None, **notify):
    simulation = Simulation(Settings(notify=notify))
    before(simulation.situation)
    for at in sorted({item.updated_at for item in revisions}):
        simulation.add([item for item in revisions if item.updated_at == at], at.timestamp())
    simulation.run_until(until)
    return simulation.sent


def events(*revisions, **options):
    return [(at, notice.event) for at, notice in play(*revisions, **options)]


def silence(start, end, **patterns):
    record = Silence(id="s", match=Match(**patterns), starts_at=moment(start), expires_at=moment(end))
    return lambda situation: situation.silences.update(s=record)


def test_an_incident_is_told_when_it_opens_and_ends_and_not_for_fresh_figures():
    first = incident(at=0)
    more = revised(first, 60, summary="40 shadows", confidence="medium", culprits={"user": ["alice", "bob"]})
    assert events(first, more, ended(more, 200)) == [(0, "opened"), (200, "resolved")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"severity": "critical"}, "from warning to critical"),
        ({"kind": "slow_dns"}, "from shadows_hung_on_filesystem to slow_dns"),
        ({"culprits": {"user": ["bob", "alice"]}}, "now user bob"),
    ],
)
def test_another_diagnosis_or_severity_is_an_update(change, words):
    first = incident(at=0)
    _, (at, update) = play(first, revised(first, 5, **change), until=600)
    assert (at, update.event, update.thread) == (5, "updated", first.id)
    assert words in update.changes[0]


@pytest.mark.parametrize("quiet", [{"severity": "info"}, {"late": True}, {"kind": "unexplained_errors"}])
def test_some_incidents_notify_nobody_by_default(quiet):
    first = incident(at=0, **quiet)
    assert events(first, ended(first, 60)) == []


def test_an_info_incident_is_told_once_it_does_harm():
    first = incident(at=0, severity="info")
    assert events(first, revised(first, 90, severity="warning")) == [(90, "opened")]


def test_a_withdrawn_incident_gets_a_closing_word_only_if_it_was_announced():
    told, untold = incident("a", 0), incident("b", 0, severity="info")
    gone = [ended(item, 30, withdrawn=True, severity="warning") for item in (told, untold)]
    assert events(told, untold, *gone) == [(0, "opened"), (30, "withdrawn")]


def test_an_incident_that_comes_and_goes_all_day_makes_four_messages_in_one_thread():
    revisions = [incident(at=0)]
    for start in range(100, 40_000, 400):
        revisions.append(ended(revisions[-1], start))
        revisions.append(revised(revisions[-1], start + 200, ended_at=None))
    sent = play(*revisions, ended(revisions[-1], 50_000))
    assert [(at, notice.event) for at, notice in sent] == [
        (0, "opened"),
        (100, "resolved"),
        (300, "reopened"),
        (51_800, "resolved"),
    ]
    assert {notice.handle["thread"] for _, notice in sent[1:]} == {"a1"}


def test_a_severity_that_swings_is_told_less_and_less_often():
    revisions = [incident(at=0)]
    for step in range(1, 720):
        revisions.append(revised(revisions[-1], step * 10, severity=("warning", "critical")[step % 2]))
    sent = events(*revisions, until=7200)
    assert sent[1] == (10, "updated")
    assert len(sent) <= 9


def test_an_incident_that_is_always_over_is_told_again_only_when_it_gets_worse():
    crash = ended(incident(at=0), 0)
    again = ended(crash, 100, occurrences=2)
    assert events(crash, again, ended(again, 200, severity="critical")) == [(0, "missed"), (200, "updated")]


def test_an_open_critical_incident_is_repeated_until_acknowledged():
    grave = incident(at=0, severity="critical")
    assert events(grave, until=15_000) == [(0, "opened"), (7200, "reminder"), (14_400, "reminder")]
    assert events(
        grave, before=lambda now: now.acknowledged.update(a1=Acknowledgement(incident_id="a1", at=moment(1)))
    ) == [(0, "opened")]
    assert events(grave, remind_every=0) == events(incident(at=0)) == [(0, "opened")]


def test_what_begins_and_ends_under_a_silence_is_never_told_and_what_outlasts_it_is():
    brief, lasting, elsewhere = incident("a", 10), incident("b", 10), incident("c", 10, host="ap2.example.org")
    revisions = brief, lasting, elsewhere, ended(brief, 50), revised(lasting, 120)
    sent = play(*revisions, before=silence(0, 100, host="AP1.*"))
    assert [(at, notice.incidents[0].id) for at, notice in sent] == [(10, "c"), (120, "b")]


def test_a_silence_holds_updates_back_but_not_the_end_of_what_was_announced():
    first = incident(at=0)
    worse = revised(first, 20, severity="critical")
    assert events(first, worse, ended(worse, 50), before=silence(10, 100, culprit="alice")) == [
        (0, "opened"),
        (50, "resolved"),
    ]


def nodes_lost(*nodes, at=10):
    names = [f"{node}.example.org" for node in nodes]
    return incident(at=at, kind="execute_nodes_lost", host="", culprits={"node": names[:10]}, nodes=names)


def test_nodes_in_maintenance_do_not_count_even_under_separate_silences():
    def both(situation):
        silence(0, 100, host="ep1")(situation)
        situation.silences["other"] = situation.silences["s"].model_copy(update={"match": Match(host="rack7-*")})

    lost = nodes_lost("ep1", *(f"rack7-{number}" for number in range(40)))
    assert events(lost, ended(lost, 50), before=both) == []


def test_other_nodes_that_are_hit_too_are_told_and_named_first():
    lost = nodes_lost(*(f"ep{number}" for number in range(12)), "gpu1")
    ((at, notice),) = play(lost, until=50, before=silence(0, 100, host="ep*"))
    assert (at, notice.incidents[0].culprits) == (10, {"node": ["gpu1.example.org"]})
    assert "In maintenance: ep0.example.org" in notice.incidents[0].summary


def test_a_fault_elsewhere_is_told_though_its_only_victims_are_in_maintenance():
    fault = incident(at=10, affected={"node": ["ep1"]}, nodes=["ep1"])
    assert events(fault, before=silence(0, 100, host="ep1")) == [(10, "opened")]


def test_a_brief_fault_inside_a_window_is_not_told_while_its_rule_waits_for_quiet():
    brief = incident(at=80, severity="critical", last_seen_at=moment(87))
    waiting = revised(brief, 140)
    over = revised(waiting, 390, ended_at=moment(87))
    assert events(brief, waiting, over, before=silence(0, 100, host="ap1")) == []
    goes_on = revised(brief, 140, last_seen_at=moment(130))
    assert events(brief, goes_on, until=200, before=silence(0, 100, host="ap1")) == [(140, "opened")]
    never_ends = revised(brief, 700)
    assert events(brief, never_ends, until=800, before=silence(0, 100, host="ap1")) == [(700, "opened")]


def test_a_crash_under_a_silence_does_not_hide_the_next_one_after_it():
    crash = ended(incident(at=10), 10)
    assert events(crash, ended(crash, 300, occurrences=2), before=silence(0, 100, host="ap1")) == [(300, "missed")]


def test_each_new_serious_symptom_is_told_at_once_and_only_once():
    def with_symptoms(at, **severities):
        links = [Link(cause="", kind=kind, host="cm", summary=kind, severity=how) for kind, how in severities.items()]
        return revised(first, at, revision=at, chain=links)

    first = incident(at=0)
    sent = play(
        first,
        with_symptoms(10, held="info"),
        with_symptoms(20, stalled="warning"),
        with_symptoms(30, lost="warning"),
        with_symptoms(40, stalled="warning", lost="warning"),
    )
    assert [(at, notice.changes) for at, notice in sent[1:]] == [
        (20, ["New symptom on cm: stalled"]),
        (30, ["New symptom on cm: lost"]),
    ]


def test_one_file_server_that_hurts_three_pools_is_one_message_and_one_ending():
    hurt = [incident(pool, 5 * n, pool=pool, external_cause=NFS) for n, pool in enumerate("abc")]
    sent = play(*hurt, *(ended(item, 100 + 9 * n) for n, item in enumerate(hurt)), before=lambda s: s.pools.add("z"))
    assert [(at, notice.event, len(notice.incidents)) for at, notice in sent] == [
        (15, "opened", 3),
        (118, "resolved", 3),
    ]


def test_a_pool_that_shows_the_cause_later_joins_the_thread_but_next_week_is_a_new_one():
    first, second = (incident(pool, at, pool=pool, external_cause=NFS) for pool, at in (("a", 0), ("b", 300)))
    again = incident("c", 2000, external_cause=NFS)
    sent = play(first, second, ended(first, 400), ended(second, 400), again)
    assert [(notice.event, notice.thread) for _, notice in sent] == [
        ("opened", "a"),
        ("updated", "a"),
        ("resolved", "a"),
        ("opened", "c"),
    ]


def test_a_thousand_incidents_in_a_minute_make_a_handful_of_messages_that_leave_none_out():
    storm = [incident(f"i{n}", n * 0.06 if n < 50 else n * 60 // 1000 + 1, host=f"n{n}") for n in range(1000)]
    sent = play(*storm)
    assert len(sent) <= 7
    assert sorted(item.id for _, notice in sent for item in notice.incidents) == sorted(item.id for item in storm)
    assert sent[-1][0] < 61


def test_a_backlog_is_one_summary_that_does_not_hide_what_is_still_open():
    over = [revised(ended(incident(f"i{n}", n), n + 5), 900) for n in range(40)]
    sent = play(*over, revised(incident("open", 50), 900))
    assert [(at, notice.event, len(notice.incidents)) for at, notice in sent] == [
        (900, "opened", 1),
        (900, "summary", 40),
    ]


def test_the_backtest_counts_by_the_settings():
    mild, grave = incident("a", 0), incident("b", 9, severity="critical")
    history = [mild, grave, ended(mild, 100), ended(grave, 8000)]
    assert count_messages(history, Settings()) == 5
    assert count_messages(history, Settings(notify={"min_severity": "critical"})) == 3
    assert count_messages([], Settings()) == 0


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"slack"}),
        ({"pool": "CMS-t2"}, {"slack:#cms"}),
        ({"pool": "cms", "severity": "critical"}, {"slack:#cms", "alertmanager"}),
        ({"pool": "cms", "severity": "info"}, set()),
        ({"culprits": {"user": ["bob", "robot"]}}, set()),
        ({"host": "test.example.org"}, set()),
        ({"kind": "hold_storm", "severity": "info"}, {"email"}),
        ({"kind": "unexplained_errors", "severity": "info"}, {"fluentd"}),
        (
            {"kind": "monitor_destination_failing", "subject": "slack"},
            {"slack:#cms", "alertmanager", "email", "fluentd"},
        ),
    ],
)
def test_routes(fields, expected):
    routes = [
        {"pool": "cms*", "to": ["slack:#cms"]},
        {"severity": "critical", "to": ["alertmanager"]},
        {"culprit": "robot", "to": []},
        {"kind": "hold_storm", "severity": "*", "to": "email"},
        {"kind": "unexplained_errors", "to": "fluentd"},
    ]
    router = router_for(Settings(notify={"routes": routes, "default": "slack", "ignore": [{"host": "test"}]}))
    assert router.route(incident(**fields)) == expected

import pytest

from condor_triage.messages.snapshot import Snapshot
from tests.support.daemon_lives import (
    abort_cycles,
    die,
    kinds,
    negotiate,
    span,
    stop,
    time_passes,
)
from tests.support.engine_runs import final, revisions
from tests.support.story import HOST, START

FAILED = "Failed to start non-blocking update to <192.0.2.20:9618>."
NEGOTIATED = "Finished negotiating for alice in local pool: 0 matched, 1 rejected"


def test_fires_on_aborted_cycles_and_closes_at_the_next_whole_one(story):
    negotiate(story, 0, 300)
    abort_cycles(story, 300, 600)
    negotiate(story, 600, 700)
    [incident] = story.alarms()
    assert (incident.kind, incident.severity, span(incident)) == ("collector_unreachable", "critical", (300, 600))


def test_fires_on_failed_polls_alone(story):
    story.ad(0, "Collector")
    story.poll(0, 200)
    story.poll(40, 80, 120, 160, error="Error: communication error")
    [incident] = story.alarms()
    assert (incident.host, span(incident)) == (HOST, (40, 200))


def test_fires_once_for_all_hosts_whose_updates_fail_every_five_minutes(story):
    for number in range(3):
        story.every(300, number, 3600, "StartLog", FAILED, host=f"ep{number}.example.org")
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("collector_unreachable", (0, None))


def test_fires_on_a_name_that_does_not_resolve(story):
    story.every(300, 0, 1000, "StartLog", "Can't resolve collector cm.example.org; skipping update")
    [incident] = story.alarms()
    assert "does not resolve" in incident.summary


def test_fires_on_a_collector_that_is_left_off(story):
    stop(story, 100, "collector", down=None)
    abort_cycles(story, 120, 600)
    [incident] = story.alarms()
    assert "condor_on" in incident.advice[0]


def test_fires_on_a_schedd_that_alone_is_cut_off(story):
    story.ad(0, "Scheduler")
    for at in range(0, 900, 60):
        story.ad(at, "Scheduler", host="ap2.example.org")
    story.every(100, 100, 900, "SchedLog", FAILED)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits) == ("collector_unreachable", {"node": [HOST]})


def test_a_collector_that_keeps_crashing_is_the_cause(story):
    for at in (100, 112, 125, 140, 160):
        die(story, at, "collector", down=10 if at < 160 else 100)
    abort_cycles(story, 105, 260, 30)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("daemon_crash_loop", ["collector_unreachable"])


def test_near_miss_a_reboot_of_the_central_manager(story):
    stop(story, 100, "collector", down=300)
    story.line(102, "MasterLog", "All daemons are gone.  Exiting.")
    story.ad(0, "Collector")
    story.poll(0, 420)
    story.poll(*range(110, 400, 20), error="Error: communication error")
    assert story.alarms() == []


def test_near_miss_each_daemons_old_session_is_turned_down_after_a_restart(story):
    negotiate(story, 0, 100)
    stop(story, 100, "collector", down=65)
    abort_cycles(story, 104, 230)
    story.line(224, "NegotiatorLog", "SECMAN: Server rejected our session id")
    negotiate(story, 284, 600)
    assert story.alarms() == []


def test_near_miss_a_stray_failure_just_before_an_ordered_stop(story):
    stop(story, 100, "collector", down=100)
    story.ad(0, "Collector")
    story.poll(0, 210)
    story.poll(*range(70, 200, 20), error="Error: communication error")
    assert story.alarms() == []


def test_near_miss_polls_that_fail_now_and_then(story):
    story.ad(0, "Collector")
    story.poll(*range(0, 600, 20))
    story.poll(*range(20, 600, 60), error="timed out")
    assert story.alarms() == []


def test_near_miss_a_dead_collector_of_another_pool(story):
    story.every(60, 0, 3600, "SchedLog", FAILED)
    time_passes(story, 3600)
    assert story.alarms() == []


def test_near_miss_one_execute_node_while_the_pool_negotiates(story):
    negotiate(story, 0, 3600)
    story.every(300, 0, 3600, "StartLog", FAILED, host="ep1.example.org")
    assert story.alarms() == []


def test_near_miss_no_negotiator_and_dead_execute_nodes(story):
    refused = "attempt to connect to <192.0.2.{n}:9618> failed: Connection refused (connect errno = 111)."
    story.every(30, 0, 3600, "SchedLog", refused, "Failed to send RESCHEDULE to unknown daemon: ")
    assert "collector_unreachable" not in kinds(story.incidents())


def test_fires_on_updates_that_are_refused_and_names_authentication(story):
    denied = 'ERROR: SECMAN:2010:Received "DENIED" from server for user condor using method IDTOKENS.'
    story.every(300, 0, 1500, "StartLog", denied, "Failed to start non-blocking update to <192.0.2.1:9618>.")
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives) == ("collector_unreachable", ["auth_failure_storm"])


def test_fires_on_a_lost_spare_as_a_warning():
    def poll(at, host, error=""):
        return Snapshot(
            pool="pool", source="collect@ap1", at=at, daemon="collector", target=host, host=host, error=error
        )

    times = range(START, START + 600, 30)
    polls = [item for at in times for item in (poll(at, "cm1"), poll(at + 1, "cm2", "Failed to connect"))]
    [incident] = final(revisions(polls))
    assert (incident.kind, incident.severity, incident.host) == ("collector_unreachable", "warning", "cm2")
    assert "without a spare" in incident.summary


def test_near_miss_a_dead_flocking_target_while_the_schedds_own_negotiator_calls(story):
    story.every(30, 0, 600, "SchedLog", FAILED)
    story.every(60, 20, 600, "SchedLog", NEGOTIATED)
    assert story.alarms() == []


@pytest.mark.parametrize("pool", ["local pool", "pool cm.elsewhere.example.org"])
def test_fires_although_the_last_cycle_goes_on_or_another_pool_negotiates(story, pool):
    story.every(30, 0, 1200, "SchedLog", FAILED)
    story.every(60, 20, 200 if pool == "local pool" else 1200, "SchedLog", NEGOTIATED.replace("local pool", pool))
    assert kinds(story.alarms()) == ["collector_unreachable"]

"""The table of daemons' lives."""

import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.view import View
from tests.support.daemon_lives import spawn, stop
from tests.support.engine_runs import in_small_batches, observed


def views(sequence):
    engine = Engine("pool")
    for observation in sequence:
        engine.feed(observation, more=True)
        yield View(engine._state.timeline, 0, {})


def orders(name, daemon):
    *_, view = views(observed(name))
    return [(stop.order, stop.back is not None) for stop in lives.stops(view, daemon=daemon)]


@pytest.mark.parametrize(
    ("name", "daemon", "expected"),
    [
        ("healthy_upgrade", "schedd", ["condor_restart"] * 4),
        ("healthy_upgrade", "collector", ["condor_restart", "condor_off"]),
        ("healthy_upgrade", "master", ["condor_restart"]),
        ("clock_jump", "schedd", ["clock_jump"]),
        ("daemon_crash_loop", "schedd", []),
        ("crash_master_once", "schedd", []),
    ],
)
def test_a_stop_says_whose_order_it_was(name, daemon, expected):
    assert orders(name, daemon) == [(order, True) for order in expected]


@pytest.mark.parametrize(
    ("told", "order"),
    [
        ("Handling admin command RESTART.", "condor_restart"),
        ("Handling DAEMON_OFF_FLEX : DAEMONS_OFF_PEACEFUL", "condor_off"),
        ("Handling DAEMON_OFF command for SCHEDD", "condor_off"),
        ("Handling DAEMON_OFF command for STARTD", "unknown"),
        ("Got SIGTERM. Performing graceful shutdown.", "shutdown"),
        ("/usr/sbin/condor_schedd was modified, killing /usr/sbin/condor_schedd.", "upgrade"),
        ("/usr/sbin/condor_master was modified (2 != 1), restarting /usr/sbin/condor_master Gracefully.", "upgrade"),
    ],
)
def test_the_order_is_what_the_master_was_last_told(story, told, order):
    story.banner(0, "CollectorLog", "collector")
    spawn(story, 0, "schedd")
    story.line(100, "MasterLog", told)
    stop(story, 100, "schedd")
    *_, view = views(observations([story.write()], Settings(timezone="UTC", pool="pool")))
    assert [stop.order for stop in lives.stops(view, daemon="schedd")] == [order]


def test_schedds_whose_logs_nobody_reads_are_seen_to_stop_by_their_ads():
    *_, view = views(observed("healthy_access_points_stopped"))
    assert [stop.host for stop in lives.still_stopped(view)] == ["ap2.example.org", "ap3.example.org"]


@pytest.mark.parametrize("name", ["healthy_upgrade", "crash_master_once", "descriptors_collector"])
def test_kept_rows_equal_fresh_ones_after_every_observation(name):
    def rows(view):
        return lives.starts(view), lives.stops(view), deaths.deaths(view)

    for view in views(in_small_batches(observed(name), 30)):
        kept, hosts = rows(view), dict(view.timeline.lives.hosts)
        view.timeline.lives.hosts.clear()
        assert rows(view) == kept
        view.timeline.lives.hosts = hosts


def test_rows_are_not_written_again_while_nothing_starts_or_ends():
    tables = []
    for view in views(in_small_batches(observed("stock_healthy_quiet"), 60)):
        tables += [lives.table_of(view, host) for host in lives.hosts(view, None)]
    assert tables[len(tables) // 3] is not tables[0]
    assert len(set(map(id, tables))) < len(tables) / 4

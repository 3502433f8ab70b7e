"""Healthy pools, mostly large ones, of which no past is known."""

from tests.support.schedd_lives import schedd_ads
from tests.support.story import START

STARTED = "Started shadow for job 5.{n} on slot1@ep{n}.example.org <192.0.2.7:9618> for u{n}, (shadow pid = 1{n})"


def test_a_schedd_that_is_always_busy_but_keeps_up(story):
    schedd_ads(story, range(0, 3600, 300), lambda at: 0.85 * (at + 7200), lambda at: 75.0)
    assert story.alarms() == []


def test_a_schedd_whose_load_rises_short_of_saturation(story):
    schedd_ads(story, range(0, 7200, 300), lambda at: 0.3 * (at + 7200) + 0.5 * max(at - 900, 0), lambda at: 75.0)
    assert story.alarms() == []


def test_ads_that_are_days_apart(story):
    for day, jobs in enumerate((50_000, 4000, 90_000)):
        load = {"DaemonCoreDutyCycle": 0.3 + 0.02 * day, "RecentDaemonCoreDutyCycle": 0.3}
        story.ad(day * 259_200, "Scheduler", DaemonStartTime=START - 864_000, TotalJobAds=jobs, JobsExited=day, **load)
    assert story.incidents() == []


def test_a_few_removed_jobs_linger_in_a_large_queue(story):
    story.ad(0, "Scheduler", TotalJobAds=90_000, TotalRemovedJobs=700)
    assert story.incidents() == []


def test_someone_watches_condor_q_on_an_idle_schedd_and_interrupts_it(story):
    story.every(2, 0, 600, "SchedLog", "Number of Active Workers 0")
    story.line(300, "SchedLog", "condor_write(): Socket closed when trying to write 13 bytes to <192.0.2.9:4>, fd is 9")
    assert story.alarms() == []


def test_a_long_cycle_in_which_nearly_every_job_matches(story):
    figures = {"Time": START - 100, "Duration": 45, "NumJobsConsidered": 6000, "Matches": 5900, "NumIdleJobs": 8000}
    story.ad(0, "Negotiator", **{f"LastNegotiationCycle{name}0": value for name, value in figures.items()})
    assert story.alarms() == []


def test_three_hung_shadows_among_thousands(story):
    story.every(1, 0, 7200, "SchedLog", STARTED)
    story.every(1000, 4000, 7000, "SchedLog", "ERROR: Child pid 110{n} appears hung! Killing it hard.")
    assert [(item.kind, item.severity) for item in story.incidents()] == [("shadows_hung_on_filesystem", "info")]


def test_a_stranger_with_a_slow_reverse_zone_now_and_then(story):
    slow = "WARNING: Saw slow DNS query, which may impact entire system: getnameinfo(192.0.2.{n}) took 2.4 seconds."
    story.every(330, 0, 3600, "CollectorLog", slow)
    assert [(item.kind, item.severity) for item in story.incidents()] == [("slow_dns", "info")]


def test_a_schedd_gets_new_matches_while_a_pool_that_it_flocks_to_is_down(story):
    story.every(20, 0, 3600, "SchedLog", STARTED)
    story.every(300, 5, 3600, "SchedLog", "Failed to start non-blocking update to <198.51.100.1:9618>.")
    assert [(item.kind, item.severity) for item in story.incidents()] == [("collector_unreachable", "info")]


def test_systemd_terminates_a_daemon_along_with_its_master(story):
    story.line(0, "MasterLog", "The SHARED_PORT (pid 3) died due to signal 15 (Terminated)")
    story.line(2, "MasterLog", "All daemons are gone.  Exiting.")
    assert story.incidents() == []


def test_a_collector_drops_as_many_short_lived_nodes_at_every_sweep(story):
    for sweep in range(4):
        stale = [f'**** Removing stale ad: "< slot1@vm{sweep}-{n}.example.org >"' for n in range(8)]
        story.line(900 * sweep, "CollectorLog", *stale)
    assert story.alarms() == []


def test_holds_that_pile_up_between_ads_a_day_apart(story):
    for day in range(2):
        story.ad(day * 86_400, "Scheduler", TotalHeldJobs=9000 * day, JobsExited=10_000 * day)
    assert story.incidents() == []

import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.messages.probe import Load, ProbeSample
from tests.support.engine_runs import final, in_small_batches, revisions
from tests.support.schedd_lives import cycles, during, schedd_ads, timed_out_cycle
from tests.support.story import HOST, START, seconds


def test_fires_on_a_long_spell_at_full_cpu_and_closes(story):
    story.every(1, 0, 3600, "SchedLog", "Shadow pid {n} for job {n}.0 reports job exit reason 100.")
    schedd_ads(story, range(0, 3600, 60), during(600, 2400), lambda at: 97.0 if 600 < at <= 2400 else 5.0)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == ("schedd_overloaded", 600, 2400)


def test_near_miss_a_large_submission(story):
    schedd_ads(story, range(0, 1800, 60), during(480, 660), lambda at: 70.0 if at == 720 else 2.0)
    assert story.alarms() == []


def test_near_miss_a_large_pool_is_always_busy(story):
    schedd_ads(story, range(0, 7200, 60), lambda at: 0.73 * (at + 7200), lambda at: 55.0)
    assert story.alarms() == []


def never_idle_on_little_cpu(story, cpu_wait):
    story.every(1, 0, 1500, "SchedLog", "Shadow pid {n} for job {n}.0 reports job exit reason 100.")
    schedd_ads(story, range(0, 1500, 60), during(480, 960), lambda at: 9.0, DCfsyncRuntime=0.1, DCfsync=lambda at: at)
    samples = [
        ProbeSample(pool="pool", source="probe", host=HOST, at=START + at, loads=[load])
        for at in range(520, 990, 5)
        for load in [Load(daemon="schedd", cpu=9, cpu_wait=cpu_wait)]
    ]
    seen = [*observations([story.write()], Settings(timezone="UTC", pool="pool")), *samples]
    return [incident for incident in final(revisions(in_small_batches(seen, 10))) if incident.severity != "info"]


@pytest.mark.parametrize(("cpu_wait", "kind"), [(85, "schedd_overloaded"), (3, "schedd_blocked_on_filesystem")])
def test_the_probe_tells_a_wait_for_a_core_from_a_wait_for_a_disk(story, cpu_wait, kind):
    cycles(story, 0, 600)
    for start in range(620, 900, 60):
        timed_out_cycle(story, start)
    [incident] = never_idle_on_little_cpu(story, cpu_wait)
    assert incident.kind == kind
    assert ("short of CPU" in incident.summary) == (kind == "schedd_overloaded")


def test_near_miss_a_crowded_host_on_which_nobody_was_kept_waiting(story):
    assert never_idle_on_little_cpu(story, 85) == []

import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.messages.probe import Mount, ProbeSample, Wait
from condor_triage.messages.snapshot import Snapshot
from tests.support.engine_runs import final, in_small_batches, revisions
from tests.support.schedd_lives import chatter, cycles, during, schedd_ads, timed_out_cycle
from tests.support.story import HOST, START, seconds

GONE = "condor_write(): Socket closed when trying to write 181 bytes to <192.0.2.9:43831>, fd is 17"


def stall(story, version="23.9.6", recovers=True):
    story.banner(0, "SchedLog", "schedd", version)
    chatter(story, 0, 600)
    cycles(story, 0, 600)
    for start in range(620, 900, 60):
        timed_out_cycle(story, start)
    if recovers:
        chatter(story, 910, 1500)
        cycles(story, 920, 1500)


def test_fires_on_silence_while_the_negotiator_times_out_and_closes(story):
    stall(story)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("schedd_blocked_on_filesystem", ["slow_negotiation"])
    assert incident.alternatives == ["slow_spool_disk", "daemon_hung"]
    assert [seconds(time) for time in (incident.started_at, incident.detected_at, incident.ended_at)] == [599, 650, 910]
    assert any(item.file.endswith("NegotiatorLog") and item.line for item in incident.evidence)


def test_the_time_in_which_it_was_merely_idle_and_still_answered_is_not_counted(story):
    stall(story)
    story.logs[HOST, "SchedLog"] = [line for line in story.logs[HOST, "SchedLog"] if not 560 < line[0] < 600]
    schedd_ads(story, [*range(15, 616, 30), *range(930, 1500, 30)])
    assert [seconds(incident.started_at) for incident in story.alarms()] == [615]


def test_the_time_in_which_it_answered_again_and_had_nothing_to_log_is_not_counted(story):
    stall(story, recovers=False)
    cycles(story, 920, 1500)
    schedd_ads(story, [*range(15, 600, 30), *range(915, 1500, 30)])
    assert [seconds(incident.ended_at) for incident in story.alarms()] == [915]


def test_fires_and_stays_open_while_the_silence_lasts(story):
    stall(story, recovers=False)
    assert [(incident.kind, incident.ended_at) for incident in story.alarms()] == [
        ("schedd_blocked_on_filesystem", None)
    ]


def test_fires_on_the_crowd_of_clients_that_gave_up(story):
    chatter(story, 0, 600)
    story.line(900, "SchedLog", *[GONE] * 6)
    chatter(story, 901, 1200)
    assert [incident.kind for incident in story.alarms()] == ["schedd_blocked_on_filesystem"]


def test_statistics_rule_out_the_spool_and_overload(story):
    stall(story)
    times = [*range(0, 600, 60), *range(915, 1500, 60)]
    schedd_ads(story, times, during(600, 910), cpu=lambda at: 0.1, DCfsyncRuntime=0.01, DCfsync=lambda at: at)
    [incident] = story.alarms()
    assert {"slow_spool_disk", "schedd_overloaded"} <= {item.kind for item in incident.ruled_out}
    assert incident.alternatives == ["daemon_hung"]


def test_advice_fits_the_version(story):
    stall(story, "8.2.8")
    advice = " ".join(story.alarms()[0].advice)
    assert "ENABLE_USERLOG_LOCKING = false" in advice
    assert "condor_diagnostics" not in advice


def test_near_miss_an_idle_schedd_is_silent_too(story):
    chatter(story, 0, 300)
    story.line(2000, "SchedLog", GONE)
    cycles(story, 0, 2400)
    schedd_ads(story, range(0, 2400, 300))
    story.poll(*range(0, 2400, 60))
    assert story.alarms() == []


def test_near_miss_the_negotiator_waits_for_another_schedd(story):
    story.banner(0, "SchedLog", "schedd")
    chatter(story, 0, 600)
    chatter(story, 910, 1500)
    cycles(story, 0, 600)
    for start in range(620, 900, 60):
        timed_out_cycle(story, start, "ap2.example.org")
    [incident] = story.alarms()
    assert (incident.kind, incident.host, incident.culprits["peer"]) == ("slow_negotiation", HOST, ["ap2.example.org"])


def test_near_miss_an_interrupted_script_on_an_idle_schedd(story):
    story.every(400, 0, 1300, "SchedLog", "Number of Active Workers 0")
    story.line(1500, "SchedLog", *[GONE] * 4)
    assert story.alarms() == []


def probed(story, stalls):
    """The revisions, live, with a probe that sees these stalls."""

    def sample(at):
        waits = [
            Wait(
                daemon="schedd",
                state="file",
                since=START + since,
                last=START + min(at, until),
                seconds=min(at, until) - max(since, at - 60),
                pid=7,
                paths=[f"{point}/jobs.log"],
                mount=Mount(point=point, type="nfs", source=f"nfs1:{point}", server="nfs1", remote=True),
            )
            for point, (since, until) in stalls.items()
            if since < at < until + 60
        ]
        return ProbeSample(pool="pool", source=f"shipper@{HOST}", host=HOST, at=START + at, waits=waits)

    logs = in_small_batches(observations([story.write()], Settings(timezone="UTC", pool="pool")), 10)
    return revisions(sorted([*logs, *map(sample, range(0, 1800, 5))], key=lambda observation: observation.at))


def test_a_stall_that_the_probe_saw_end_is_not_brought_back_by_one_more_timeout(story):
    stall(story)
    timed_out_cycle(story, 945)
    updates = probed(story, {"/nfs/data": (600, 910)})
    ends = [seconds(update.ended_at) for update in updates if update.kind == "schedd_blocked_on_filesystem"]
    assert set(ends[ends.index(910) :]) == {910}


def test_a_stall_on_another_mount_soon_after_does_not_bring_the_first_back(story):
    stall(story, recovers=False)
    chatter(story, 910, 975)
    cycles(story, 920, 975)
    for start in range(985, 1150, 60):
        timed_out_cycle(story, start)
    chatter(story, 1170, 1800)
    cycles(story, 1180, 1800)
    updates = probed(story, {"/nfs/data": (600, 910), "/nfs/home": (975, 1170)})
    first, second = (incident for incident in final(updates) if incident.kind == "schedd_blocked_on_filesystem")
    assert (first.culprits["path"][0], second.culprits["path"][0]) == ("/nfs/data", "/nfs/home")
    assert (seconds(first.ended_at), seconds(second.started_at), seconds(second.ended_at)) == (910, 975, 1170)


@pytest.mark.parametrize(("late", "alarms"), [({700: 8}, 0), ({670: 10, 700: 10}, 1)])
def test_one_late_answer_of_an_idle_schedd_is_no_stall(story, late, alarms):
    story.banner(0, "SchedLog", "schedd")
    story.every(100, 0, 1500, "SchedLog", "Received a superuser command")
    cycles(story, 0, 1500)
    schedd_ads(story, [*range(10, 650, 30), *range(700, 1500, 30)])
    common = {"pool": "pool", "source": "collect", "daemon": "schedd", "target": HOST, "host": HOST}
    polls = [Snapshot(**common, at=START + at, seconds=late.get(at, 0.1)) for at in range(10, 1500, 30)]
    seen = [*observations([story.write()], Settings(timezone="UTC", pool="pool")), *polls]
    assert len({each.id for each in revisions(in_small_batches(seen, 10)) if each.severity != "info"}) == alarms

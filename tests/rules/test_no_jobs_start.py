import pytest

from tests.support import recordings
from tests.support.engine_runs import final, observed, revisions
from tests.support.jobs import NODES, Jobs
from tests.support.story import HOST, address, seconds

KIND = "no_jobs_start"
USERS = ["alice", "bob", "carol"]
STALL = range(600, 1500)


def pool(story, idle=300, running=0, nodes=NODES, users=USERS, **slot):
    """It is full, but during STALL as the arguments say."""
    for at in range(0, 1800, 60):
        stalled = at in STALL
        busy = running if stalled else 8 * len(NODES)
        started = at - len(range(STALL.start, min(at + 1, STALL.stop), 60)) * 60
        story.ad(at, "Scheduler", TotalIdleJobs=idle, TotalRunningJobs=busy, JobsStarted=started)
        for user in users:
            story.ad(at, "Submitter", f"{user}@example.org", ScheddName=HOST, IdleJobs=idle // len(users))
        for node in NODES:
            state = {"State": "Unclaimed", **slot} if stalled else {"State": "Claimed"}
            if node in nodes or not stalled:
                story.ad(at, "Machine", f"slot1@{node}", node, Cpus=8, **state)
            else:
                story.withdraw(at, "Machine", f"slot1@{node}")


def cycles(story, times, slots=6, cluster=1):
    for at in times:
        story.line(
            at,
            "NegotiatorLog",
            "---------- Started Negotiation Cycle ----------",
            f"Got ads: {slots + 1} public and {slots} private",
            f"      Rejected {cluster}.99 alice@example.org {address('schedd')}: no match found",
            "---------- Finished Negotiation Cycle ----------",
        )


def kinds(story):
    return [incident.kind for incident in story.incidents()]


@pytest.mark.parametrize("state", ["Unclaimed", "Owner"])
def test_fires_from_ads_after_five_minutes_and_closes(story, state):
    pool(story, State=state)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits, incident.affected) == (KIND, {}, {"user": USERS})
    assert [seconds(at) for at in (incident.started_at, incident.detected_at, incident.ended_at)] == [600, 900, 1500]
    assert "300 jobs of 3 users waited, none ran" in incident.summary


def test_fires_while_a_few_long_jobs_still_run(story):
    pool(story, running=9)
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_fires_from_logs_once_the_jobs_that_filled_the_pool_have_ended(story):
    Jobs(story).run(range(24), after=400)
    cycles(story, range(0, 1200, 60))
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at)) == (KIND, 480)


def test_a_known_cause_takes_its_place(story):
    pool(story)
    story.every(60, STALL.start, STALL.stop, "SchedLog", "Swap space estimate reached! No more jobs can be run!")
    assert [(incident.kind, incident.symptoms) for incident in story.incidents()] == [("running_job_limit", [KIND])]


def test_near_miss_a_few_leftover_jobs_in_a_quiet_pool_notify_nobody(story):
    pool(story, idle=12)
    assert [(incident.kind, incident.severity) for incident in story.incidents()] == [(KIND, "info")]


def test_near_miss_leftovers_in_the_logs_notify_nobody(story):
    Jobs(story).run(range(24), after=400)
    cycles(story, range(0, 1200, 60), cluster=7)
    assert story.alarms() == []


def test_near_miss_a_full_pool(story):
    pool(story, running=48, State="Claimed")
    assert kinds(story) == []


def test_near_miss_a_pool_whose_memory_is_full_though_cores_are_free(story):
    pool(story, running=6, users=["alice"])
    assert kinds(story) == []


@pytest.mark.parametrize(("length", "slots"), [(5000, 24), (400, 500), (400, 0)], ids=["full", "others'", "no nodes"])
def test_near_miss_in_the_logs(story, length, slots):
    Jobs(story).run(range(24), after=length)
    cycles(story, range(0, 1200, 60), slots)
    assert KIND not in kinds(story)


@pytest.mark.parametrize("nodes", [[], NODES[:1]])
def test_near_miss_a_pool_that_gets_its_nodes_on_demand(story, nodes):
    pool(story, nodes=nodes)
    assert KIND not in kinds(story)


def test_near_miss_a_pool_that_was_drained(story):
    pool(story, State="Drained")
    assert kinds(story) == []


def test_near_miss_a_negotiator_that_was_turned_off(story):
    pool(story)
    story.line(550, "MasterLog", "Sent SIGTERM to NEGOTIATOR (pid 81)", "The NEGOTIATOR (pid 81) exited with status 0")
    assert kinds(story) == []


@pytest.mark.parametrize("name", ["nothing_starts_slots_ignored", "nothing_starts_schedd_curbed"])
def test_fires_from_logs_where_nothing_is_rejected(name):
    logs = [item for item in observed(name) if item.type != "snapshot"]
    assert recordings.mistakes(recordings.truth(name), final(revisions(logs))) == []


def test_it_stays_open_after_the_lines_that_showed_the_pool_emptying_have_expired(story):
    Jobs(story).run(range(24), after=400)
    cycles(story, range(0, 8 * 3600, 120))
    story.every(600, 0, 8 * 3600, "SchedLog", "Number of Active Workers 0")
    story.every(600, 0, 8 * 3600, "ShadowLog", "Daemon Log is logging: D_ALWAYS")
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at), incident.ended_at) == (KIND, 480, None)


def test_fires_although_a_spare_negotiator_is_off(story):
    pool(story)
    story.ad(0, "Negotiator", host="cm1.example.org")
    stopped = ("Sent SIGTERM to NEGOTIATOR (pid 81)", "The NEGOTIATOR (pid 81) exited with status 0")
    story.line(100, "MasterLog", *stopped, host="cm2.example.org")
    assert KIND in [kind for incident in story.alarms() for kind in (incident.kind, *incident.symptoms)]

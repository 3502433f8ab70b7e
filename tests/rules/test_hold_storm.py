import pytest

from tests.support.jobs import Jobs
from tests.support.story import HOST, seconds

POLICY = "put on hold: The system macro SYSTEM_PERIODIC_HOLD expression 'true' evaluated to TRUE"


def test_fires_as_info_for_one_user_and_closes(story):
    jobs = Jobs(story)
    jobs.run(range(0, 900, 30), users=["bob"])
    jobs.run(range(300, 360), ends="held")
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, seconds(incident.ended_at)) == ("hold_storm", "info", 360)
    assert incident.summary.startswith("60 jobs of alice")
    assert incident.culprits == {"user": ["alice"], "path": ["/opt/app"]}


def test_fires_as_a_warning_when_several_users_are_hit(story):
    Jobs(story).run(range(60), users=["alice", "bob", "carol"], ends="held")
    assert [incident.kind for incident in story.alarms()] == ["hold_storm"]


def test_fires_once_for_idle_jobs_held_by_policy_and_finds_their_owner_in_ads(story):
    story.line(100, "SchedLog", *(f"Job 7.{number} {POLICY}" for number in range(900)))
    for at, held in ((60, 0), (120, 900), (180, 900)):
        story.ad(at, "Scheduler", TotalHeldJobs=held, TotalIdleJobs=900 - held, TotalJobAds=900)
        story.ad(at, "Submitter", "bob@example.org", HeldJobs=held, IdleJobs=900 - held)
    [incident] = story.incidents()
    assert (incident.kind, incident.culprits["user"]) == ("hold_storm", ["bob"])


def test_near_miss_holds_that_were_asked_for(story):
    story.every(1, 0, 100, "SchedLog", "Job 7.{n} put on hold: via condor_hold (by user bob)")
    story.every(1, 0, 100, "ShadowLog", "(7.{n}) (9{n}): Job 7.{n} going into Hold state (code 1,0): by user")
    assert "hold_storm" not in [incident.kind for incident in story.incidents()]


def test_near_miss_a_few_holds_among_many_starts(story):
    jobs = Jobs(story)
    jobs.run(range(900))
    jobs.run(range(0, 900, 12), ends="held")
    assert story.incidents() == []


def test_the_owner_is_found_where_a_verbose_schedd_adds_the_claim(story):
    Jobs(story).run(range(100), users=["carol"], ends="held")
    for lines in story.logs.values():
        lines[:] = [(at, line.replace("> for ", ">#1798902884#6#... for ")) for at, line in lines]
    assert [incident.culprits["user"] for incident in story.incidents()] == [["carol"]]


@pytest.mark.parametrize(
    ("submitter", "user"),
    [("group_lab.sim.carol", "carol"), ("nice-user.carol", "carol"), ("first.last", "first.last")],
)
def test_the_culprit_is_the_user_and_not_an_accounting_group(story, submitter, user):
    Jobs(story).run(range(100), users=[submitter], ends="held")
    assert [incident.culprits["user"] for incident in story.incidents()] == [[user]]


@pytest.mark.parametrize("users", [25, 200, 1500])
def test_fires_as_a_warning_however_many_users_share_the_holds(story, users):
    Jobs(story).run([at // 25 for at in range(3000)], users=[f"user{n}" for n in range(users)], ends="held")
    [incident] = story.alarms()
    assert incident.summary.startswith(f"3,000 jobs of {users:,} users")
    assert ("user" in incident.culprits, len(incident.affected["user"])) == (False, 10)


def test_near_miss_three_users_with_three_causes(story):
    jobs = Jobs(story)
    for number, user in enumerate(["alice", "bob", "carol"]):
        jobs.run(range(30), users=[user], ends="held")
        lines = story.logs[HOST, "ShadowLog"]
        lines[:] = [(at, line.replace("(code 6,2)", f"(code {12 + number},2)")) for at, line in lines]
    assert [incident.severity for incident in story.incidents()] == ["info"]


def test_a_reason_that_a_user_words_names_no_path(story):
    story.every(1, 0, 50, "ShadowLog", "(7.{n}) (9{n}): Job 7.{n} going into Hold state (code 3,28): see /home/bob/x")
    assert [incident.culprits for incident in story.incidents()] == [{}]

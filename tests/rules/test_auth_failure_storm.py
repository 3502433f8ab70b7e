import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.messages.snapshot import Snapshot
from tests.support.daemon_lives import abort_cycles, kinds
from tests.support.engine_runs import final, in_small_batches, revisions
from tests.support.story import START, seconds

KIND = "auth_failure_storm"
DENIED = (
    "PERMISSION DENIED to carol@example.org from host 192.0.2.9 for command 1112 (QMGMT_WRITE_CMD), "
    "access level WRITE: reason: cached result for WRITE; see first case for the full reason"
)
NO_METHOD = "DC_AUTHENTICATE: required authentication of {} failed: AUTHENTICATE:1003:Failed to authenticate"


def test_fires_on_a_user_who_is_denied_and_closes(story):
    story.every(2, 100, 200, "SchedLog", DENIED)
    story.every(30, 0, 600, "SchedLog", "Number of Active Workers 0")
    [incident] = story.alarms()
    assert incident.culprits == {"user": ["carol"], "peer": ["192.0.2.9"], "daemon": ["schedd"]}
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == (KIND, 100, 198)
    assert "ALLOW_WRITE" in incident.advice[0]


@pytest.mark.parametrize(
    "message",
    [
        NO_METHOD.format("2001:db8::9"),
        "DC_AUTHENTICATE: authenticate failed: AUTHENTICATE:1003:Failed to authenticate with any method",
        'SECMAN: FAILED: Received "DENIED" from server for user condor@example.org using method IDTOKENS.',
    ],
)
def test_fires_on_one_refusal_every_five_minutes(story, message):
    story.every(300, 0, 3600, "MasterLog", message)
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_fires_once_when_the_collector_turns_every_node_away(story):
    for number in range(12):
        story.every(30, number, 400, "CollectorLog", NO_METHOD.format(f"192.0.2.{number}"), host="cm.example.org")
    refused = "SECMAN: required authentication with collector cm.example.org failed, so aborting command UPDATE."
    story.every(15, 0, 400, "StartLog", refused, host="ep1.example.org")
    [incident] = story.alarms()
    assert (incident.kind, incident.host, incident.severity) == (KIND, "cm.example.org", "critical")


@pytest.mark.parametrize(
    ("why", "mend"),
    [("be owned by uid 0, was uid 990", "chown 0"), ("not be readable by others, had perms 100644", "chmod 600")],
)
def test_fires_with_the_token_file_that_cannot_be_used(story, why, mend):
    unusable = f"ERROR: read_secure_file(/etc/condor/tokens.d/site pool): file must {why}"
    refused = "SECMAN: required authentication with collector cm failed, so aborting command UPDATE_STARTD_AD."
    for log in ("MasterLog", "StartLog"):
        story.every(300, 0, 3600, log, unusable, refused, "Failed to start non-blocking update to <192.0.2.1:9618>.")
    [incident] = story.alarms()
    assert (incident.confidence, incident.culprits["path"]) == ("high", ["/etc/condor/tokens.d/site pool"])
    assert f"`{mend} '/etc/condor/tokens.d/site pool'`" in incident.advice[0]


def test_fires_on_the_few_nodes_of_a_small_old_pool(story):
    for node in range(3):
        denied = f"DaemonCore: PERMISSION DENIED to host <192.0.2.{node}:9614> for command 0 (UPDATE_STARTD_AD)"
        story.every(300, 70 * node, 1800, "CollectorLog", denied)
    assert [len(incident.culprits["peer"]) for incident in story.alarms()] == [3]


def test_fires_on_a_user_who_is_locked_out_however_busy_the_log_and_many_the_strangers(story):
    story.every(1, 0, 1800, "SchedLog", *["Sent ad to 1 collectors"] * 10)
    story.every(100, 0, 1800, "SchedLog", NO_METHOD.format("198.51.100.{n}"))
    story.every(60, 0, 1800, "SchedLog", DENIED)
    assert [incident.culprits["peer"] for incident in story.alarms()] == [["192.0.2.9"]]


def test_an_outsider_who_may_not_read_does_not_explain_an_outage(story):
    denied = DENIED.replace("WRITE", "READ")
    story.every(5, 0, 900, "CollectorLog", denied)
    abort_cycles(story, 300, 900)
    assert kinds(story.alarms()) == [KIND, "collector_unreachable"]


@pytest.mark.parametrize(
    ("network", "expected"), [("192.0.2", [KIND]), ("198.51.100", [KIND, "collector_unreachable"])]
)
def test_only_the_pools_own_hosts_being_turned_away_explains_an_outage(story, network, expected):
    for number in range(3):
        story.ad(0, "DaemonMaster", host=f"ep{number}.example.org", MyAddress=f"<192.0.2.{number}:9618>")
        story.every(20, number, 900, "CollectorLog", NO_METHOD.format(f"{network}.{number}"))
    abort_cycles(story, 300, 900)
    assert kinds(story.alarms()) == expected


@pytest.mark.parametrize(("others", "expected"), [((), []), ((DENIED,), [["192.0.2.9"]])])
def test_our_own_failed_logins_are_never_the_pools_incident(story, others, expected):
    story.every(300, 1, 3600, "CollectorLog", *[NO_METHOD.format("192.0.2.50")] * 2)
    story.every(70, 0, 3600, "CollectorLog", *others)
    ours = [Snapshot(pool="pool", source="collector@m", at=START + at, denied=True) for at in range(0, 3600, 300)]
    logged = in_small_batches(list(observations([story.write()], Settings(timezone="UTC", pool="pool"))), 60)
    updates = revisions(sorted([*logged, *ours], key=lambda item: item.at))
    assert [incident.culprits["peer"] for incident in final(updates)] == expected
    assert expected or [update for update in updates if update.kind == KIND] == []


def test_near_miss_one_command_denied_many_times_at_once(story):
    story.line(100, "SchedLog", *[DENIED] * 50)
    assert story.incidents() == []


def test_near_miss_strangers_that_each_try_once(story):
    story.every(5, 0, 1200, "CollectorLog", NO_METHOD.format("198.51.100.{n}"))
    assert story.incidents() == []


def test_near_miss_clients_that_hang_up_during_the_handshake(story):
    abandoned = "DC_AUTHENTICATE: required authentication of 192.0.2.9 failed: AUTHENTICATE:1002:Failure performing"
    story.every(2, 0, 200, "SchedLog", f"{abandoned} handshake")
    assert KIND not in [incident.kind for incident in story.incidents()]

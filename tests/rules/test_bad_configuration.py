import pytest

from tests.support.host_reports import FILE, dump, save
from tests.support.story import HOST, START, seconds

NODES = [f"ep{number}.example.org" for number in (1, 2, 3)]
STARTED = "Started shadow for job 1.{n} on slot1@ep1.example.org <192.0.2.7:9618> for alice, (shadow pid = 1{n})"
DENIED = (
    "PERMISSION DENIED to condor@example.org from host 192.0.2.{n} for command 0 (UPDATE_STARTD_AD), "
    "access level ADVERTISE_STARTD: reason: no matching ALLOW entry."
)


def reconfigure(story, at):
    story.line(at, "MasterLog", "Reconfiguring all managed daemons.")


def push(story, at=600, before=None, hosts=(HOST,), **settings):
    for host in (HOST, *NODES):
        dump(story, 0, host, **(before or {}))
        dump(story, 1200, host, **{**(before or {}), **(settings if host in hosts else {})})
    if HOST in hosts:
        reconfigure(story, at)


def standstill(story, at=610, idle_before=0):
    """Jobs start until then. Afterwards more and more of them wait beside free cores."""
    story.every(10, 0, at, "SchedLog", STARTED)
    story.every(10, 0, 1200, "SchedLog", "Number of Active Workers 0")
    for time in range(0, 1200, 30):
        story.ad(time, "Scheduler", TotalIdleJobs=idle_before or (time // 60 if time > at else 0))
        for node in NODES:
            story.ad(time, "Machine", f"slot1@{node}", node, State="Unclaimed", Cpus=4, TotalSlotCpus=4)


def crashes(story, reason, first=600):
    story.every(20, 0, 1200, "MasterLog", "Checking.")
    for at in range(first, first + 100, 20):
        story.line(at, "SchedLog", f'ERROR "{reason}" at line 1 in file x.cpp')
        story.line(at, "MasterLog", f"The SCHEDD (pid {at}) exited with status 4")
        story.line(
            at + 10, "MasterLog", f'Started DaemonCore process "/usr/sbin/condor_schedd", pid and pgroup = {at + 20}'
        )


def kinds(story):
    return [incident.kind for incident in story.alarms()]


def test_fires_on_a_standstill_with_the_setting_its_file_and_the_way_back(story):
    push(
        story, before={"NEGOTIATOR_SLOT_CONSTRAINT": 'Role == "a"'}, NEGOTIATOR_SLOT_CONSTRAINT='Role == "b"', MAIL="x"
    )
    standstill(story)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("bad_configuration", ["no_jobs_start"])
    assert incident.culprits == {"daemon": ["negotiator"], "path": [FILE]}
    assert seconds(incident.detected_at) - seconds(incident.started_at) <= 120
    assert 'write `NEGOTIATOR_SLOT_CONSTRAINT = Role == "a"`' in incident.advice[0]
    assert "MAIL" not in incident.summary
    assert [(change.setting, change.at - START) for change in incident.changes] == [
        ("MAIL", 600),
        ("NEGOTIATOR_SLOT_CONSTRAINT", 600),
        ("", 600),
    ]


def test_fires_on_a_macro_that_start_rests_on(story):
    push(story, before={"START": "$(Open)", "Open": "true"}, hosts=NODES, Open="Site == 7")
    standstill(story)
    [incident] = story.alarms()
    assert ("OPEN = Site == 7" in incident.summary, incident.culprits["node"]) == (True, NODES)


@pytest.mark.parametrize("dumps", [(0, 1200), (1200,)], ids=["changed", "no past"])
def test_fires_on_a_crash_that_names_the_setting(story, dumps):
    for at in dumps:
        dump(story, at, MAX_JOBS_PER_OWNER="20k" if at else "20")
    reconfigure(story, 600)
    crashes(story, "Invalid expression for MAX_JOBS_PER_OWNER (20k) in condor configuration.")
    [incident] = story.alarms()
    assert (incident.kind, incident.confidence, incident.severity) == ("bad_configuration", "high", "critical")


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"ALLOW_DAEMON": "condor@a"}, "bad_configuration"),
        ({"ALLOW_DAEMON": "condor@a condor@b condor@c"}, "auth_failure_storm"),
        ({"ALLOW_ADMINISTRATOR": "root@a"}, "auth_failure_storm"),
    ],
)
def test_refusals_are_blamed_only_on_a_list_of_their_level_that_lost_an_entry(story, settings, kind):
    push(story, before={"ALLOW_DAEMON": "condor@a condor@b"}, **settings)
    story.every(2, 610, 900, "CollectorLog", DENIED)
    assert kinds(story) == [kind]


def test_near_miss_a_harmless_change_in_the_second_of_a_crash_is_listed_and_not_blamed(story):
    push(story, MAX_JOBS_RUNNING="5", SCHEDD="/usr/sbin/condor_schedd_")
    crashes(story, "Assertion failed")
    [incident] = story.alarms()
    assert (incident.kind, incident.changes[0].setting) == ("daemon_crash_loop", "MAX_JOBS_RUNNING")


@pytest.mark.parametrize(
    "change",
    [
        {"PRIORITY_HALFLIFE": "5"},
        {"MAX_JOBS_RUNNING": "20000"},
        {"NEGOTIATOR_SLOT_CONSTRAINT": "Role == 1", "hosts": NODES},
        {"START": "Site == 7", "hosts": NODES[:1]},
        {"START": "Site == 7"},
        {"NEGOTIATOR_SLOT_CONSTRAINT": "Role == 1", "at": 1000},
    ],
    ids=["unrelated", "loosened", "no negotiator there", "one node of three", "no startd there", "made afterwards"],
)
def test_near_miss_changes_that_cannot_have_stopped_the_pool(story, change):
    push(story, **change)
    standstill(story)
    assert "bad_configuration" not in kinds(story)


def test_near_miss_jobs_that_could_never_run_go_on_waiting(story):
    push(story, hosts=NODES, START="Site == 7")
    standstill(story, idle_before=3)
    assert kinds(story) == []


def test_fires_on_a_configuration_that_does_not_parse_and_explains_the_crashes(story):
    dump(story, 0)
    save(story, "config", 700, f"Configuration Error Line 3 while reading config source {FILE}\nIllegal line\n")
    dump(story, 900)
    crashes(story, "Assertion failed")
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits, seconds(incident.ended_at)) == (
        "bad_configuration",
        {"path": [FILE]},
        900,
    )


def test_fires_on_a_pool_that_no_longer_fills(story):
    push(story, NEGOTIATOR_SLOT_CONSTRAINT='Rack == "a"')
    story.every(10, 0, 1200, "SchedLog", STARTED)
    for time in range(0, 1200, 30):
        story.ad(time, "Scheduler", TotalIdleJobs=500)
        for node in NODES:
            state = "Unclaimed" if time > 630 and node != NODES[0] else "Claimed"
            story.ad(time, "Machine", f"slot1@{node}", node, State=state, Cpus=4, TotalSlotCpus=4)
    [incident] = story.alarms()
    assert (incident.kind, "has not filled" in incident.summary) == ("bad_configuration", True)


def test_near_miss_the_schedds_last_count_is_of_jobs_that_have_started_since(story):
    push(story, hosts=NODES, START="Site == 7")
    story.every(1, 610, 613, "SchedLog", STARTED)
    story.every(10, 0, 900, "SchedLog", "Number of Active Workers 0")
    story.ad(300, "Scheduler", TotalIdleJobs=0)
    story.ad(605, "Scheduler", TotalIdleJobs=3)
    for time in range(0, 900, 30):
        story.ad(time, "Machine", "slot1@ep1", NODES[0], State="Unclaimed", Cpus=4, TotalSlotCpus=4)
    assert kinds(story) == []


@pytest.mark.parametrize(
    ("code", "reason", "kind"),
    [
        (26, "Ran too long.", "bad_configuration"),
        (3, "The system macro SYSTEM_PERIODIC_HOLD expression 'true' evaluated to TRUE", "hold_storm"),
    ],
    ids=["the site's own wording", "a user's forgery"],
)
def test_holds_are_blamed_on_a_policy_by_their_code(story, code, reason, kind):
    push(story, SYSTEM_PERIODIC_HOLD="RemoteWallClockTime > 5")
    story.every(3, 600, 750, "SchedLog", STARTED)
    story.every(
        3, 610, 760, "ShadowLog", f"(1.{{n}}) (1{{n}}): Job 1.{{n}} going into Hold state (code {code},0): {reason}"
    )
    assert [incident.kind for incident in story.incidents()] == [kind]


@pytest.mark.parametrize(("start", "found"), [("HasScratch", ["bad_configuration"]), ("False", [])])
def test_a_node_that_a_change_has_emptied_is_named_unless_that_was_its_plain_purpose(story, start, found):
    push(story, hosts=NODES[1:2], START=start)
    story.every(10, 0, 1200, "SchedLog", STARTED)
    story.every(50, 5, 600, "SchedLog", STARTED.replace("ep1", "ep2").replace("job 1.", "job 2."))
    for time in range(0, 1200, 30):
        story.ad(time, "Scheduler", TotalIdleJobs=50)
        for node in NODES:
            free = time > 630 and node == NODES[1]
            story.ad(
                time,
                "Machine",
                f"slot1@{node}",
                node,
                State="Unclaimed" if free else "Claimed",
                Cpus=1 if node == NODES[1] else 8,
            )
    assert [incident.kind for incident in story.incidents()] == found


def test_an_upgrade_and_a_changed_secret_are_listed_without_the_secret(story):
    dump(story, 0, DB_PASSWORD="hunter2")
    dump(story, 500, version="25.0.3", DB_PASSWORD="hunter3")
    crashes(story, "Assertion failed")
    analysis = story.analysis()
    assert [change.setting or change.new for change in analysis.incidents[0].changes] == ["DB_PASSWORD", "25.0.3"]
    assert "hunter" not in analysis.model_dump_json()

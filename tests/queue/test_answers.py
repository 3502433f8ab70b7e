"""What `why` says of saved input."""

import shlex
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from condor_triage.queue.expressions import htcondor
from tests.support import recordings
from tests.support.queues import (
    COMPLETED,
    HELD,
    REMOVED,
    RUNNING,
    answers,
    ask,
    claim,
    daemon,
    job,
    jobs,
    long,
    node,
    q,
    save,
)
from tests.support.story import START


@pytest.fixture
def why(tmp_path):
    def first(queue, pool, *subject):
        save(tmp_path, 600, queue, pool)
        return answers(tmp_path, *subject)[0]

    return first


def gpu_node(name, capability, in_use=False):
    gpu = {"GPUs_a": f'[ Capability = {capability}; DeviceName = "T4" ]'}
    if not in_use:
        return node(name, GPUs=1, TotalSlotGPUs=1, AvailableGPUs="{ GPUs_a }", **gpu)
    return node(name, claims=[claim(GPUs=1, **gpu)], TotalSlotGPUs=1, AvailableGPUs="{ }")


WANTS_GPU = {"RequestGPUs": 1, "needs": "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"}
POOL = node(OpSysMajorVer=9, HasScratch="true", FileSystemDomain=q("a.org")) + node(
    "big", memory=256000, OpSysMajorVer=8
)


@pytest.mark.parametrize(
    ("asks", "says", "fix"),
    [
        ({"RequestMemory": 512000}, "500 GB of memory, and the largest node has 250 GB", "1 RequestMemory 256000`"),
        ({"RequestMemory": 2048 * 1024}, "2 TB of memory", "If 2 GB was meant: `condor_qedit 1 RequestMemory 2048`"),
        ({"RequestCpus": 32}, "32 cores, and the largest node has 8", "RequestCpus 8`"),
        ({"RequestCpus": 32, "RequestMemory": 512000}, "largest node has 8 cores and 250 GB", "RequestCpus 8"),
        ({"RequestDisk": 10**12}, "of disk", "RequestDisk 95000000`"),
        ({"RequestGPUs": 2}, "2 GPUs", "RequestGPUs 0`"),
        ({"needs": "OpSysMajorVer == 7"}, "OpSysMajorVer = 8 and 9", "(TARGET.OpSysMajorVer == 8) &&"),
        ({"needs": "TARGET.HasScrach"}, "probably HasScratch misspelt", "'(TARGET.HasScratch) &&"),
        ({"needs": "HasScratch", "RequestMemory": 99000}, "no node has both", "condor_qedit 1 Re"),
        ({"needs": "TARGET.HasDocker"}, "a container runtime (HasDocker)", "install that runtime"),
        (
            {"needs": "TARGET.FileSystemDomain == MY.FileSystemDomain", "FileSystemDomain": q("b.org")},
            "shares the filesystem domain b.org",
            "should_transfer_files = YES",
        ),
    ],
)
def test_never(why, asks, says, fix):
    answer = why(jobs(2, **asks), POOL)
    assert (answer["verdict"], answer["jobs"], answer["slots_now"]) == ("never_matches", 2, 0)
    assert says in answer["summary"]
    assert fix in " ".join(answer["advice"])


def test_one_line_accounts_for_every_node(why):
    pool = node("a") + node("b") + node("c", memory=99000, Draining="true", Requirements="false")
    answer = why([job(RequestMemory=50000)], pool)
    assert answer["verdict"] == "refused_by_nodes"
    assert answer["evidence"][0]["text"] == (
        "0 of 3 nodes can start it now: 2 lack 48.8 GB of memory (the largest of those nodes has 15.6 GB), "
        "1 refuses (it is being drained)"
    )


def test_gpus_that_are_too_old_or_only_in_use(why):
    queue = [job(RequireGPUs="Capability >= 8.0", **WANTS_GPU)]
    answer = why(queue, gpu_node("old", 7.5))
    assert "the GPUs here (T4) reach Capability 7.5" in answer["summary"]
    assert "RequireGPUs '(Capability >= 7.5)'" in answer["advice"][0]
    assert why(queue, gpu_node("old", 7.5) + gpu_node("new", 9.0, in_use=True))["verdict"] == "waiting_turn"


@pytest.mark.parametrize(
    "more",
    [daemon("Scheduler", EffectiveFlockList=q("<192.0.2.9:9618>")), node("pilot", GLIDEIN_Site=q("x"))],
)
def test_no_never_where_other_nodes_may_come(why, more):
    assert why([job(RequestCpus=99)], POOL + more)["verdict"] == "unknown"


def test_saved_ads_are_judged_at_their_own_time(why):
    assert why([job()], node(Start=f"time() < {START + 1000}"))["slots_now"] == 1


def test_free_cores_without_memory(why):
    pool = node(claims=[claim("bob", memory=15500, ResidentSetSize=102400)])
    assert "too little memory left (bob holds 15.1 GB of memory and uses 100 MB)" in why([job()], pool)["summary"]
    assert "has 7 cores free but only 500 MB of memory" in why([job()], pool, "ep1")["summary"]


def test_a_closed_node_is_explained_though_no_job_waits(why):
    answer = why([], node(Start="Ready && TARGET.RequestCpus > 0", Ready="false"), "slot1@ep1.example.org")
    assert (answer["verdict"], answer["cause"]) == ("refused_by_nodes", "Ready")


def account(name, **attributes):
    return daemon("Accounting", name, **attributes)


@pytest.mark.parametrize(
    ("asks", "ads", "says"),
    [
        (
            {},
            account("alice@example.org", Ceiling=4, WeightedResourcesUsed=4.0),
            "ceiling of alice@example.org (4 cores",
        ),
        (
            {"AcctGroup": q("chem")},
            account("chem", ConfigQuota=2.0, EffectiveQuota=2.0, WeightedResourcesUsed=2.0, SurplusPolicy=q("no")),
            "GROUP_QUOTA_chem = 2",
        ),
        ({}, daemon("Scheduler", MaxJobsRunning=10, TotalRunningJobs=10), "MAX_JOBS_RUNNING = 10"),
        (
            {"status": RUNNING, "TotalSubmitProcs": 9, "JobMaterializeNextProcId": 1, "JobMaterializeLimit": 1},
            [],
            "Limit = 1",
        ),
    ],
)
def test_limits(why, asks, ads, says):
    answer = why([job(**asks)], POOL + ads)
    assert answer["verdict"] == "limited"
    assert says in answer["summary"]


def test_a_limit_that_is_not_defined(why, tmp_path):
    (tmp_path / "cm.txt").write_text(
        "# condor_config_val $CondorVersion: 23.9.6 $\n\n# from a\nFLUENT_LIMIT = 20\nCONCURRENCY_LIMIT_DEFAULT = 1\n"
    )
    limit = {"ConcurrencyLimits": q("ansys_fluent")}
    answer = why([job("1.0", status=RUNNING, **limit), job("1.1", **limit)], POOL, "1.1")
    assert "(CONCURRENCY_LIMIT_DEFAULT = 1, 1 in use here), for which no ANSYS_FLUENT_LIMIT is set" in answer["summary"]
    assert "`condor_qedit 1.1 ConcurrencyLimits '\"fluent\"'`" in answer["advice"][0]


@pytest.mark.parametrize(
    ("attributes", "verdict", "whose", "says"),
    [
        ({"status": HELD, "HoldReasonCode": 34, "MemoryUsage": 1500}, "held", "user", "RequestMemory 2250"),
        ({"status": HELD, "HoldReasonCode": 13, "HoldReasonSubCode": 2}, "held", "user", "a file is missing"),
        ({"status": HELD, "HoldReasonCode": 12, "HoldReasonSubCode": 28}, "held", "site", "disk is full"),
        ({"status": HELD, "HoldReasonCode": 45}, "held", "node", "container"),
        ({"status": HELD, "HoldReasonCode": 1, "HoldReason": q("out of memory")}, "held", "", "ran condor_hold"),
        ({"NumJobStarts": 4, "NumJobCompletions": 4, "ExitCode": 2}, "restarting", "", "exited with code 2"),
        ({"NumShadowStarts": 9}, "restarting", "", "fail before it runs"),
        ({"DeferralTime": START + 90000}, "not_offered", "", "DeferralTime is 24.8 h away"),
        ({"Managed": q("External"), "RoutedToJobId": q("7.0")}, "not_offered", "", "why 7.0"),
        ({"status": COMPLETED, "ExitCode": 0}, "finished", "", "exit code 0"),
        ({"status": COMPLETED, "ExitBySignal": "true", "ExitSignal": 11}, "failed", "", "SIGSEGV"),
        ({"status": REMOVED, "RemoveReason": q("via condor_rm")}, "removed", "", "via condor_rm"),
    ],
)
def test_other_states(why, attributes, verdict, whose, says):
    answer = why([job(**attributes)], POOL, "1.0")
    assert (answer["verdict"], answer["whose"]) == (verdict, whose)
    assert says in " ".join([answer["summary"], *answer["advice"]])


def test_jobs_that_ask_for_different_things_are_different_groups(tmp_path):
    queue = [job(f"1.{n}", Hours=n % 2, Unread=n, RequestMemory="Base * 2", Base=n // 4 + 1) for n in range(8)]
    save(tmp_path, 0, queue, node(Start="TARGET.Hours < 5"))
    assert sorted((answer["job"], answer["jobs"]) for answer in answers(tmp_path)) == [
        ("1.0", 2),
        ("1.1", 2),
        ("1.4", 2),
        ("1.5", 2),
    ]


def test_what_a_user_words_stays_text_and_secrets_stay_out(tmp_path):
    nasty = "x'; touch y; '\x1b[2J"
    queue = jobs(12, owner=nasty, RequestCpus=99, AutoClusterId=3, Args=q("hunter2"), needs='MY.Args != "" || true')[1:]
    save(tmp_path, 0, queue, POOL)
    [answer] = answers(tmp_path)
    words = shlex.split(answer["advice"][0].split("`")[1])
    assert words[:2] + words[3:] == ["condor_qedit", "-constraint", "RequestCpus", "8"]
    shown = ask("--from", tmp_path).output
    assert "\x1b" not in shown and "hunter2" not in shown


def test_a_job_that_is_not_there(tmp_path):
    save(tmp_path, 0, [job()], POOL)
    assert (
        ask("7.0", "--from", tmp_path).exit_code,
        "did you mean alice?" in ask("alise", "--from", tmp_path).output,
    ) == (2, True)


def test_the_incident_that_hit_a_job_is_linked():
    folder = recordings.inputs("black_hole_node")
    with TemporaryDirectory() as more:
        [fault] = recordings.truth("black_hole_node")["expect"]
        at = int(datetime.fromisoformat(fault["end"]).timestamp()) - 30
        ended = {"EnteredCurrentStatus": at, "CompletionDate": at, "QDate": at - 5, "LastRemoteHost": q(fault["node"])}
        Path(more, "history").write_text(long([job("9999.0", status=COMPLETED, ExitCode=1, **ended)], "*** \n"))
        shown = ask(
            "9999.0", "--from", folder, "--from", more, "--timezone", recordings.truth("black_hole_node")["timezone"]
        )
    assert "(black_hole_node)" in shown.output


def test_a_path_needs_no_option(tmp_path):
    save(tmp_path, 0, [job()], POOL)
    assert "alice" in ask(tmp_path).output
    assert ask(tmp_path).output == ask("--from", tmp_path).output


@pytest.mark.parametrize(
    ("ids", "size", "named", "partly"),
    [
        ([f"{cluster}.0" for cluster in range(1, 80, 2)], 1, 40, ""),
        ([f"{cluster}.0" for cluster in range(1, 300, 2)], 1, 100, " (for the first 100; then ask again)"),
        ([f"7.{proc}" for proc in range(90) if proc % 3], 90, 20, " (for the first 20; then ask again)"),
    ],
)
def test_a_command_names_all_of_scattered_jobs_or_says_how_many(ids, size, named, partly, tmp_path):
    held = [job(name, status=HELD, HoldReasonCode=13, TotalSubmitProcs=size) for name in ids]
    (tmp_path / "jobs.long").write_text(long(held))
    [answer] = answers(tmp_path)
    _, command, rest = answer["advice"][0].split("`")
    constraint, classad = shlex.split(command)[2], htcondor().classad
    every = [*ids, "2.0", "7.3"] if size > 1 else [*ids, "2.0"]
    ads = {name: classad.parseOne(long([job(name, status=HELD, HoldReasonCode=13)])) for name in every}
    assert [name for name, ad in ads.items() if classad.ExprTree(constraint).eval(ad)] == ids[:named]
    assert rest == f"{partly}."

import re

import pytest
from click.testing import CliRunner

from condor_triage.analyze.run import analyze
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.messages.host_report import Change
from condor_triage.messages.incident import Evidence
from condor_triage.messages.probe import BlockedProcesses
from condor_triage.report import html, markdown
from condor_triage.report.analysis import Analysis, InputFile
from condor_triage.report.anonymize import anonymize
from tests.support import recordings
from tests.support.console import BEGAN, coverage, incident

RECORDED_NAMES = re.compile(
    r"alice|\bbob|carol|dave|example\.org|secret-?pool|recording-|\b(?:ap|cm|ep|sched|submit)\d+\b|\bcm\b"
    r"|\b\d+\.\d+\.\d+\.\d+|(?<![\w<])/(?:home|var|tmp|srv|nfs|mnt|usr|data|scratch|run|lab)\b",
    re.IGNORECASE,
)


def with_lines(*lines):
    evidence = Evidence(type="line", time=BEGAN, text="x", before=list(lines))
    analysis = anonymize(Analysis(incidents=[incident(evidence=[evidence])], timezone="UTC"))
    return analysis.incidents[0].evidence[0].before


@pytest.mark.parametrize("name", recordings.NAMES)
def test_no_name_of_a_recording_is_left_in_any_format(name):
    settings = Settings(timezone=recordings.truth(name)["timezone"], pool="secretpool")
    original = analyze([recordings.inputs(name)], settings, with_context=True)
    cleaned = anonymize(original)
    assert RECORDED_NAMES.search(original.model_dump_json())
    for output in (cleaned.model_dump_json(), markdown.render(cleaned), html.render(cleaned)):
        assert RECORDED_NAMES.findall(output) == []
    assert [item.kind for item in cleaned.incidents] == [item.kind for item in original.incidents]


@pytest.mark.parametrize(
    "line",
    [
        "Match record (slot1@zz9.zz.edu <10.99.0.7:9618?addrs=[2001-db8--99]-9618&alias=zz9> for zzuser, 1.0) deleted",
        "Finished negotiating for zzuser in local pool",
        "Running job as user ZZUser",
        'Owner = "zz_user"; AccountingGroup = "group_zzlab.zzuser"',
        "Negotiating with group_zzlab.zzuser@zz.edu at <[2001:db8::99]:9618>",
        "PERMISSION DENIED to zzuser@zzsite from host 2001:db8::99 (::ffff:10.99.0.1), fe80::99%eth0",
        "attempt to open invalid session zznode:12:1700000000:3, failing",
        "getaddrinfo(zznode) took 9 seconds; connecting to 10.99.0.7.",
        "Cannot open '/data/zz project/zz results.txt' or zzdir/zzfile.dat or ~zzuser/x or zzjob.sub",
        r"Failed to open C:\Users\zzuser\job.log on \\zzserver\share",
        "transfer of osdf:///zzlab/input failed, as did https://zz.edu/a?zz=1",
        "mapped /DC=org/DC=cilogon/CN=Ann Zz A99",
        "/home/zzuser/run is full; zzuser must tidy up",
        "file=/zz/jürgen/x, zzjürgen@zz.edu, zznfs:/export/zz",
        "Started DaemonCore process for slot1_2@glidein_99@zznode",
        "Job 12.0 put on hold: waiting for Zzann (ask zz_bob or JZzsmith2), as Zzjürgen said",
        "Job 12.0 going into Hold state (code 3,0): zzuser broke it",
        "Job 12.0 released from hold: fixed by zzuser",
        'JobBatchName = "zzuser thesis"',
        "NewProc(): MAX_JOBS_PER_OWNER exceeded for zzuser, submit failed.",
        "init_user_ids(zzuser) failed - putting job on hold.",
        "zzuser not in passwd file",
        "NewCluster(): fail because no User record for zzuser",
        "Increasing flock level for zzuser to 1 from 0.",
        "passwd_cache: setgroups( zzuser ) failed.",
        'SetAttribute security violation: setting owner to zzann when active owner is "zzbob"',
        "Setting the priority factor of zzuser to 10.0",
    ],
)
def test_names_that_are_no_culprits_go_too(line):
    assert re.findall("zz|99|jürgen", with_lines(line)[0], re.IGNORECASE) == []


def test_what_experts_need_stays():
    lines = [
        "01/02/27 06:10:00.123 (pid:71) (12.0) ERROR: Child pid 71 appears hung! I/O at 3.5 MB/s, and/or TCP/IP",
        "$CondorVersion: 23.9.6 2024-08-08 $ QmgmtPeer::setEffectiveOwner at line 9 in file qmgmt.cpp",
        "Cannot write the user log, e.g. job_queue.log, for TARGET.Memory; see StarterLog.slot1_2 and /proc/71/stack",
        "Job 1.0 put on hold: The system macro SYSTEM_PERIODIC_HOLD expression 'RequestMemory > 8' evaluated to TRUE",
        "Job 1.0 going into Hold state (code 34,0): Job has gone over cgroup memory limit of 2048 megabytes.",
        "Job 1.0 put on hold: Transfer input files failure: reading from file: (errno 2) No such file or directory",
    ]
    assert with_lines(*lines) == lines


def test_a_hold_reason_in_a_summary_keeps_only_ordinary_words():
    held = incident(summary="40 jobs of alice were held on ap1.example.org: Zzann and alice need the disk")
    (shown,) = anonymize(Analysis(incidents=[held], timezone="UTC")).incidents
    assert shown.summary == "40 jobs of user-1 were held on host-1: word-1 and user-1 need the disk"


def test_a_name_has_one_pseudonym_in_every_field():
    line = Evidence(type="line", time=BEGAN, text="ALICE on ap1: /nfs/home/run/job.log", file="/logs/ap1/SchedLog")
    original = Analysis(
        incidents=[incident(evidence=[line], advice=["Ask alice about /nfs/home."], external_cause="fileserver:nfs1")],
        timezone="Europe/Paris",
        warnings=["physics: nothing from ap1.example.org"],
        inputs=[InputFile(path="ap1/SchedLog", content="log", host="ap1.example.org", note="nfs1 was slow")],
        coverage=[coverage(dropped={"lines of ap1": 1}, failed_rules={"slow_dns": "KeyError: 'alice'"})],
    )
    cleaned = anonymize(original)
    (shown,) = cleaned.incidents
    assert re.findall("alice|ap1|nfs|physics|example", cleaned.model_dump_json(), re.IGNORECASE) == []
    assert shown.culprits == {"user": ["user-1"], "path": ["/path-1/path-2"]}
    assert shown.evidence[0].text.startswith("user-1 on host-1: /path-1/path-2/")
    assert shown.evidence[0].file.endswith("/SchedLog")
    assert shown.advice == ["Ask user-1 about /path-1/path-2."]
    assert cleaned.warnings == ["pool-1: nothing from host-1"]
    assert (shown.id != "a1", cleaned.timezone, original.incidents[0].pool) == (True, "Europe/Paris", "physics")


def test_a_bare_name_goes_if_the_rest_of_the_input_knows_it(story):
    started = "Started shadow for job 1.0 on slot1@zz-node.example.org <192.0.2.7:9618> for zzann, (shadow pid = 9)"
    story.line(0, "SchedLog", started, *["all is well"] * 5)
    story.line(0, "NegotiatorLog", "  Negotiating with group_lab.zzbob@example.org at <192.0.2.1:9618>")
    story.ad(0, "Submitter", "zzcarol@example.org")
    panic = "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp"
    story.line(60, "SchedLog", "Hook passed over zzann, ZZBob and zzcarol on zz-node", panic)
    options = ["analyze", str(story.write()), "--timezone=UTC", "--format=json", "--anonymize"]
    output = CliRunner().invoke(main, options).stdout
    assert "Hook passed over user-" in output
    assert "zz" not in output.lower()


@pytest.mark.parametrize("name", ["mark", "Will", "Page", "Max", "Grant", "Long"])
def test_a_name_in_a_reason_goes_though_it_is_also_a_word(name):
    assert name not in with_lines(f"Job 1.0 put on hold: ask {name}")[0]


def test_victims_nodes_and_the_values_of_settings_go_too():
    change = Change(type="setting", host="zzhost", at=0, summary="ALLOW_WRITE is now zzteam", old="zzold", new="zzteam")
    blocked = BlockedProcesses(
        host="zzap", mount="/zzmount", server="zzfiler", daemon="shadow", count=1, users=["zzann"]
    )
    original = Analysis(
        incidents=[incident(affected={"user": ["zzbob"]}, nodes=["zznode"], changes=[change])],
        coverage=[coverage(blocked=[blocked])],
        timezone="UTC",
    )
    assert "zz" not in anonymize(original).model_dump_json()

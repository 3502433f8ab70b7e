"""Jobs' files as people save and paste them."""

import gzip
import io
import json
import time
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_triage.logs.stamps import Calendar
from condor_triage.queue import expressions
from condor_triage.queue.ads import long_text, parse_long, read_ads
from condor_triage.queue.event_log import read_events
from tests.support import recordings
from tests.support.queues import (
    HELD,
    answers,
    ask,
    job,
    long,
    node,
    save,
)
from tests.support.story import START, Story

QUEUE = [job("1.0", RequestCpus=99, ServerTime=START), job("2.0", status=HELD, HoldReason='"no C:\\in \\"x\\""')]
EVENTS = """000 (007.000.000) 03/02 09:00:00 Job submitted from host: <192.0.2.1:9618>
...
001 (007.000.000) 03/02 09:01:00 Job executing on host: <192.0.2.2:9618?alias=ep1.example.org>
...
012 (007.000.000) 03/02 09:03:00 Job was held.
\tJob has gone over its memory limit
\tCode 34 Subcode 0
...
009 (007.000.000) 03/02 09:09:00 Job was aborted.
\tvia condor_rm (by user alice)
...
"""


def as_json(ads, **layout):
    def value(text):
        try:
            return json.loads(str(text).replace("\\i", "\\\\i"))
        except ValueError:
            return f"/Expr({text})/"

    return json.dumps([{name: value(text) for name, text in ad.items()} for ad in ads], **layout)


FORMS = {
    "with a banner": f"\n\n-- Schedd: ap1 : <192.0.2.1:9618?... @ 03/02/26 09:00:00\n{long(QUEUE)}".encode(),
    "with a prompt": f"[alice@ap1 ~]$ condor_q -long\n{long(QUEUE)}".encode(),
    "from Windows": long(QUEUE).replace("\n", "\r\n").encode("utf-8-sig"),
    "indented": "".join(f"    {line}\n" for line in long(QUEUE).splitlines()).encode(),
    "without blank lines": long(QUEUE, "").encode(),
    "compressed": gzip.compress(long(QUEUE).encode()),
    "as JSON": as_json(QUEUE, indent=1).encode(),
    "as JSON in a line": as_json(QUEUE).encode(),
}


def summaries(folder, content):
    save(folder, 0, [], node())
    next(folder.glob("jobs.*")).write_bytes(content)
    result = ask("--from", folder, "--format", "json")
    found = json.loads(result.stdout)
    return [answer["summary"] for answer in found["answers"]], found["warnings"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answers(tmp_path, form):
    clean = summaries(tmp_path, long(QUEUE).encode())
    assert 'no C:\\in "x"' in clean[0][1]
    assert summaries(tmp_path, FORMS[form]) == clean


def test_a_broken_ad_is_named_and_the_others_are_used(tmp_path):
    nameless = {name: value for name, value in job("4.0").items() if name != "JobStatus"}
    found, [warning] = summaries(tmp_path, long([*QUEUE, job("3.0", Requirements="(Memory >"), nameless]).encode())
    assert len(found) == 3 and "`(Memory >` is no expression" in found[2]
    assert "the ad of job 4.0 lacks" in warning


def test_a_broken_json_ad_costs_only_itself():
    damage = []
    ads = read_ads(io.StringIO('[\n{\n  "A": 1\n}\n,\n{\n  "A": oops\n}\n,\n{\n  "A": 3\n}\n]\n'), damage.append)
    assert (list(ads), damage) == ([{"a": "1"}, {"a": "3"}], ["ad number 2 is not valid JSON"])


def test_ads_survive_being_saved():
    ads = list(parse_long(long(QUEUE).split("\n\n")))
    assert list(parse_long(long_text(ads).split("\n\n"))) == ads


def test_an_event_log_gives_a_timeline_in_why_and_in_analyze(tmp_path):
    (tmp_path / "job.log").write_text(EVENTS)
    [answer] = answers(tmp_path, "7.0")
    assert [(item["time"][11:16], item["text"][8:22]) for item in answer["evidence"]] == [
        ("09:00", "was submitted"),
        ("09:01", "started on ep1"),
        ("09:03", "was held: Job "),
        ("09:09", "was removed: v"),
    ]
    assert "gone over its memory limit" in Story(tmp_path).analysis().answers[0].summary


def test_a_broken_event_is_named_and_the_others_are_used():
    damage, found = [], {}
    broken = EVENTS.replace("Job executing on host", "Job exe") + "no event\n...\n"
    read_events(io.StringIO(broken), "", Calendar(UTC, START), found, damage.append)
    assert len(found["7.0"].events) == 3
    assert sorted(damage) == ["an event has no first line", "an event of job 7.0 is broken"]


def test_no_number_of_broken_events_costs_the_others():
    damage, found = [], {}
    broken = EVENTS.replace("Job executing on host", "Job exe")
    logs = "".join(broken.replace("(007.", f"({cluster:03}.") for cluster in range(100))
    read_events(io.StringIO(logs), "", Calendar(UTC, START), found, damage.append)
    assert (len(damage), [len(each.events) for each in found.values()]) == (100, [3] * 100)


USAGE = """\t\tUsr 0 00:00:01, Sys 0 00:00:00  -  Run Remote Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage
\t0  -  Run Bytes Sent By Job
\t0  -  Run Bytes Received By Job
"""
RESOURCES = """\tPartitionable Resources :    Usage  Request Allocated
\t   Cpus                 :                 2         2
\t   Memory (MB)          :      900     1000      1024
"""
KILLED = "\t(0) Abnormal termination (signal 9)\n\t(0) No core file\n"


@pytest.mark.parametrize(
    ("kind", "text", "words", "attributes"),
    [
        (
            4,
            f"Job was evicted. Code 1008 Subcode 0\n\t(0) CPU times\n{USAGE}\tReason: Preempted\n{RESOURCES}",
            "was evicted: Preempted",
            {"jobstatus": "1", "memoryusage": "900", "requestmemory": "1000", "requestcpus": "2"},
        ),
        (4, f"Job was evicted.\n\t(0) Job was not checkpointed.\n{USAGE}{RESOURCES}", "was evicted", {}),
        (
            4,
            f"Job was evicted.\n\t(0) Job terminated and was requeued\n{USAGE}{KILLED}\tOnExitRemove is FALSE\n",
            "was killed by signal 9, and was queued again",
            {"numjobcompletions": "1", "exitsignal": "9"},
        ),
        (5, f"Job terminated.\n{KILLED}{USAGE}", "was killed by signal 9", {"jobstatus": "4"}),
        (5, "Job terminated.\n\t(1) Normal termination (return value 0)\n", "exited with code 0", {"exitcode": "0"}),
        (7, "Shadow exception!\n\tNo starter\n\t0  -  Run Bytes Sent By Job\n", "lost its shadow: No starter", {}),
        (9, "Job was aborted by the user.\n", "was removed", {"jobstatus": "3"}),
        (12, "Job was held.\n\tReason unspecified\n\tCode 1 Subcode 0\n", "was held", {"holdreasoncode": "1"}),
        (
            12,
            "Job was held.\n\tCode 34 Subcode 0\n\tCode 3 Subcode 7\n",
            "was held: Code 34 Subcode 0",
            {"holdreasoncode": "3", "holdreasonsubcode": "7"},
        ),
    ],
)
@pytest.mark.parametrize("stamp", ["03/02 09:00:00", "2026-03-02 09:00:00", "2026-03-02T09:00:00.250Z"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_form_of_an_event_is_read(kind, text, words, attributes, stamp, newline):
    found, log = {}, f"{kind:03} (007.000.000) {stamp} {text}...\n".replace("\n", newline)
    read_events(io.StringIO(log), "", Calendar(UTC, START), found, pytest.fail)
    assert [event.words for event in found["7.0"].events] == [words]
    assert attributes.items() <= found["7.0"].ad.items()


@pytest.mark.parametrize("recording", ["dags_fail", "dags_fail_25"])
def test_a_real_event_log_is_read_as_htcondor_reads_it(recording):
    path, found, theirs = recordings.inputs(recording) / "log/EventLog", {}, {}
    with path.open() as stream:
        read_events(stream, "", Calendar(UTC, int(time.time())), found, pytest.fail)
    for event in expressions.htcondor().JobEventLog(str(path)).events(0):
        ad = theirs.setdefault(f"{event.cluster}.{event.proc}", {}) if event.cluster > 0 else {}
        names = {"ReturnValue": "exitcode", "MemoryUsage": "memoryusage", "RequestMemory": "requestmemory"}
        ad |= {key: str(event[name]) for name, key in names.items() if name in event}
    assert any(theirs.values())
    assert all(ad.items() <= found[name].ad.items() for name, ad in theirs.items() if ad)


def test_without_the_evaluator_the_rest_is_answered(tmp_path, monkeypatch):
    monkeypatch.setattr(expressions, "find_spec", lambda _: None)
    (tmp_path / "job.log").write_text(EVENTS)
    found, warnings = summaries(tmp_path, long(QUEUE).encode())
    assert "has been held" in found[0] and "pip install htcondor" in found[1]
    assert len(warnings) == 1
    assert "was removed" in answers(tmp_path, "7.0")[0]["summary"]


WORDS = (
    "Memory",
    "MY.",
    "TARGET.",
    "Requirements",
    "RequestMemory",
    "START",
    "1e99",
    "-1",
    '"',
    "\\",
    "time()",
    "0",
    "é",
)
EXPRESSIONS = st.lists(st.sampled_from([*WORDS, *"()[]{}?:!", "&&", "||", ">=", "==", " ", "true"]), max_size=7).map(
    "".join
)


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from([*job(), "HoldReason", "NumJobStarts", "DAGManJobId"][3:]), EXPRESSIONS, max_size=2
    ),
    st.dictionaries(st.sampled_from(list(node()[0])), EXPRESSIONS, max_size=2),
)
def test_any_expression_gets_an_answer(tmp_path_factory, of_job, of_slot):
    save(folder := tmp_path_factory.mktemp("any"), 0, [job(**of_job), job("2.0")], node(**of_slot) + node("ep2"))
    assert answers(folder)


@pytest.mark.parametrize("prefix", ["/var/log/condor-ce/JobRouterLog:", "JobRouterLog:{n}:", "  JobRouterLog.old:"])
def test_lines_pasted_from_grep(tmp_path, prefix):
    lines = [f"03/02/26 09:0{n}:00 JobRouter failure (src={n}.0,route=A): failed to submit job" for n in range(4)]
    pasted = "".join(f"{prefix.format(n=n)}{line}\n--\n" for n, line in enumerate(lines))
    (tmp_path / "paste.txt").write_text(f"$ grep -r failure .\n{pasted}")
    assert [incident.kind for incident in Story(tmp_path).incidents()] == ["job_routing_fails"]


def test_an_event_log_pasted_from_grep(tmp_path):
    lines = (f"job.log{'-:'['(007' in line]}{line}\n" for line in EVENTS.splitlines())
    (tmp_path / "paste.txt").write_text("".join(lines))
    assert "gone over its memory limit" in answers(tmp_path, "7.0")[0]["summary"]

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_triage.ads import formats
from condor_triage.ads.reading import Polls, is_dump, read_dump, stamp_of
from condor_triage.ads.summary import split
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.snapshot import Ad, Node, Snapshot, part_of
from tests.support import recordings

NOW = 1772442000
NAME = "ads/20260302T090000Z.json"
CLAIM = "<192.0.2.1:9618>#1700000000#12#[Encryption=YES;]0123456789abcdef"
WANTED = {"Scheduler": ["TotalIdleJobs", "RecentDaemonCoreDutyCycle", "Note", "Flag", "Formula", "ClaimId", "Absent"]}
SCHEDD = {
    "ClaimId": "0123456789abcdef",
    "Flag": False,
    "Formula": "/Expr(a + 1)/",
    "LastHeardFrom": NOW - 30,
    "Machine": "ap1.example.org",
    "MyType": "Scheduler",
    "Name": "ap1.example.org",
    "Nested": {"Absent": 1},
    "Note": f'İ said "{CLAIM}"',
    "RecentDaemonCoreDutyCycle": 1.5e-05,
    "totalidlejobs": 7,
    "Unwanted": 1,
    "UpdatesTotal": 3,
}
KEPT = {
    "Flag": False,
    "LastHeardFrom": NOW - 30,
    "Note": 'İ said "<192.0.2.1:9618>#1700000000#12#[redacted]"',
    "RecentDaemonCoreDutyCycle": 1.5e-05,
    "TotalIdleJobs": 7,
}


def slot(name, host="ep1", **attributes):
    common = {"LastHeardFrom": NOW - 10, "Machine": host, "MyType": "Machine", "Name": f"{name}@{host}"}
    return common | attributes | {"UpdatesTotal": 1}


ADS = [
    SCHEDD,
    slot("slot1", PartitionableSlot=True, Cpus=3, TotalSlotCpus=8, State="Unclaimed", TotalDisk=99, RecentJobStarts=4),
    slot("slot1_1", DynamicSlot=True, Cpus=5, State="Claimed"),
    slot("slot1", "ep2", Cpus=1, State="Claimed", Activity="Retiring"),
    slot("slot2", "ep2", Cpus=1, State="Unclaimed"),
]
NODES = [
    Node(name="ep1", cpus=8, free_cpus=3, heard=NOW - 10, free_disk_kib=99, recent_job_starts=4),
    Node(name="ep2", cpus=2, free_cpus=1, heard=NOW - 10, leaving=True),
]


def as_json(ads):
    return "[\n" + "\n,\n".join(json.dumps(ad, indent=2, ensure_ascii=False) for ad in ads) + "\n]\n"


def as_long(ads):
    def literal(value):
        return value[6:-2] if str(value).startswith("/Expr(") else json.dumps(value, ensure_ascii=False)

    return "".join("".join(f"{name} = {literal(value)}\n" for name, value in ad.items()) + "\n" for ad in ads)


def read(text, name=NAME, wanted=WANTED):
    return read_dump(name, io.BytesIO(text if isinstance(text, bytes) else text.encode()), wanted)


SAVED_AS = {
    "plain": lambda text: text,
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "between prompts": lambda text: f"[root@cm ~]# condor_status -any\n\n-- Collector: cm\n{text}[root@cm ~]# ",
    "no last line break": str.rstrip,
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(keepends=True)),
    "trailing blanks": lambda text: text.replace("\n", " \n"),
}
FORMS = {
    "json": as_json,
    "long": as_long,
    "compact": json.dumps,
    "one ad a line": lambda ads: "".join(json.dumps(ad) + "\n" for ad in ads),
    "two lists": lambda ads: as_json(ads[:1]) + as_json(ads[1:]),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same(form, saved, monkeypatch):
    text = saved(form(ADS))
    assert is_dump("paste.txt", text.encode())
    for size in 1 << 20, 97:
        monkeypatch.setattr(formats, "CHUNK", size)
        monkeypatch.setattr("condor_triage.ads.reading.HEAD_BYTES", size + 100)
        dump = read(text, "paste.txt")
        assert (dump.problem, dump.at, dump.nodes) == ("", NOW - 10, NODES)
        assert dump.ads == [Ad(type="Scheduler", name="ap1.example.org", host="ap1.example.org", attributes=KEPT)]


def test_searching_htcondors_own_layout_equals_parsing_it():
    text = sorted((recordings.inputs("healthy_busy") / "ads").iterdir())[5].read_text()
    ads = json.loads(text)
    everything = {ad["MyType"]: ad.keys() for ad in ads if ad["MyType"] != "Machine"}
    dump = read(text, wanted=everything)
    assert dump == read(json.dumps(ads), wanted=everything)
    assert dump.nodes
    assert max(len(ad.attributes) for ad in dump.ads) > 100


@pytest.mark.parametrize("form", [as_json, as_long])
def test_a_dump_cut_inside_an_ad_says_so_and_loses_no_node(form):
    text = form(ADS)
    for length in range(text.index("ep1"), text.rindex("UpdatesTotal")):
        cut = text[:length]
        if form is as_long and "UpdatesTotal" in cut.rstrip()[-40:]:
            continue  # at the very end of an ad, where nothing can tell
        dump = read(cut)
        assert "cut off" in dump.problem or "not valid JSON" in dump.problem, cut
        assert [(len(poll.ads), poll.nodes) for poll in Polls("pool").snapshots(dump)] == [(1, None)]


def test_nodes_leave_only_in_a_series_that_had_them():
    polls = Polls("pool")

    def nodes(name, text):
        return [poll.nodes for poll in polls.snapshots(read(text, name))]

    assert nodes("20260302T090000Z/slots.json", as_json(ADS[1:])) == [NODES]
    assert nodes("20260302T090000Z/schedd.json", as_json(ADS[:1])) == [None]
    assert nodes("20260302T090100Z/slots.json", "") == []
    assert nodes("20260302T090200Z/slots.json", "[\n]\n") == [[]]


def test_an_err_file_is_a_failed_poll_unless_it_is_empty():
    name = "2026-03-02T09:00:00Z.err"
    assert is_dump(name, b"Error")
    assert not is_dump("job.err", b"Error")
    [poll] = Polls("pool").snapshots(read(f"Error: no\nsession {CLAIM}\n", name))
    assert (poll.at, poll.error) == (NOW, "Error: no session <192.0.2.1:9618>#1700000000#12#[redacted]")
    assert Polls("pool").snapshots(read("", name)) == []


def test_stamps():
    assert {stamp_of(f"20200101T000000Z/{name}") for name in ("x-20260302T0900Z", "2026-03-02_09-00-00Z")} == {NOW}
    assert stamp_of("20261399T090000Z.json") is stamp_of("20260302T090000.json") is None


def test_a_log_that_quotes_an_ad_is_no_dump():
    assert not is_dump("x", (recordings.inputs("healthy_busy") / "log/SharedPortLog").read_bytes())


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (as_json([{"MyType": "Job", "ClusterId": 1}]), "holds job ads"),
        (as_json([{"MyType": "Scheduler", "Name": "a"}]), "name it like"),
        ('[{"MyType": ' + "[" * 100_000, "nested too deeply"),
        ('[{"MyType": "' + "x" * 6_000_000, "over the limit"),
        ("MyType = 1\n" * 600_000, "over the limit"),
        ('[{"MyType": "Scheduler"}, 5]', "something other than ads"),
        ('the "MyType": of it', "holds no ads"),
    ],
    ids=range(7),
)
def test_what_cannot_be_used_is_named(text, problem):
    assert problem in read(text, "dump").problem


@given(
    st.sampled_from([as_json, as_long]), st.lists(st.tuples(st.integers(0, 1500), st.binary(max_size=6)), max_size=5)
)
def test_damage_never_raises_and_always_encodes(form, changes):
    data = bytearray(form(ADS).encode())
    for place, junk in changes:
        data[place : place + 2] = junk
    for poll in Polls("pool").snapshots(read(bytes(data))):
        assert Snapshot.model_validate_json(poll.encode()) == poll


def test_numbers_out_of_range_are_left_out():
    dump = read(
        '[{"MyType": "Scheduler", "Name": "\\ud800", "TotalIdleJobs": 1e999, "Flag": NaN, "Note": 1' + "0" * 99 + "}]"
    )
    assert dump.ads == [Ad(type="Scheduler", name="?", host="?", attributes={})]


def test_a_large_pool_is_split_into_parts_that_fit():
    nodes = [Node(name=f"ep{number}.example.org") for number in range(20_000)]
    ads = [Ad(type="Submitter", name=f"user{number}", host="ap1", attributes={}) for number in range(1000)]
    parts = split(Snapshot(pool="pool", source="test", at=NOW, ads=ads, nodes=nodes))
    assert len(parts) > 1
    assert all(len(part.encode()) <= MAX_RECORD_BYTES for part in parts)
    assert all(part_of(node.name, part.parts) == part.part for part in parts for node in part.nodes)
    assert (sum(len(part.nodes) for part in parts), sum(len(part.ads) for part in parts)) == (20_000, 1000)

import gzip
import json
import tracemalloc

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_triage.bus.interface import Topic
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.logs.stream import LogStream
from condor_triage.messages.observations import decode_observation
from condor_triage.receiver import forward
from condor_triage.receiver.forward import PIECE, MessageSplitter, ProtocolError, read_message
from tests.receiver.fuzz import NOW, SEEDS, check, parser
from tests.support import recordings
from tests.support.forward import MODES, encode, event_time

LIMIT = 2**22
LINE = "01/02/27 06:16:55 all is well"


def parse(data):
    framer = MessageSplitter(LIMIT)
    for start in range(0, len(data), PIECE):
        framer.feed(data[start : start + PIECE])
        frame = framer.take()
    return parser().parse([read_message(frame, LIMIT)], "agent.example.org", NOW)


def batches(*records, tag="condor", chunk="c", time=NOW):
    parsed = parse(encode("packed", tag, [[event_time(time), record] for record in records], chunk))
    return [decode_observation(record.value) for record in parsed.records if record.topic == Topic.OBSERVATIONS]


def test_a_recording_gives_its_incident_though_every_chunk_comes_twice():
    name = "stock_shadows_hung"
    engine, chunks = Engine("pool"), []
    for log in ("SchedLog", "ShadowLog"):
        lines = (recordings.inputs(name) / "log" / log).read_text().splitlines()
        for start in range(0, len(lines), 20):
            records = [{"log": line, "path": log} for line in lines[start : start + 20]]
            chunks.append(batches(*records, chunk=f"c{start}") + batches(*records, chunk=f"c{start}"))
    sent = [batch for chunk in sorted(chunks, key=lambda chunk: chunk[0].first) for batch in chunk]
    revisions = [item for batch in sent for item in engine.feed(batch.model_copy(update={"at": batch.through}))]
    (found,) = [item for item in {item.id: item for item in revisions + engine.finish()}.values() if not item.withdrawn]
    assert (found.kind, found.culprits["user"]) == ("shadows_hung_on_filesystem", ["alice"])
    assert engine.coverage().dropped["repeated batches"] == len(sent) // 2


def test_a_chunk_that_the_agent_has_yet_to_retry_is_no_silence():
    def add(minute, offset):
        (batch,) = batches({"log": f"01/02/27 06:{minute:02}:00 all is well", "offset": offset}, tag="SchedLog")
        log.add(batch)
        return [(end - begin) // 60 for begin, end in log.silences(150, 0)]

    log = Log("ap1", "SchedLog", "schedd")
    assert add(0, 0) == add(4, 60) == add(2, 30) == []
    assert add(9, 90) == [5]


def test_equal_text_is_a_repeat_only_with_the_same_chunk_or_offset():
    def identity(chunk, **fields):
        return batches({"log": LINE, **fields}, chunk=chunk)[0].file_id

    assert identity("a") == identity("a") != identity("b")
    assert identity(None) != identity(None)
    assert identity("a", offset=70) == identity("b", offset=70) != identity("a", offset=100)


def test_offsets_are_the_agents_and_a_rotation_is_no_step_of_the_clock():
    old, new = {"log": LINE, "offset": 9000}, {"log": "01/02/27 06:30:00 later", "offset": 0}
    found = batches(new, old, old | {"offset": 9030}, tag="condor.SchedLog")
    assert [(batch.start, batch.end, list(batch.events)) for batch in found] == [
        (0, 24, ["line"]),
        (9000, 9060, ["line"]),
    ]


@pytest.mark.parametrize(
    ("tag", "fields", "name"),
    [
        ("x", {"path": "/var/log/condor/SchedLog.old"}, "SchedLog"),
        ("x", {"file": "C:\\condor\\log\\StarterLog.slot1"}, "StarterLog.slot1"),
        ("condor.var.log.condor.StarterLog.slot1_2", {}, "StarterLog.slot1_2"),
        ("condor.negotiator", {}, "NegotiatorLog"),
        ("kube", {"log": "01/02/27 06:16:55 Started shadow for job 1.0 on slot1@ep1"}, "SchedLog"),
        ("condor", {"path": "/var/log/condor/ProcLog"}, None),
    ],
)
def test_the_log_is_known_by_its_path_tag_or_lines(tag, fields, name):
    assert [batch.log.name for batch in batches({"log": LINE} | fields, tag=tag)] == [name] * bool(name)


def test_records_may_name_their_host_pool_and_zone():
    usual, own = batches(
        {"log": LINE}, {"message": LINE + "\n", "host": "ap2", "pool": "cms", "timezone": "Asia/Tokyo"}
    )
    assert [(batch.host, batch.pool, batch.lines) for batch in (usual, own)] == [
        ("agent.example.org", "pool", 1),
        ("ap2", "cms", 1),
    ]
    assert usual.first - own.first == 9 * 3600


def test_a_line_whose_stamp_the_agent_took_off_has_the_events_time():
    records = [[event_time(NOW - age), {"log": "all is well", "path": "SchedLog"}] for age in (500, 400)]
    found = [json.loads(record.value) for record in parse(encode("forward", "t", records)).records]
    assert [time for batch in found if "events" in batch for time in batch["events"]["line"]["times"]] == [
        NOW - 500,
        NOW - 400,
    ]


def test_secrets_stay_off_the_bus_and_records_without_text_are_counted():
    claim = "01/02/27 06:16:55 ERROR: claim <192.0.2.1:9618>#1700000000#12#[Encryption=YES;]0123456789abcdef0123"
    parsed = parse(encode("forward", "SchedLog", [[NOW, {"log": claim}], [NOW, {"cpu": 1}], 7]))
    assert (parsed.lines, parsed.skipped, len(parsed.records)) == (1, 2, 2)
    assert not any(b"0123456789abcdef" in record.value for record in parsed.records)


def test_times_that_jump_about_are_refused_unscanned_but_lagging_writers_and_a_clock_step_are_not(monkeypatch):
    def message(minutes):
        return [{"log": f"01/02/27 05:{minute:02}:00 all is well"} for minute in minutes]

    for usual in ([10, 9] * 15_000, [50] * 15_005 + [10] * 15_000):
        assert sum(batch.lines for batch in batches(*message(usual), tag="ShadowLog")) == len(usual)
    monkeypatch.delattr(LogStream, "feed")
    with pytest.raises(ProtocolError, match="jump about"):
        batches(*message([50, 10] * 15_000), tag="ShadowLog")


def packed(entries, **options):
    return msgpack.packb(["t", entries, options])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"\x92\xa1t\xc6\xff\xff\xff\xff" + bytes(LIMIT), "larger than 4,194,304 bytes"),
        (lambda: b"\x92\xa1t\xdd\xff\xff\xff\xff" + b"\x90" * LIMIT, "larger than 4,194,304 bytes"),
        (lambda: b"\x91" * 5000, "nested too deeply"),
        (lambda: packed(gzip.compress(msgpack.packb("x" * 999) * 1000) * 900, compressed="gzip"), "when decompressed"),
        (lambda: packed(b"\x1f\x8b junk", compressed="gzip"), "damaged"),
        (lambda: packed(b"", compressed="zstd"), "only gzip"),
        (lambda: packed(b"\xc0" * 70_000), "more than 20,000 records"),
        (lambda: packed(b"\xdd\x7f\xff\xff\xff"), "more than 1024 items"),
        (lambda: packed(msgpack.packb([[[0] * 1000] * 1000] * 2)), "record is larger"),
        (lambda: packed(b"\x92\x01"), "middle of a record"),
        (lambda: packed([[0, {"log": "", "path": str(n)}] for n in range(5001)]), "more than 5,000 files"),
        (lambda: packed([[0, {"log": LINE, "timezone": "../passwd"}]]), "not an IANA zone"),
        (lambda: b"G", "not the Forward protocol"),
        (lambda: msgpack.packb(["t", 1]), "none of the Forward protocol's modes"),
    ],
)
def test_past_a_limit_comes_a_clear_refusal_in_little_memory(make, words, monkeypatch):
    monkeypatch.setattr(forward, "MAX_ENTRIES", 20_000)
    data = make()
    parser()
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError, match=words):
            parse(data)
        assert tracemalloc.get_traced_memory()[1] < 8 * LIMIT
    finally:
        tracemalloc.stop()


@given(st.sampled_from(SEEDS), st.integers(0, 250), st.integers(0, 3), st.binary(max_size=4))
def test_damaged_messages_give_records_or_a_refusal(seed, at, removed, inserted):
    check(seed[:at] + inserted + seed[at + removed :])


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary()
values = st.recursive(
    scalars | st.sampled_from([LINE, "UTC", "SchedLog", event_time(NOW), msgpack.ExtType(0, b"")]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(scalars, inner, max_size=2),
    max_leaves=3,
)
fields = dict.fromkeys(["message", "path", "host", "pool", "timezone", "offset"], values)
records = st.fixed_dictionaries({"log": st.just(LINE) | values}, optional=fields)


@settings(max_examples=30)
@given(st.sampled_from(MODES), st.text(), st.lists(st.tuples(values, records), max_size=2), values)
def test_any_value_in_any_field_gives_records_or_a_refusal(mode, tag, entries, chunk):
    check(encode(mode, tag, entries, chunk))

"""Holds the block scanner to a reader that takes one line at a time."""

import random
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs import naming, packing, scanner, user_text
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import StreamState
from condor_triage.messages.log_batch import DOUBTED, LINE, MAX_BATCH_SPAN
from tests.logs.reading import SIGNATURES, START, line, read, rows, stream
from tests.support import recordings

FORMS = ["%m/%d/%y %H:%M:%S", "%m/%d/%y %H:%M:%S.123", "%Y-%m-%dT%H:%M:%S", "%a %b %d %H:%M:%S %Y"]
ALL = Scanner(built_in().signatures)
MESSAGES = [
    *(signature.example for signature in SIGNATURES),
    "Child pid 8 appears hung! Child pid 9 appears hung",
    "Process 3 is hung, and Child pid 4 appears hung",
    "Child pid x",
    "(4.1) (77): Job is on hold: größer",
    "(?.?) (78>79): on hold: ",
    "Started job 2.5",
    "",
    "\tName = 12:30:00",
    "nothing",
    "open '/home/Child pid 5 appears hung': errno 2",
    "Child pid 6 said 'Child pid 6 appears hung'",
]


def slowly(text, signatures, daemon, form):
    found, time = defaultdict(Counter), None
    width = len(line(0, "", form)) - 2
    for text_line in text.removesuffix("\n").split("\n"):
        text_line = text_line.rstrip("\r")
        try:
            stamp = datetime.strptime(text_line[:width], form).replace(tzinfo=UTC)
            time = int(stamp.timestamp()) - START
        except ValueError:
            pass
        if daemon not in ("shadow", "starter"):
            found[LINE][(time,)] += 1
        named = set()
        for signature in signatures:
            applies = signature.anchor in text_line and daemon in (signature.daemons or [daemon])
            applies = applies and user_text.is_daemons(signature, re.compile(signature.pattern), text_line)
            if applies and signature.name not in named and (match := re.search(signature.pattern, text_line)):
                named.add(signature.name)
                fields = match.groupdict()
                if signature.with_job and (prefix := re.search(r"\((\d+\.\d+|\?\.\?)\) \((\d+)[>\d]*\):", text_line)):
                    fields = {"job": prefix[1].strip("?."), "pid": prefix[2]} | fields
                found[signature.name][time, *((name, value) for name, value in sorted(fields.items()) if value)] += 1
    return found


def quickly(batches):
    names = {name.removeprefix(DOUBTED) for batch in batches for name in batch.events} - {
        "stepped_back",
        "unmatched_error",
    }
    return {name: rows(batches, name) + rows(batches, DOUBTED + name) for name in names}


@settings(max_examples=300)
@given(
    steps=st.lists(st.tuples(st.sampled_from([None, 0, 0, 1, 10, 60, 3600, -1, -500]), st.sampled_from(MESSAGES))),
    form=st.sampled_from(FORMS),
    ending=st.sampled_from(["\n", "\r\n"]),
    daemon=st.sampled_from(["schedd", "shadow", "negotiator"]),
    cuts=st.lists(st.tuples(st.integers(1, 300), st.booleans())),
)
def test_any_log_cut_anywhere_and_resumed_gives_the_events_of_a_plain_reader(steps, form, ending, daemon, cuts):
    text, at = line(-1, "first", form) + line(0, "second", form), 0
    for step, message in steps:
        at += step or 0
        text += f"{message}\n" if step is None else line(at, message, form)
        if step == -500:  # or it would be one wrong stamp, and no step of the clock
            text += line(at := at + 1, "later", form)
    text = text.replace("\n", ending)
    data, reader, batches, position = text.encode(), stream(daemon), [], 0
    for size, restart in cuts:
        batches += reader.feed(data[position : position + size])
        position += size
        if restart:
            reader = stream(daemon, state=StreamState.model_validate_json(reader.state.model_dump_json()))
            position = reader.state.offset
    batches += reader.feed(data[position:]) + reader.finish()

    assert quickly(batches) == slowly(text, SIGNATURES, daemon, form)
    assert [batch.start for batch in batches] + [len(data)] == [0] + [batch.end for batch in batches]
    assert sum(batch.lines for batch in batches) == text.count("\n")
    for events in (events for batch in batches for events in batch.events.values()):
        assert events.times == sorted(events.times)
        assert events.times[-1] - events.times[0] <= MAX_BATCH_SPAN
        for sample in events.samples:
            assert sample.text == text.split(ending)[sample.line - 1]
            assert data[sample.offset :].startswith(sample.text.encode())
            assert data[: sample.offset].count(b"\n") == sample.line - 1


@pytest.mark.parametrize("odd", ["", "größer ", "token=abc123 ", "x" * 5000 + " "])
def test_a_storm_gives_the_same_batches_by_shape_and_by_line(monkeypatch, odd):
    """Also with the lines that shapes cannot stand for: those not in ASCII, with a secret, or too long."""
    chance, signatures = random.Random(1), ALL.signatures
    examples = [signature.example for signature in signatures if "shadow" in (signature.daemons or ["shadow"])]
    examples += ["ERROR: no rule knows 17", "Job 1.0 put on hold: failed", f"it failed{line(3, '(1.0) (8): on')}"]
    for start in range(0, len(examples), 8):
        messages = [re.sub(r"\d", lambda _: chance.choice("0147"), each) for each in examples[start : start + 8] * 3]
        messages += [f"{odd}{messages[0]}", f"{messages[1]} {odd}"]
        text = "".join(line(row // 50, f"(3.{row}) (88): {chance.choice(messages)}") for row in range(300))
        results = []
        for is_storm in (True, False):
            monkeypatch.setattr(scanner, "_is_storm", lambda *_, answer=is_storm: answer)
            results.append([batch.model_dump() for batch in read(text, "shadow", scanner=ALL)])
        assert results[0] == results[1]
        assert "abc123" not in str(results[0])


@pytest.mark.parametrize("each_second", [1, 100])
def test_a_batch_is_the_same_after_packing(each_second):
    text = "".join(line(row // each_second, f"Started job {row % 7}.0, Child pid 7 appears hung") for row in range(300))
    [batch] = read(text)
    assert packing.unpack(packing.pack(batch)).model_dump() == batch.model_dump()


def test_real_logs_give_the_events_of_a_plain_reader_with_the_whole_catalogue():
    signatures = built_in().signatures
    for name in ("SchedLog", "ShadowLog", "NegotiatorLog", "CollectorLog"):
        text, daemon = (recordings.inputs("hold_storm") / "log" / name).read_text(), naming.from_file_name(name).daemon
        assert quickly(read(text, daemon, scanner=ALL)) == slowly(text, signatures, daemon, FORMS[0])


@pytest.mark.parametrize(("daemon", "ending"), [("schedd", "\n"), ("shadow", "\n"), ("schedd", "\r\n")])
def test_a_storm_that_is_read_by_shape_gives_the_events_of_a_plain_reader(daemon, ending):
    chance, signatures = random.Random(daemon), built_in().signatures
    fresh = Scanner(signatures)
    examples = [signature.example for signature in signatures if daemon in (signature.daemons or [daemon])]
    for start in range(0, len(examples), 6):
        messages = [*examples[start : start + 6], f'a path "/{examples[start]}"']
        varied = [re.sub(r"\d", lambda _: chance.choice("0124"), message) for message in messages * 3]
        prefix = "(3.1) (88): " if daemon == "shadow" else "(pid:8) "
        text = "".join(line(row // 50, prefix + chance.choice(messages + varied)) for row in range(600))
        text = text.replace("\n", ending)
        assert quickly(read(text, daemon, scanner=fresh)) == slowly(text, signatures, daemon, FORMS[0])
    assert "_for_shapes" in vars(fresh)

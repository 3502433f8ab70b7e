import pytest

from condor_triage.logs.events import MAX_SAMPLES, MAX_TEMPLATES
from condor_triage.logs.redaction import redact
from condor_triage.logs.stream import BLOCK_BYTES, StreamState
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.log_batch import LINE, STEPPED_BACK, UNMATCHED_ERROR
from tests.logs.reading import START, line, read, rows, samples, stream

CLAIM = '<192.0.2.1:9618?sock=startd>#1700000000#12#[Encryption="YES";]0123456789abcdef'


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def test_a_headerless_line_has_the_time_of_the_one_above_also_in_the_next_batch():
    reader = stream()
    reader.feed(line(5, "x").encode())
    assert rows(reader.feed(b"**** PANIC -- OUT OF FILE DESCRIPTORS\n"), "panic") == {(5,): 1}


def test_lines_above_the_first_stamp_take_its_time():
    assert rows(read("$ tail SchedLog\n**** PANIC -- OUT\n" + line(9, "x")), "panic") == {(9,): 1}


def test_a_live_line_without_any_stamp_is_dated_now():
    [batch] = stream().feed(b"Child pid 3 appears hung\n", now=START + 7)
    assert (batch.at, rows([batch], "child")) == (START + 7, {(7,): 1})


def test_lines_run_together_each_get_their_time_and_fields():
    first = line(0, "(1.0) (10): on hold: one").rstrip()
    text = first + line(4, "(2.0) (20): on hold: two") + line(5, "Child pid 1")
    batches = read(text, "shadow")
    assert list(rows(batches, "held")) == [
        (0, ("job", "1.0"), ("pid", "10"), ("reason", "one")),
        (4, ("job", "2.0"), ("pid", "20"), ("reason", "two")),
    ]
    assert [(sample.line, sample.offset) for sample in samples(batches, "held")] == [(1, 0), (1, len(first))]
    assert [(sample.line, text[sample.offset :]) for sample in samples(batches, "child")] == [
        (2, line(5, "Child pid 1"))
    ]
    assert [(batch.lines, batch.end) for batch in batches] == [(2, len(text))]


@pytest.mark.parametrize("quoted", [0, -5000, 90000])
def test_a_quoted_time_does_not_part_a_line(quoted):
    reason = "proxy expired at " + line(quoted, "or so").rstrip()
    assert list(rows(read(line(0, f"on hold: {reason}")), "held")) == [(0, ("reason", reason))]


def test_a_hole_left_by_truncation_does_not_hide_the_next_line():
    assert rows(read(line(0, "a") + "\0" * 50_000 + line(30, "Started job 1.0")), "started") == {
        (30, ("job", "1.0")): 1
    }


def test_routine_lines_are_sampled_once_a_minute_across_batches():
    reader = stream()
    batches = [batch for at in range(0, 130, 5) for batch in reader.feed(line(at, "Started job 1.0").encode())]
    assert [sample.time - START for sample in samples(batches, "started")] == [0, 60, 120]


def test_other_lines_are_sampled_each_second_with_context_once_a_minute():
    reader = stream()
    reader.feed((line(0, "a") + line(0, "b")).encode())
    text = line(1, "Child pid 1") + line(1, "Child pid 2") + line(2, "Child pid 3") + line(60, "Child pid 4")
    first, second, third = samples(reader.feed(text.encode()), "child")
    assert [text[-1] for text in (*first.before, first.text, *first.after)] == list("ab123")
    assert (second.text[-1], second.before, second.after) == ("3", [], [])
    assert [text[-1] for text in third.before] == ["2", "3"]


def test_samples_are_capped_but_each_minute_keeps_one():
    found = samples(read("".join(line(at, "Child pid 1") for at in range(600))), "child")
    assert len(found) == MAX_SAMPLES + 10
    assert {(sample.time - START) // 60 for sample in found} == set(range(10))


def test_the_last_line_before_a_silence_is_kept():
    batches = read(line(0, "a") + line(19, "b") + line(19, "c") + line(39, "d") + line(40, "e"))
    assert [sample.text[-1] for sample in samples(batches, LINE)] == ["c", "e"]


def test_steps_back_count_beyond_two_seconds_and_only_with_one_writer():
    text = line(10, "a") + line(8, "b") + line(5, "c") + line(-900, "d")
    assert list(rows(read(text), STEPPED_BACK)) == [(5, ("seconds", "3")), (-900, ("seconds", "905"))]
    assert not rows(read(text, "shadow"), STEPPED_BACK)


def test_unmatched_errors_are_counted_by_template():
    text = (
        line(0, "(pid:8) slot1_2: Failed to open /tmp/a1 for bob@example.org at <192.0.2.1:9618>: errno 2")
        + line(0, "(pid:8) slot1_33: Failed to open /var/b for eve@example.org at 192.0.2.9:80: errno 13")
        + line(0, "ERROR: Child pid 3 appears hung")
        + line(0, "Daemon Log is logging: D_ALWAYS D_ERROR")
        + "RequestsFailed = 0\n"
    )
    template = "<slot>: Failed to open <path> for <name> at <address>: errno <n>"
    assert rows(read(text), UNMATCHED_ERROR) == {(0, ("template", template)): 2}


def test_errors_over_the_cap_are_counted_as_overflow():
    [batch] = read("".join(line(0, f"ERROR: {word(number)}") for number in range(3000)))
    assert (sum(batch.events[UNMATCHED_ERROR].counts), batch.overflow) == (MAX_TEMPLATES, 3000 - MAX_TEMPLATES)


def test_records_fit_the_bus_when_every_line_is_long_and_distinct():
    raw = []
    text = "".join(line(at // 9, f"ERROR: on hold: {word(at)}" + "\x01" * 900) for at in range(2500))
    batches = read(text, on_raw=raw.append)
    assert max(len(record.encode()) for record in (*batches, *raw)) <= MAX_RECORD_BYTES
    assert rows(batches, "held").total() == rows(batches, LINE).total() == 2500
    assert "".join(record.text for record in raw) == text


def test_no_record_holds_a_secret():
    raw = []
    text = line(0, f"before {CLAIM}") + line(0, f"on hold: {CLAIM}") + line(0, f"ERROR: {CLAIM}")
    written = b"".join(record.encode() for record in [*read(text, on_raw=raw.append), *raw])
    assert b"456789abc" not in written
    assert written.count(b"#1700000000#12#[redacted]") > 6


def test_a_line_without_end_takes_bounded_memory_and_hides_nothing_after_it():
    reader = stream()
    batches = reader.feed(line(0, "x").rstrip().encode())
    for _ in range(3):
        batches += reader.feed(b"Child pid " * (BLOCK_BYTES // 10))
        assert len(reader.unfinished) < BLOCK_BYTES
    batches += reader.feed(b"\n" + line(1, "Started job 1.0").encode())
    assert [sample.line for sample in samples(batches, "started")] == [2]


def test_a_stored_state_still_resumes():
    stored = '{"offset": 100, "line": 4, "time": 1772442000, "above": ["a", "b"], "sampled": {"started": 29540700}}'
    batches = stream(state=StreamState.model_validate_json(stored)).feed(b"Child pid 1\n")
    [sample] = samples(batches, "child")
    assert (sample.time, sample.offset, sample.line, sample.before) == (START, 100, 5, ["a", "b"])


def test_reading_from_the_middle_gives_no_line_numbers():
    [sample] = samples(read(line(0, "Child pid 1"), state=StreamState(offset=70, line=None)), "child")
    assert (sample.offset, sample.line) == (70, None)


def test_lines_in_no_order_make_few_batches_and_all_count():
    batches = read("".join(line(number % 2 * 7200, "Child pid 1") for number in range(5000)))
    assert len(batches) < 200
    assert rows(batches, "child") == {(0,): 2500, (7200,): 2500}


def test_raw_text_is_redacted_to_the_end_of_a_long_line():
    raw = []
    text = line(0, "a") + line(0, "x" * 20_000 + CLAIM) + line(0, "b") + line(0, CLAIM)
    read(text, on_raw=raw.append)
    assert "".join(record.text for record in raw) == redact(text) != text

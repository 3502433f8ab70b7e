import pytest

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import StreamState
from condor_triage.messages.log_batch import DOUBTED, LINE, STEPPED_BACK, UNMATCHED_ERROR
from tests.logs.reading import START, line, read, rows, stream

CATALOGUE = Scanner(built_in().signatures)
PANIC = "**** PANIC -- OUT OF FILE DESCRIPTORS"
HOLD = "Job 1.0 put on hold: x"


def names(batches):
    return {name for batch in batches for name in batch.events} - {LINE}


@pytest.mark.parametrize(
    ("message", "counts"),
    [
        ("write to /var/spool/x failed, errno = 28 (No space left on device)", True),
        ("Failed to open '/scratch/a b': No space left on device (errno 28)", True),
        ("Failed to open '/home/No space left on device (errno 28)': Permission denied (errno 13)", False),
        ('open("/home/errno 28") failed - errno 2 (No such file or directory)', False),
        ("Job 1.0 going into Hold state (code 13,28): writing to file /x: (errno 28) No space left on device", True),
        ("Job 1.0 going into Hold state (code 3,0): writing to file /x: (errno 28) No space left on device", False),
    ],
)
def test_the_systems_error_is_the_last_in_a_line_and_none_is_in_a_reason(message, counts):
    assert ("no_space" in names(read(line(0, message), "shadow", scanner=CATALOGUE))) == counts


@pytest.mark.parametrize("codes", ["737", "373"])
def test_holds_that_differ_only_in_their_codes_are_told_apart(codes):
    hold = "Job 1.0 going into Hold state (code {},0): writing to file /x: (errno 28) No space left on device"
    batches = read(
        "".join(line(9 * at, hold.format(code)) for at, code in enumerate(codes)), "shadow", scanner=CATALOGUE
    )
    assert {row[0] for row in rows(batches, "no_space")} == {9 * at for at, code in enumerate(codes) if code == "7"}


def test_a_reason_is_a_field_and_no_error():
    batches = read(line(0, f"Job 1.0 put on hold: {PANIC}") + line(9, "Job 1.0 aborted: it failed, error 5"))
    assert names(batches) == {"held"}
    assert rows(batches, "held") == {(0, ("reason", PANIC)): 1}


def test_lines_that_continue_a_reason_are_not_scanned_even_after_a_restart():
    reader = stream()
    batches = reader.feed(f"{line(0, HOLD)}{PANIC}\n".encode())
    reader = stream(state=StreamState.model_validate_json(reader.state.model_dump_json()))
    batches += reader.feed(f"{PANIC} failed\n{line(30, 'Child pid 1')}{PANIC}\n".encode())
    assert rows(batches, "panic") == {(30,): 1}
    assert not names(batches) & {UNMATCHED_ERROR, DOUBTED + "panic"}


def test_false_headers_up_to_the_daemons_closing_words_are_the_users():
    batches = read(line(0, HOLD) + line(600, PANIC) + line(600, "Child pid 1 (by user eve)") + line(800, PANIC))
    assert (names(batches), rows(batches, "panic")) == ({"held", "panic"}, {(800,): 1})
    assert rows(batches, LINE) == {(0,): 3, (800,): 1}


def test_closing_words_that_come_late_hide_no_real_lines():
    real = "".join(line(at, "Child pid 1") for at in range(10, 600, 10))
    for late in ("Job 1.0 aborted: x\ny (by user eve)", "Some message that ends in a user's text (by user eve)"):
        batches = read(line(0, HOLD) + real + line(600, late))
        assert (rows(batches, "child") + rows(batches, DOUBTED + "child")).total() == 59
        assert (590,) in rows(batches, LINE)


def test_what_follows_a_reason_is_doubted_for_some_seconds():
    batches = read(line(0, PANIC) + line(0, HOLD) + line(5, PANIC) + line(6, PANIC))
    assert (rows(batches, "panic"), rows(batches, DOUBTED + "panic")) == ({(0,): 1, (6,): 1}, {(5,): 1})


@pytest.mark.parametrize("offset", [40, 4000, -40, -90000])
def test_stamps_that_stray_after_a_reason_are_doubted_and_move_no_clock(offset):
    forged = line(offset, PANIC) + line(offset + 9, PANIC)
    batches = read(line(-9, "a") + line(0, HOLD) + forged + line(20, PANIC))
    assert (rows(batches, "panic"), rows(batches, DOUBTED + "panic")) == ({(20,): 1}, {(0,): 2})
    assert STEPPED_BACK not in names(batches)


def test_live_all_that_came_with_a_reason_is_doubted_whatever_its_stamp():
    reader = stream()
    batches = reader.feed((line(0, HOLD) + line(100, PANIC) + line(200, PANIC)).encode(), now=START + 1)
    batches += reader.feed(line(10, PANIC).encode(), now=START + 10)
    assert (rows(batches, "panic"), rows(batches, DOUBTED + "panic")) == ({(10,): 1}, {(0,): 2})
    assert [batch.through - START for batch in batches] == [0, 10]


def test_a_header_within_a_quotation_begins_no_line():
    query = 'requirements={Name == "x' + line(0, f"(pid:8) {PANIC}")
    assert "panic" not in str(names(read(line(0, query) + line(1, "a"), "collector")))


def test_a_crash_right_after_a_reason_is_only_doubted():
    dump = "Caught signal 11: si_code=1\nStack dump for process 8 at timestamp 1772442000 (3 frames)\n"
    assert DOUBTED + "stack_dump" in names(read(line(0, HOLD) + dump, scanner=CATALOGUE))


@pytest.mark.parametrize("offset", [86400, -86400, 3600, -3600])
def test_live_a_lone_wrong_stamp_takes_the_present_time(offset):
    reader = stream()
    written = [(0, 0), (10, 10 + offset), (20, 20)]
    batches = [batch for now, at in written for batch in reader.feed(line(at, PANIC).encode(), now=START + now)]
    assert (names(batches), rows(batches, "panic")) == ({"panic"}, {(0,): 1, (10,): 1, (20,): 1})

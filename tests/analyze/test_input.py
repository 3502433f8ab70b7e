import bz2
import gzip
import io
import lzma
import multiprocessing
import os
import re
import tarfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import zstandard

from condor_triage.analyze import files, merging, reading, syslog
from condor_triage.analyze.run import analyze, observations
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import built_in
from condor_triage.errors import UserError
from condor_triage.logs import pieces
from condor_triage.logs.scanner import Scanner
from condor_triage.messages.observations import Gap, Heartbeat
from tests.analyze.inputs import RECORDING, analysis, copy, events, observed, restamp, restamped, write
from tests.logs.reading import START, line, read, rows, samples
from tests.support import recordings


@pytest.fixture(scope="module")
def original():
    return recordings.inputs(RECORDING)


@pytest.fixture(scope="module")
def expected(original):
    return events(original)


@pytest.fixture
def folder(tmp_path):
    return copy(tmp_path / "input")


@pytest.fixture(scope="module")
def sched_log(original):
    return original / "log" / "SchedLog"


def as_syslog(text, host="ap1", program="condor_schedd"):
    stamped = "".join(re.findall(r"^\d\d/.*\n", text, re.MULTILINE)).replace("(pid:", "(was:")
    return restamped(re.sub(r" \(was:\d+\)", "", stamped), f"%b %e %H:%M:%S {host} {program}[81]:")


def halves(text):
    middle = re.compile(r"^\d\d/", re.MULTILINE).search(text, len(text) // 2).start()
    return text[:middle], text[middle:]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zst", zstandard.compress)],
)
def test_compressed(tmp_path, sched_log, suffix, compress):
    assert events(write(tmp_path / f"SchedLog.{suffix}", compress(sched_log.read_bytes()))) == events(sched_log)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_tar(tmp_path, original, expected, mode):
    with tarfile.open(tmp_path / "saved.tar", mode) as archive:
        archive.add(original, "saved")
    assert events(tmp_path / "saved.tar") == expected
    assert f"{tmp_path}/saved.tar/saved/log/SchedLog" in {item.path for item in analysis(tmp_path).inputs}


def test_archives_within_archives_up_to_a_limit(tmp_path, sched_log):
    name, data = "SchedLog.gz", gzip.compress(sched_log.read_bytes())
    for depth in range(1, 5):
        with tarfile.open(tmp_path / f"{depth}.tar", "w") as archive:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        name, data = "inner.tar", (tmp_path / f"{depth}.tar").read_bytes()
    assert events(tmp_path / "3.tar") == events(sched_log)
    with pytest.raises(UserError, match="within 3 other archives"):
        analysis(tmp_path / "4.tar")


@pytest.mark.parametrize("form", ["%s", "%-m/%-d %H:%M:%S", "%Y-%m-%d %H:%M:%S.042", "%d/%m/%y %H:%M:%S"])
def test_other_stamps_take_their_year_and_order_from_the_ads(folder, expected, form):
    restamp(folder, form)
    for path in (folder / "log").iterdir():
        os.utime(path, (2_000_000_000, 2_000_000_000))
    assert events(folder) == expected


def test_without_ads_the_year_is_the_files(tmp_path):
    path = write(tmp_path / "SchedLog", "12/3 17:46:53 x\n")
    os.utime(path, (1_265_000_000, 1_265_000_000))  # February 2010
    assert observed(path)[0].first == datetime(2009, 12, 3, 17, 46, 53, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("older", ["SchedLog.old", "SchedLog.20270102T061500", "SchedLog.1"])
def test_rotated(folder, expected, older):
    first, second = halves((folder / "log" / "SchedLog").read_text())
    write(folder / "log" / older, first)
    write(folder / "log" / "SchedLog", second)
    assert events(folder) == expected
    assert next(batch.path for batch in observed(folder) if batch.log.name == "SchedLog").endswith(older)


def test_the_old_file_comes_first_even_if_the_clock_was_set_back(tmp_path):
    write(tmp_path / "SchedLog.old", line(5000, "a"))
    write(tmp_path / "SchedLog", line(0, "Now in new log file /var/log/condor/SchedLog"))
    older, newer = observed(tmp_path)
    assert (older.first, newer.events["stepped_back"].fields) == (START + 5000, {"seconds": ["5000"]})


def test_a_missing_rotated_file_is_a_gap_and_no_silence(tmp_path):
    write(tmp_path / "SchedLog.20260302T090000", line(0, 'Saving log file to "SchedLog.20260302T090000"'))
    write(tmp_path / "SchedLog", line(600, "Now in new log file SchedLog"))
    assert [(gap.since, gap.until) for gap in observed(tmp_path, kind=Gap)] == [(START, START + 600)]


def test_a_log_is_silent_until_its_hosts_last_line_unless_it_goes_on_elsewhere(tmp_path):
    write(tmp_path / "SchedLog", line(0, "a"))
    write(tmp_path / "MasterLog", line(900, "b"))
    write(tmp_path / "NegotiatorLog.old", line(0, 'Saving log file to "NegotiatorLog.old"'))
    write(tmp_path / "CollectorLog", line(0, "cut o").rstrip())
    [beat] = observed(tmp_path, kind=Heartbeat)
    assert (sorted(log.name for log in beat.logs), beat.through) == (["MasterLog", "SchedLog"], START + 900)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("SchedLog.gz", lambda text: gzip.compress(text.encode())),
        ("SchedLog.bak", lambda text: halves(text)[0]),
        ("tail.txt", lambda text: "$ tail SchedLog\r\n" + halves(text)[1].replace("\n", "\r\n")),
        ("messages", as_syslog),
    ],
)
def test_a_copy_does_not_count_twice(folder, expected, name, change):
    text = (folder / "log" / "SchedLog").read_text()
    content = change(text)
    if name == "messages":
        content = as_syslog(text, recordings.truth(RECORDING)["host"].partition(".")[0])
    write(folder / "log" / name, content)
    assert events(folder, folder / "log" / "SchedLog") == expected


def test_a_copy_that_goes_further_adds_only_the_rest(tmp_path):
    write(tmp_path / "SchedLog.old", "".join(line(at, f"line {at}") for at in range(10)))
    write(tmp_path / "SchedLog", "".join(line(at, f"line {at}") for at in range(5, 15)))
    _, rest = observed(tmp_path)
    assert (rest.first, rest.lines, rest.events["line"].samples[-1].line) == (START + 10, 5, 10)


def test_a_copy_adds_the_lines_that_came_later_in_the_other_ones_last_second(tmp_path):
    lines = [line(number // 4, f"ERROR: Child pid {number} appears hung") for number in range(40)]
    write(tmp_path / "SchedLog.old", "".join(lines[:22]))
    write(tmp_path / "SchedLog", "".join(lines[8:]))
    assert rows(observed(tmp_path), "child_hung") == {(number // 4, ("pid", str(number))): 1 for number in range(40)}


@pytest.mark.parametrize(("encoding", "ending"), [("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-8", "\r")])
def test_other_encodings_and_line_ends_give_the_same_events(tmp_path, encoding, ending):
    text = "".join(line(at, f"ERROR: Child pid {at} appears hung") for at in range(5)).replace("\n", ending)
    write(tmp_path / "SchedLog", ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding))
    assert rows(observed(tmp_path), "child_hung") == {(at, ("pid", str(at))): 1 for at in range(5)}


def test_syslog_gives_each_host_and_daemon_its_log_and_points_at_the_real_line(tmp_path):
    text = (
        "Mar  2 09:00:00 ap1 sshd[5]: Failed password\n"
        "Mar  2 09:00:01 ap1 condor_schedd[81]: Number of Active Workers 0\n"
        "Mar  2 09:00:02 cm condor_negotiator[9]: Phase 1:  Obtaining ads\n"
        "Mar  2 09:00:03 ap1 condor_schedd[81]: message repeated 3 times: [ Number of Active Workers 0]\n"
    )
    schedd, negotiator = observed(write(tmp_path / "syslog", text))
    assert (schedd.host, schedd.log.name, schedd.lines) == ("ap1", "SchedLog", 4)
    assert (negotiator.host, negotiator.log.name) == ("cm", "NegotiatorLog")
    [sample] = negotiator.events["line"].samples
    assert (sample.line, text[sample.offset :].partition("\n")[0]) == (3, sample.text)


def test_repeated_syslog_messages_are_unfolded_only_up_to_a_limit(tmp_path, monkeypatch):
    line = "Mar  2 09:00:03 ap1 condor_schedd[81]: message repeated 9999 times: [ Number of Active Workers 0]"
    monkeypatch.setattr("condor_triage.analyze.syslog.MAX_REPEATED_BYTES", 100 * len(line))
    analysis = analyze([write(tmp_path / "syslog", f"{line}\n" * 3)], Settings(timezone="UTC"))
    assert [log.lines for log in analysis.coverage[0].logs] == [103]
    assert "29,894 were not counted" in analysis.warnings[0]


def test_a_pasted_excerpt(tmp_path, sched_log):
    pasted = b"\xef\xbb\xbf[root@ap1 condor]# cat SchedLog \xff\r\n" + sched_log.read_bytes().replace(b"\n", b"\r\n")
    assert events(write(tmp_path / "paste.txt", pasted)).keys() == events(sched_log).keys()


def test_the_other_files_of_a_log_folder_are_listed_without_a_warning(folder):
    for name in ("ProcLog", ".master_address", "InstanceLock", "core.81"):
        write(folder / "log" / name, b"\0\1")
    os.mkfifo(folder / "log" / "pipe")
    (folder / "log" / "loop").symlink_to(folder)
    write(folder / "log" / "dprintf_failure.SCHEDD", "dprintf() had a fatal error in pid 81\n")
    result = analysis(folder)
    contents = {item.path.rpartition("/")[2]: item.content for item in result.inputs}
    assert result.warnings == []
    assert {contents[name] for name in ("ProcLog", "MatchLog", "core.81", "pipe")} == {"skipped"}
    assert contents["dprintf_failure.SCHEDD"] == "log"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", b"Hello\n", "neither an HTCondor log nor"),
        ("app.log", b"2026-03-02 09:00:00 INFO started\n", "not an HTCondor log"),
        ("SchedLog", b"09:00:00 no date\n", "DEBUG_TIME_FORMAT"),
        ("SchedLog", b"\x7fELF\0\0", "binary"),
        ("SchedLog", b"", "is empty"),
        ("SchedLog.gz", b"\x1f\x8b\x08", "cut off"),
        ("logs.zip", b"PK\x03\x04", "zip archive"),
        ("syslog", b"Mar  2 09:00:00 ap1 sshd[5]: x\n", "without lines from HTCondor"),
    ],
)
def test_unusable_input_is_named_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=rf"{name}: .*{cause}"):
        analysis(write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("suffix", "compress"), [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress), (".zst", zstandard.compress)]
)
def test_a_file_that_is_cut_off_is_read_that_far_and_named(tmp_path, suffix, compress):
    data = compress("".join(line(at, f"line {at}") for at in range(30_000)).encode())
    result = analysis(write(tmp_path / f"SchedLog{suffix}", data[: len(data) * 3 // 4 + 1]))
    [warning] = result.warnings
    assert re.search(rf"SchedLog{suffix}: .*cut off", warning)
    assert 10_000 < result.inputs[0].lines < 30_000


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_that_is_cut_off(tmp_path, original, mode):
    with tarfile.open(tmp_path / "saved.tar", mode) as archive:
        archive.add(original / "log", "log")
    os.truncate(tmp_path / "saved.tar", (tmp_path / "saved.tar").stat().st_size // 2)
    assert any("saved.tar: the archive is cut off" in warning for warning in analysis(tmp_path).warnings)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_worker_processes_give_the_same_sequence(original, monkeypatch, start_method):
    monkeypatch.setattr(reading, "LARGE_PIECE", 20_000)
    alone = observed(original)
    monkeypatch.setattr(merging, "WORTH_A_PROCESS", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    context = multiprocessing.get_context(start_method)
    monkeypatch.setattr(multiprocessing, "get_context", lambda *_: context)
    monkeypatch.setattr(multiprocessing, "Event", context.Event)
    assert observed(original) == alone


def test_a_file_in_pieces_gives_the_events_and_places_of_a_whole_one(tmp_path, monkeypatch):
    """Across the hour that Chicago repeats, and with a user's text that runs over many pieces."""
    zone, start = ZoneInfo("America/Chicago"), 1793512800
    stamps = [datetime.fromtimestamp(start + at, zone).strftime("%m/%d/%y %H:%M:%S") for at in range(0, 9000, 3)]
    lines = [f"{stamp} ERROR: Child pid 7 appears hung!\n" for stamp in stamps]
    lines[99] = f"{stamps[99]} Job 1.0 put on hold: x\n" + "ERROR: Child pid 8 appears hung!\n" * 900
    path = write(tmp_path / "SchedLog", "".join(lines))
    monkeypatch.setattr(reading, "LARGE_PIECE", 7000)
    batches = [each for each in observations([path], Settings(timezone=zone.key)) if each.type == "log_batch"]
    hung = rows(batches, "child_hung") + rows(batches, "doubted:child_hung")
    assert hung == {(start + at - START, ("pid", "7")): 1 for at in range(0, 9000, 3) if at != 297}
    text = path.read_text().splitlines()
    assert all(text[sample.line - 1] == sample.text for sample in samples(batches, "child_hung"))


@pytest.mark.parametrize(("holds_end", "scanned_again"), [(4000, 0), (300, 1)])
def test_a_storm_of_holds_is_scanned_once_and_doubted_throughout(tmp_path, monkeypatch, holds_end, scanned_again):
    """The second ends too far above a piece for the guess to see it, so one block is scanned again."""
    hold, hung = "Job 1.0 put on hold: x (by user bob)", "ERROR: Child pid 7 appears hung!"
    text = "".join(line(row // 100, hold if row < holds_end and row % 2 == 0 else hung) for row in range(4000))
    path, starts, scan_block = write(tmp_path / "SchedLog", text), [], pieces._Piece.scan_block
    monkeypatch.setattr(reading, "LARGE_PIECE", 24_000)
    monkeypatch.setattr(
        pieces._Piece, "scan_block", lambda *given: starts.append(given[-1].offset) or scan_block(*given)
    )
    batches = [each for each in observed(path) if each.type == "log_batch"]
    assert len(starts) - len(set(starts)) == scanned_again
    whole = read(text, scanner=Scanner(built_in().signatures))
    assert rows(batches, "doubted:child_hung") == rows(whole, "doubted:child_hung") != {}


@pytest.mark.parametrize("text", ['{\n  "start": "2027-01-02T06:48:06Z"\n}', "start: 2027-01-02 06:48:06\n"])
def test_a_key_before_a_time_is_no_file_name_from_grep(tmp_path, text):
    write(tmp_path / "SchedLog", line(0, "x"))
    write(tmp_path / "notes", text)
    assert [item.path for item in analysis(tmp_path).inputs] == [str(tmp_path / "SchedLog"), str(tmp_path / "notes")]


@pytest.mark.parametrize("filler", [b"\n", b"a\n"])
@pytest.mark.parametrize("packer", ["zstd", "gzip", "tar", "syslog"])
def test_a_flood_of_empty_lines_is_refused_early(tmp_path, monkeypatch, packer, filler):
    for module in (reading, syslog):
        monkeypatch.setattr(module, "MAX_FILLER", 1 << 16)
    monkeypatch.setattr(reading, "LARGE_PIECE", 1 << 18)
    first = line(0, "ap1 condor_schedd[8]: x", "%Y-%m-%dT%H:%M:%S") if packer == "syslog" else line(0, "x")
    data, path = first.encode() + filler * (2 << 20), tmp_path / "SchedLog"
    path.write_bytes(
        gzip.compress(data, 1) if packer == "gzip" else data if packer == "tar" else zstandard.compress(data)
    )
    if packer == "tar":
        with tarfile.open(tmp_path / "saved.tgz", "w:gz", compresslevel=1) as archive:
            archive.add(path, "SchedLog")
    result = analysis(tmp_path / "saved.tgz" if packer == "tar" else path)
    assert "nearly empty lines" in result.warnings[0]
    assert result.inputs[0].lines < 1 << 21


def test_a_file_that_unpacks_beyond_any_log_is_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(files, "MAX_COMPRESSION", 2000)
    (tmp_path / "SchedLog").write_bytes(zstandard.compress(line(0, "x").encode() + bytes(8 << 20)))
    assert "unpacks to over 2,000 times its size" in analysis(tmp_path).warnings[0]


def test_zstd_with_the_longest_window_is_read(tmp_path):
    packer = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(window_log=31)
    ).compressobj()
    (tmp_path / "SchedLog.zst").write_bytes(packer.compress((line(0, "x") * 9).encode()) + packer.flush())
    result = analysis(tmp_path)
    assert (result.warnings, result.inputs[0].lines) == ([], 9)


def test_raw_text_is_the_files(sched_log):
    raw = []
    list(observations([sched_log], Settings(timezone="UTC"), raw.append))
    assert "".join(record.text for record in raw) == sched_log.read_text()


def test_logs_that_wait_on_disk_give_the_same_sequence(original, monkeypatch):
    together = observed(original)
    monkeypatch.setattr(merging, "AT_ONCE", 2)
    assert observed(original) == together


def test_progress_reaches_the_size_of_the_input(original):
    told = []
    analyze([original], Settings(timezone="UTC"), lambda *progress: told.append(progress))
    assert told == sorted(told)
    assert told[0][0] < told[-1][0] == told[-1][1]


def test_a_host_whose_logs_ended_long_ago_is_diagnosed_and_listed(tmp_path, original):
    write(tmp_path / "later.example.org" / "MasterLog", line(10**8, "x"))
    alone, together = analysis(original), analysis(original, tmp_path)
    assert [item.summary for item in together.incidents] == [item.summary for item in alone.incidents] != []
    assert [log for log in together.coverage[0].logs if log.host != "later.example.org"] == alone.coverage[0].logs


def test_a_guess_at_the_daemon_is_said_to_be_one(tmp_path):
    result = analysis(write(tmp_path / "paste", line(0, "ForkWork: not forking because reached max workers 50")))
    assert "taken for a SharedPortLog, which is a guess" in result.warnings[0]


def test_a_fault_that_was_open_when_its_log_ended_long_ago_stands(tmp_path, original):
    refusals = (line(-(10**8) + at, "ForkWork: not forking because reached max workers 50") for at in range(100))
    write(tmp_path / "old.example.org" / "SharedPortLog", "".join(refusals))
    assert "shared_port_saturated" in [incident.kind for incident in analysis(original, tmp_path).incidents]

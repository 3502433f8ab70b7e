from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from condor_triage.logs.stamps import Calendar
from condor_triage.logs.templates import message_of
from condor_triage.messages.log_batch import LINE, STEPPED_BACK
from tests.logs.reading import START, line, read, rows

CHICAGO = ZoneInfo("America/Chicago")


def utc(*fields):
    return int(datetime(*fields, tzinfo=UTC).timestamp())


MOMENT = utc(2015, 8, 6, 9, 5, 13)


def times(text, **options):
    return [START + key[0] for key in rows(read(text, **options), LINE)]


@pytest.mark.parametrize(
    "header",
    [
        "8/6 09:05:13 ",
        "08/06 09:05:13 ",
        "08/06/15 09:05:13 ",
        "08/06/15 09:05:13",
        "08/06/15 09:05:13  ",
        "08/06/15 09:05:13.123 ",
        "08/06/15 09:05:13 .123 ",
        "08/06/2015 09:05:13 AM ",
        f"{MOMENT} ",
        f"{MOMENT}.123 ",
        "2015-08-06 09:05:13 ",
        "2015-08-06T11:05:13+0200 ",
        "2015-08-06T04:05:13.123456-05:00 ",
        "2015-08-06T09:05:13Z ",
        "2015/08/06 09:05:13 UTC ",
        "20150806T090513 ",
        "06.08.2015 09:05:13 ",
        "Aug  6 09:05:13 ap1 condor_schedd[81]: ",
        "Thu Aug  6 09:05:13 2015 ",
        "Thu Aug  6 09:05:13 UTC 2015 ",
        "Thu, 06 Aug 2015 09:05:13 +0000 ",
        "[06/Aug/2015:09:05:13] ",
        "    > 08/06/15 09:05:13 ",
        "08/06/15 09:05:13 (fd:7) (pid:81) (tid:2) (cid:5) (bt:98a1:14) (D_AUDIT|D_FAILURE) ",
        "08/06/15 09:05:13 (D_ALWAYS:2) (4.1) (77>78): ",
    ],
)
def test_header_forms(header):
    assert times(f"{header}Hello\n", near=MOMENT + 86400) == [MOMENT]
    assert message_of(f"{header}Hello") == "Hello"


@pytest.mark.parametrize(
    "text",
    ["", "Name = 08/06/15 09:05:13", "13/13/15 09:05:13 x", "02/30/15 09:05:13 x", "103 1354325.0 x", "12345678"],
)
def test_lines_without_a_stamp(text):
    assert Calendar(UTC, MOMENT).read(text) is None


def test_afternoon_and_midnight_on_a_twelve_hour_clock():
    text = "08/06/15 12:05:13 AM a\n08/06/15 12:05:13 PM b\n08/06/15 01:05:13 PM c\n"
    assert times(text) == [utc(2015, 8, 6, hour, 5, 13) for hour in (0, 12, 13)]


def test_day_first():
    assert times("25/08/15 09:05:13 a\n") == [utc(2015, 8, 25, 9, 5, 13)]
    assert times("06/08/15 09:05:13 a\n", day_first=True) == [MOMENT]


def test_a_log_without_years_crosses_new_year():
    text = "12/31 23:59:59 a\n1/1 00:00:01 b\n"
    assert times(text, near=utc(2016, 1, 5)) == [utc(2015, 12, 31, 23, 59, 59), utc(2016, 1, 1, 0, 0, 1)]


def test_a_leap_day_without_a_year():
    assert times("2/29 10:00:00 a\n", near=utc(2026, 6, 1)) == [utc(2024, 2, 29, 10)]


def test_the_hour_that_comes_twice_is_no_step_back():
    stamps = ("00:59:00", "01:30:00", "01:59:59", "01:00:01", "01:30:00", "02:00:00")
    text = "".join(f"11/01/26 {stamp} x\n" for stamp in stamps)
    start = utc(2026, 11, 1, 5, 59)
    assert times(text, zone=CHICAGO) == [start + second for second in (0, 1860, 3659, 3661, 5460, 7260)]
    assert not rows(read(text, zone=CHICAGO), STEPPED_BACK)


def test_a_quiet_log_is_in_the_second_hour_even_if_it_steps_back_a_little():
    first, second = times("11/01/26 01:30:00 a\n11/01/26 01:29:00 b\n", zone=CHICAGO)
    assert second - first == 3540


def test_the_hour_that_is_skipped_is_no_silence():
    first, second = times("03/08/26 01:59:59 a\n03/08/26 03:00:00 b\n", zone=CHICAGO)
    assert second - first == 1


def test_the_form_may_change_within_a_file():
    text = line(0, "a") + f"{START + 1} b\n" + line(2, "c", "%A %B %d %H:%M:%S") + line(3, "d", "%A %B %d %H:%M:%S")
    assert times(text) == [START, START + 1, START + 2, START + 3]


def test_a_number_at_the_start_of_a_dump_is_not_a_time():
    assert times(line(0, "a") + "1073741824 bytes\n" + line(1, "b")) == [START, START + 1]

"""Reads the time at the start of a line, in whichever form the site has configured."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

DAY = 86400
STEP_BACK = 2
"""By how many seconds one writer's stamps may be out of order."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NAME = rf"(?P<name>{'|'.join(MONTHS)})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ANY_YEAR = r"(?P<year>(?:19|20)?\d\d)"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)"
_DETAILS = (
    r"(?:[.,]\d{1,9})?(?: ?(?P<half>[ap]m)\b)?(?: ?(?P<zone>(?-i:Z|UTC|GMT)\b|[+-](?:0\d|1[0-4]):?[0134][05]\b))?"
)
_TIME = rf"(?:[ T_:-]|, |  ){_CLOCK}{_DETAILS}"
# What a paste, a quoted mail, a byte-order mark or a format in brackets puts in front.
_MARGIN = r"[^\w\n]{0,12}+"
_FORMS = tuple(
    re.compile(rf"{_MARGIN}{form}(?!\d)", re.ASCII | re.IGNORECASE)
    for form in (
        rf"{_WEEKDAY}(?P<either>\d\d?)[/-](?P<other>\d\d?)(?:[/-]{_ANY_YEAR})?{_TIME}",
        rf"{_WEEKDAY}{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
        r"(?P<epoch>(?:1\d|2[0-4])\d{6}(?P<second>\d\d))(?:\.\d{1,9})?(?= )",
        rf"{_WEEKDAY}{_NAME} {{1,2}}(?P<day>\d\d?)(?:,? {_YEAR})?{_TIME}"
        r"(?:(?: (?-i:[A-Z]{3,4}))? (?P<last_year>20\d\d)(?=[ .\]]))?",
        rf"{_WEEKDAY}(?P<day>\d\d?)[ /-]{_NAME}(?:[ /-]{_ANY_YEAR})?{_TIME}",
        rf"{_WEEKDAY}(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_ANY_YEAR}?{_TIME}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)[ T_-]?(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d){_DETAILS}",
    )
)
MAY_BE_STAMP = r"[^:\n]{0,48}+:\d\d:\d\d|[^\d\n]{0,12}+\d{8}"
"""Matches the start of every line with a stamp, and of few others."""
_MAY_BE_STAMP = re.compile(MAY_BE_STAMP, re.ASCII)


class Stamp(NamedTuple):
    time: int
    seconds_at: int
    """Where its last two digits are in the line."""
    width: int
    """Lines that agree in this many characters have the same time."""
    end: int


def match_stamp(line: str) -> re.Match[str] | None:
    if _MAY_BE_STAMP.match(line):
        for form in _FORMS:
            if match := form.match(line):
                return match
    return None


@dataclass
class Calendar:
    """What a stamp leaves unsaid."""

    zone: tzinfo
    near: int
    """A time at or soon after the end of the log: it gives the year to stamps without one."""
    day_first: bool = False
    """Whether 02/01 is 2 January. A date that is possible in only one order is read in that order."""
    disorder: int = 120
    """By how many seconds a line may be older than the one above it."""

    def read(self, line: str, previous: int | None = None) -> Stamp | None:
        """`previous` is the time of the line above, which settles the year and the hour that a zone repeats."""
        match = match_stamp(line)
        if match is None:
            return None
        parts = match.groupdict()
        time = _epoch(int(parts["epoch"]), previous) if "epoch" in parts else self._time(parts, previous)
        if time is None:
            return None
        return Stamp(time, match.start("second"), match.end("half" if parts.get("half") else "second"), match.end())

    def _time(self, parts: dict[str, str], previous: int | None) -> int | None:
        month, day = self._month_and_day(parts)
        hour = int(parts["hour"])
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
        zone = _offset(parts["zone"]) if parts["zone"] else self.zone
        written = parts["year"] or parts.get("last_year")
        if written:
            years = [int(written) + (0 if len(written) == 4 else 2000 if written < "70" else 1900)]
        else:
            around = datetime.fromtimestamp(self.near if previous is None else previous, UTC).year
            years = list(range(around - 4, around + 2))  # far enough back for a 29 February
        readings = []
        for year in years:
            try:
                local = datetime(year, month, day, hour, int(parts["minute"]), int(parts["second"]), tzinfo=zone)
            except ValueError:
                continue
            readings.append(local)
        if not readings:
            return None
        return self._occurrence(readings[0] if written else self._likeliest_year(readings, previous), previous)

    def _month_and_day(self, parts: dict[str, str]) -> tuple[int, int]:
        if "either" in parts:
            first, second = int(parts["either"]), int(parts["other"])
            return (second, first) if first > 12 or (self.day_first and second <= 12) else (first, second)
        return MONTHS.index(parts["name"].lower()) + 1 if "name" in parts else int(parts["month"]), int(parts["day"])

    def _likeliest_year(self, readings: list[datetime], previous: int | None) -> datetime:
        if previous is None:
            return next((item for item in readings[::-1] if item.timestamp() <= self.near + 2 * DAY), readings[0])
        return next((item for item in readings if item.timestamp() >= previous - 60 * DAY), readings[-1])

    def _occurrence(self, local: datetime, previous: int | None) -> int:
        """When daylight saving ends an hour comes twice, and the log goes on from the first into the second."""
        first, second = int(local.timestamp()), int(local.replace(fold=1).timestamp())
        if second <= first:
            return first
        if previous is None or previous - self.disorder > second:  # a wrong stamp above settles nothing
            return second if 0 <= self.near - second < second - first else first
        return first if first >= previous - self.disorder else second


def _epoch(number: int, previous: int | None) -> int | None:
    """A line of a dump may begin with any large number."""
    return number if previous is None or abs(number - previous) < 366 * DAY else None


def _offset(text: str) -> tzinfo:
    if text[0] not in "+-":
        return UTC
    return timezone(int(f"{text[0]}1") * timedelta(hours=int(text[1:3]), minutes=int(text[-2:])))

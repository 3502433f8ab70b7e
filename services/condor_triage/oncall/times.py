"""Times and lengths of time as people type them into options and forms."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

from condor_triage.errors import UserError

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
PAST_FORMS = "2026-08-06, '2026-08-06 09:15', 2026-08-06T09:15:00Z, 'yesterday 18:00', or an age such as 90m or 30d"
DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NEAR = re.compile(rf"({'|'.join(DAYS_AHEAD)})? *(?:([01]?\d|2[0-3]):([0-5]\d))?")
_PART = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


def seconds_in(text: str) -> float | None:
    """Of `90m`, `1h30m` or `2 days`."""
    words = text.strip().lower()
    if not words or _PART.sub("", words):
        return None
    return sum(float(number) * UNITS[unit[0]] for number, unit in _PART.findall(words))


def past_time(text: str, zone: tzinfo, is_end: bool = False) -> datetime:
    """A bare `18:00` is the last one. As an end, a date stands for its last second."""
    text, now = text.strip(), datetime.fromtimestamp(time.time(), zone)
    if (age := seconds_in(text.removeprefix("-").removesuffix(" ago"))) is not None:
        return datetime.fromtimestamp(max(now.timestamp() - age, 0), UTC)
    if (moment := _moment_in(text, now)) is None:
        raise UserError(f"{text!r} is not a time; write {PAST_FORMS}")
    if _is_time_of_day(text) and moment > now:
        moment -= timedelta(days=1)
    if is_end and ":" not in text and text.lower() != "now" and len(text) <= len("2026-08-06"):
        moment = moment.replace(hour=23, minute=59, second=59)
    return moment.astimezone(UTC)


def coming_time(text: str, zone: tzinfo, after: datetime) -> datetime:
    """A bare `06:00` is the first one after `after`."""
    text = text.strip()
    today = after if _is_time_of_day(text) else datetime.now(UTC)
    if (moment := _moment_in(text, today.astimezone(zone))) is None:
        raise UserError(f"{text!r} is no time such as 18:00, 'tomorrow 08:00' or '2027-03-01 18:00'")
    if _is_time_of_day(text) and moment <= after - timedelta(minutes=1):
        moment += timedelta(days=1)
    return moment.astimezone(UTC)


def _is_time_of_day(text: str) -> bool:
    return text[:1].isdecimal() and _NEAR.fullmatch(text) is not None


def _moment_in(text: str, now: datetime) -> datetime | None:
    """In the zone of `now`, unless it has an offset."""
    if text.lower() == "now":
        return now
    if text and (near := _NEAR.fullmatch(text.lower())):
        day = now + timedelta(days=DAYS_AHEAD.get(near[1], 0))
        return day.replace(hour=int(near[2] or 0), minute=int(near[3] or 0), second=0, microsecond=0)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or now.tzinfo) if 1970 <= moment.year < 3000 else None

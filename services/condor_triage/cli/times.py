"""Times and lengths of time as people type them into options."""

import re
from datetime import datetime, tzinfo

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


def seconds_in(text: str) -> float | None:
    """Of `90m`, `1h30m` or `2 days`."""
    words = text.strip().lower()
    if not words or _PART.sub("", words):
        return None
    return sum(float(number) * UNITS[unit[0]] for number, unit in _PART.findall(words))


def moment_in(text: str, zone: tzinfo) -> datetime | None:
    """Of ISO 8601, in `zone` unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or zone)

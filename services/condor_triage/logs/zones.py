"""Zones, when all that is known is how far some stamps are off."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from condor_triage.logs.block import QUARTER_HOUR


def shifted_zone(zone: tzinfo, seconds: int, at: int) -> ZoneInfo | None:
    """A zone that is so many seconds east of another at some time. None if there is no such place."""
    moment = datetime.fromtimestamp(at, UTC)
    offset = (moment.astimezone(zone).utcoffset() or timedelta()) + timedelta(seconds=seconds)
    hours, rest = divmod(int(offset.total_seconds()), 3600)
    if not -12 <= hours <= 14 or rest % QUARTER_HOUR:
        return None
    if not rest:
        return ZoneInfo(f"Etc/GMT{-hours:+}" if hours else "UTC")
    zones = map(ZoneInfo, sorted(available_timezones()))
    return next((other for other in zones if moment.astimezone(other).utcoffset() == offset), None)


def offset_in_words(zone: tzinfo, at: int) -> str:
    """`UTC+05:30`."""
    return str(timezone(datetime.fromtimestamp(at, zone).utcoffset() or timedelta()))

"""What is usual for a quantity, from one figure per hour over the last week."""

from collections.abc import Iterable

HOUR = 3600
HOURS_KEPT = 7 * 24
HOURS_NEEDED = 3

Hourly = dict[int, float]


def usual(hourly: Hourly, before: int) -> float | None:
    """From the whole hours before a time."""
    return of_busy_hour(value for hour, value in hourly.items() if hour < before // HOUR)


def of_busy_hour(figures: Iterable[float]) -> float | None:
    """The 90th percentile, so that daily peaks count as usual. None at first."""
    values = sorted(figures)
    return values[(len(values) - 1) * 9 // 10] if len(values) >= HOURS_NEEDED else None


def forget_old_hours(hourly: Hourly) -> None:
    if len(hourly) > HOURS_KEPT:
        for hour in sorted(hourly)[:-HOURS_KEPT]:
            del hourly[hour]

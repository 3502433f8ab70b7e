"""What is usual for a quantity, from one figure per hour over the last week."""

HOUR = 3600
HOURS_KEPT = 7 * 24
HOURS_NEEDED = 3

Hourly = dict[int, float]


def usual(hourly: Hourly, before: int) -> float | None:
    """The 90th percentile of the whole hours before a time, so that daily peaks count as usual. None at first."""
    values = sorted(value for hour, value in hourly.items() if hour < before // HOUR)
    return values[(len(values) - 1) * 9 // 10] if len(values) >= HOURS_NEEDED else None


def forget_old_hours(hourly: Hourly) -> None:
    if len(hourly) > HOURS_KEPT:
        for hour in sorted(hourly)[:-HOURS_KEPT]:
            del hourly[hour]

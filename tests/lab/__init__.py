"""Real HTCondor daemons for tests and recordings. See docs/testing.md."""

from pathlib import Path

from tests.lab.lab import SCENARIOS, Lab
from tests.lab.pool import wait_for
from tests.lab.root import DEFAULT_SERIES, SUITES, LabUnavailable
from tests.support.needs import unavailable

__all__ = ["SCENARIOS", "SUITES", "Lab", "start_lab", "wait_for"]


def start_lab(
    directory: Path,
    config: str = "",
    *,
    stock_timers: bool = False,
    scenario: Path | None = None,
    series: str = DEFAULT_SERIES,
) -> Lab:
    """A pool for a test, which is skipped on a machine that cannot run one. Use it in a `with`."""
    if scenario is None:
        scenario = directory / "scenario.py"
        scenario.write_text(f"CONFIG = {config!r}\nSTOCK_TIMERS = {stock_timers}\n")
    try:
        return Lab(directory / "recording", scenario, series)
    except LabUnavailable as error:
        return unavailable(str(error))

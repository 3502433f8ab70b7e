"""Chooses the bus from the settings."""

import contextlib
from collections.abc import Iterator

from condor_triage.bus.interface import Bus, BusError
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import bus_budget, state_dir

MIN_BUDGET = 16 * 2**20


def open_bus(settings: Settings, repair: bool = False) -> Bus:
    """Kafka if servers are set, else the embedded bus. Kafka is not contacted before the first call."""
    if settings.kafka.servers:
        from condor_triage.bus.kafka import KafkaBus

        return KafkaBus(settings.kafka)
    from condor_triage.bus.sqlite import SqliteBus

    if settings.budget < MIN_BUDGET:
        raise UserError(f'budget is {settings.budget:,} bytes; give at least 16 MiB, with a unit, such as "2GiB"')
    try:
        return SqliteBus(state_dir(settings, "bus"), bus_budget(settings), settings.min_free, repair)
    except BusError as error:
        raise UserError(str(error)) from error


@contextlib.contextmanager
def existing_bus(settings: Settings) -> Iterator[Bus]:
    """For a command that runs once: it makes no bus under a mistyped path, and a BusError ends it with a message."""
    try:
        if not settings.kafka.servers:
            (settings.state / "bus").stat()
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(
            f"nothing has been watched under {settings.state}; give the --state or --config that `watch` runs with"
        ) from None
    except OSError as error:
        raise UserError(f"{settings.state}: {error.strerror}; run this as the user who runs `watch`") from None
    try:
        with contextlib.closing(open_bus(settings)) as bus:
            yield bus
    except BusError as error:
        raise UserError(str(error)) from error

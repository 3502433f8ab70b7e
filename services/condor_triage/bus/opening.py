"""Chooses the bus from the settings."""

import contextlib
from collections.abc import Iterator

from condor_triage.bus.interface import ONLY_SHIPPERS, Bus, BusError
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.condor_host import host_name, pool_name
from condor_triage.runtime.disk import bus_budget, state_dir

MIN_BUDGET = 16 * 2**20


def open_bus(settings: Settings, repair: bool = False) -> Bus:
    """Kafka or a hub if one is set, else the embedded bus. Nobody is contacted before the first call."""
    if settings.hub.url:
        from condor_triage.bus.hub import HubBus

        if settings.kafka.servers:
            raise UserError("both hub.url and kafka.servers are set; remove the one that this host no longer sends to")
        return HubBus(settings.hub, pool_name(settings), host_name(settings))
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


def refuse_hub(settings: Settings) -> None:
    if settings.hub.url:
        raise UserError(ONLY_SHIPPERS)


@contextlib.contextmanager
def existing_bus(settings: Settings) -> Iterator[Bus]:
    """For a command that runs once: it makes no bus under a mistyped path, and a BusError ends it with a message."""
    refuse_hub(settings)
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

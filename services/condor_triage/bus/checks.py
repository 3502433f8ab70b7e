"""What `condor-triage check` finds out about the state directory and the bus."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from condor_triage.bus.interface import Bus
from condor_triage.bus.opening import existing_bus
from condor_triage.bus.sqlite import SqliteBus
from condor_triage.bus.sqlite.database import FILE_NAME, REPAIR_REMEDY
from condor_triage.bus.sqlite.salvage import DAMAGED_COPY
from condor_triage.config.settings import Settings
from condor_triage.runtime.checks import Check
from condor_triage.runtime.disk import refuse_network_filesystem, size_of


def checks(settings: Settings) -> Iterator[Check]:
    """They create nothing: a check by root must not leave files that the service's user cannot open."""
    yield _state(settings)
    if settings.kafka.servers:
        from condor_triage.bus.kafka import checks as kafka

        yield from kafka.checks(settings.kafka)
    elif not settings.hub.url and os.path.exists(settings.state / "bus"):
        with existing_bus(settings) as bus:
            yield from _embedded(bus, settings.state / "bus")


def _embedded(bus: Bus, directory: Path) -> Iterator[Check]:
    if isinstance(bus, SqliteBus) and not bus.is_intact():
        yield Check("bus", "failed", f"{directory / FILE_NAME} is damaged", f"To mend it, {REPAIR_REMEDY}.")
        return
    yield Check("bus", "ok", f"embedded, {size_of(directory) / 2**20:,.0f} MB")
    if (copy := directory / DAMAGED_COPY).exists():
        remedy = f"The service's log says how many. Have the disk checked, then delete {copy}."
        yield Check("bus", "warning", "it was damaged and rebuilt, and may have lost records", remedy)
    for (topic, group), count in bus.dropped().items():
        detail = f"it was full, and dropped {count:,} records of {topic} before {group} read them"
        yield Check("bus", "warning", detail, "See why that stage lags, free disk space, or raise budget.")


def _state(settings: Settings) -> Check:
    state = settings.state.absolute()
    refuse_network_filesystem(state)
    nearest = next(path for path in (state, *state.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        remedy = "Run as the service's user, or give --state a directory that you can write."
        return Check("state", "failed", f"cannot write in {nearest}", remedy)
    free = shutil.disk_usage(nearest).free
    detail = (
        f"{state}: {size_of(state) / 2**20:,.0f} of {settings.budget / 2**20:,.0f} MB used, {free / 2**20:,.0f} MB free"
    )
    if free < settings.min_free:
        return Check(
            "state", "warning", f"{detail}, so nothing is archived", "Free some disk space, or lower min_free."
        )
    return Check("state", "ok", detail)

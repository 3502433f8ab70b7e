"""Which pools to poll."""

import os
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from condor_triage.config.collector import PoolSettings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.condor_host import condor_host, pool_name, pool_of_collector

OWN_TOKEN = Path("/etc/condor-triage/token")
"""Where `condor-triage token` puts it."""
NO_POOL = "no collector to poll: give --collector HOST[:PORT], or list [[collector.pools]] in the settings"
NO_BINDINGS = "polling needs HTCondor's Python bindings, which are for Linux: pip install 'htcondor>=25.0.13'"


def configured_pools(settings: Settings) -> list[PoolSettings]:
    """Each has a name."""
    section = settings.collector
    pools = [
        pool.model_copy(update={"name": pool.name or pool_of_collector(pool.address[0])}) for pool in section.pools
    ]
    if address := section.address or ([] if pools else list(condor_host().collectors)):
        name = own_pool_name(settings)
        of_this_host = not section.address or set(address) <= set(condor_host().collectors)
        token_file = section.token_file or (OWN_TOKEN if of_this_host and os.access(OWN_TOKEN, os.R_OK) else None)
        pools.insert(0, PoolSettings(name=name, address=address, token_file=token_file, schedds=section.schedds))
    for name, count in Counter(pool.name for pool in pools).items():
        if count > 1:
            raise UserError(f"collector.pools: {count} pools are named {name!r}; give each its own name")
    return pools


def own_pool_name(settings: Settings) -> str:
    """On an HTCondor host, the name that its shipper uses, however the collector's address is spelled."""
    if settings.pool or condor_host().collectors or not settings.collector.address:
        return pool_name(settings)
    return pool_of_collector(settings.collector.address[0])


def has_bindings() -> bool:
    return find_spec("htcondor2") is not None


def pools_to_poll(settings: Settings) -> list[PoolSettings]:
    return configured_pools(settings) if has_bindings() else []

"""This host's configuration, with what `review` judges it against."""

import os
from contextlib import suppress
from functools import partial
from threading import Event

from condor_triage.collector.deadline import NoAnswer, NotAsked, within
from condor_triage.collector.pools import configured_pools, has_bindings
from condor_triage.collector.queries import DaemonAddress
from condor_triage.collector.queue_queries import JobSelection, ScheddClient, from_text, pool_ads
from condor_triage.config.settings import Settings
from condor_triage.gathering.processes import mounts
from condor_triage.queue.ads import long_text
from condor_triage.review.expressions import named_by_start
from condor_triage.review.host import ReviewedHost
from condor_triage.review.load import LOCAL_PLACES
from condor_triage.review.run import dumped, known_settings
from condor_triage.shipper.probe.mounts import mount_of, resolved
from condor_triage.shipper.reports.reporter import current_configuration


def this_host(settings: Settings) -> ReviewedHost:
    host = ReviewedHost(current_configuration(), known_settings(), dumped("-expanded"))
    host.network_filesystems = {}
    known = mounts()
    for name in LOCAL_PLACES:
        path = host.expansions.get(name, "")
        follows_another = name not in host.values and name not in ("SPOOL", "LOG")
        mount = mount_of(resolved(path, known, os.readlink), known) if path.startswith("/") else None
        if mount and mount.remote and not follows_another:
            host.network_filesystems[name] = f"{mount.type} {mount.source}"
    if (names := named_by_start(host)) and has_bindings():
        for pool in configured_pools(settings)[:1]:
            with suppress(NoAnswer, NotAsked):
                question = partial(_ads_naming, DaemonAddress(",".join(pool.address), pool.token_file), names)
                host.attributes.add(from_text(within(settings.collector.timeout, Event(), question)[0]))
    return host


def _ads_naming(collector: DaemonAddress, names: set[str]) -> str:
    ads = pool_ads(collector, [{"requirements": " && ".join(names)}])
    with suppress(ConnectionRefusedError, NotAsked):  # most execute nodes have no schedd
        ads += ScheddClient(DaemonAddress("", collector.token_file)).jobs(JobSelection(), names)
    return long_text(ads)

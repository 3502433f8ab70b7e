"""Asks each collector and schedd once."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from condor_triage.ads.attributes import Projection
from condor_triage.collector import queries
from condor_triage.collector.deadline import Failed, NotAsked, within
from condor_triage.collector.poller import AT_ONCE, is_asked
from condor_triage.collector.pools import NO_BINDINGS, NO_POOL, configured_pools, has_bindings
from condor_triage.collector.queries import Daemon, Denied, Schedd
from condor_triage.config.collector import PoolSettings
from condor_triage.config.settings import Settings
from condor_triage.runtime.checks import Check

ACCESS = "see that ALLOW_READ admits this host, or set token_file to a token with READ access"


def checks(settings: Settings) -> Iterable[Check]:
    pools = configured_pools(settings)
    if not pools:
        return [Check("ad collector", "warning", "diagnoses will rest on logs alone", NO_POOL)]
    if not has_bindings():
        return [Check("ad collector", "failed", "the htcondor package is not installed", NO_BINDINGS)]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        found = threads.map(lambda pool: list(_check_pool(pool, settings.collector.timeout)), pools)
        return [check for of_pool in found for check in of_pool]


def _check_pool(pool: PoolSettings, timeout: float) -> Iterator[Check]:
    schedds: dict[str, Schedd] = {}
    for address in pool.address:
        subject = f"pool {pool.name}: collector {address}"
        question = partial(queries.daemon_ads, Daemon(address, pool.token_file), Projection({}), ["Scheduler"])
        try:
            answer, seconds = within(timeout, threading.Event(), question)
        except Failed as failure:
            yield Check(subject, "failed", failure.reason, f"try condor_status -pool {address} -schedd")
        except Denied as denial:
            yield Check(subject, "failed", str(denial), ACCESS)
        except NotAsked as trouble:
            yield Check(subject, "failed", str(trouble))
        else:
            schedds |= {schedd.name: schedd for schedd in answer.schedds if is_asked(pool, schedd)}
            yield Check(subject, "ok", f"answered in {seconds:.2f} s; schedds listed: {len(answer.ads)}")
    with ThreadPoolExecutor(AT_ONCE) as threads:
        yield from threads.map(partial(_check_schedd, pool, timeout), schedds.values())


def _check_schedd(pool: PoolSettings, timeout: float, schedd: Schedd) -> Check:
    subject = f"pool {pool.name}: schedd {schedd.name}"
    question = partial(queries.schedd_ad, Daemon(schedd.address, pool.token_file), Projection({}))
    try:
        _, seconds = within(timeout, threading.Event(), question)
    except (Failed, NotAsked) as failure:
        remedy = ACCESS if isinstance(failure, Denied) else "see that it is up, and that no firewall is in the way"
        return Check(subject, "warning", failure.args[0], f"{remedy}; to stop asking it, narrow `schedds`")
    return Check(subject, "ok", f"answered in {seconds:.2f} s")

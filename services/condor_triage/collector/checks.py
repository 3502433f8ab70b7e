"""Asks each collector and schedd once."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from condor_triage.ads.attributes import Projection
from condor_triage.collector import queries
from condor_triage.collector.deadline import NoAnswer, NotAsked, NotLoaded, within
from condor_triage.collector.login import LoginDenied
from condor_triage.collector.poller import AT_ONCE, is_asked
from condor_triage.collector.pools import NO_BINDINGS, NO_POOL, OWN_TOKEN, configured_pools, has_bindings
from condor_triage.collector.queries import DaemonAddress, Schedd
from condor_triage.config.collector import PoolSettings
from condor_triage.config.settings import Settings
from condor_triage.runtime.checks import Check
from condor_triage.runtime.condor_host import condor_host

CREATE = "condor_token_create -identity condor-triage@$(condor_config_val UID_DOMAIN) -authz READ"
NAME_LOOKUP = "see that `getent hosts $(hostname)` answers at once: they wait for DNS to resolve this host's own name"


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
        question = partial(queries.daemon_ads, DaemonAddress(address, pool.token_file), Projection({}), ["Scheduler"])
        try:
            answer, seconds = within(timeout, threading.Event(), question)
        except NoAnswer as failure:
            yield Check(subject, "failed", failure.reason, f"try condor_status -pool {address} -schedd")
        except LoginDenied as denial:
            yield Check(subject, "failed", str(denial), _way_in(pool, denial, address))
        except NotLoaded as trouble:
            yield Check(subject, "failed", str(trouble), NAME_LOOKUP)
            return
        except NotAsked as trouble:
            yield Check(subject, "failed", str(trouble))
        else:
            schedds |= {schedd.name: schedd for schedd in answer.schedds if is_asked(pool, schedd)}
            yield Check(subject, "ok", f"answered in {seconds:.2f} s; schedds listed: {len(answer.ads)}")
    with ThreadPoolExecutor(AT_ONCE) as threads:
        yield from threads.map(partial(_check_schedd, pool, timeout), schedds.values())


def _check_schedd(pool: PoolSettings, timeout: float, schedd: Schedd) -> Check:
    subject = f"pool {pool.name}: schedd {schedd.name}"

    def ask(token_file: Path | None) -> float:
        question = partial(queries.schedd_ad, DaemonAddress(schedd.address, token_file), Projection({}))
        return within(timeout, threading.Event(), question)[1]

    try:
        try:
            seconds = ask(pool.token_file)
        except LoginDenied as denial:
            if not pool.token_file:
                raise
            try:
                seconds = ask(None)  # a schedd need not share its pool's key, and may let anyone read
            except LoginDenied:
                raise denial from None
    except (NoAnswer, NotAsked) as failure:
        remedy = "see that it is up, and that no firewall is in the way"
        if isinstance(failure, LoginDenied):
            remedy = _way_in(pool, failure, schedd.host)
        return Check(subject, "warning", failure.args[0], f"{remedy}; to stop asking it, narrow `schedds`")
    return Check(subject, "ok", f"answered in {seconds:.2f} s")


def _way_in(pool: PoolSettings, denial: LoginDenied, daemon: str) -> str:
    if denial.identity and not denial.identity.startswith(("unauthenticated@", "anonymous@")):
        return f"on {daemon}, add `ALLOW_READ = $(ALLOW_READ) {denial.identity}/*`, and run condor_reconfig"
    why = f"it does not accept {pool.token_file}, which is expired or of another pool; " if pool.token_file else ""
    if pool.token_file in (None, OWN_TOKEN) and set(pool.address) <= set(condor_host().collectors):
        return f"{why}as root, run `condor-triage token`"
    where = pool.token_file or "a file, and set token_file to it"
    return f"{why}on its central manager, run `{CREATE}`; save what it prints in {where}"

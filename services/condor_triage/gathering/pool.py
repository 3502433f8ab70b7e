"""Asks the collector and this host's schedd, once each."""

import time
from collections.abc import Callable
from functools import partial
from threading import Event
from typing import TypeVar

from condor_triage.ads.attributes import Projection
from condor_triage.ads.summary import split
from condor_triage.collector import queries
from condor_triage.collector.deadline import NoAnswer, NotAsked, within
from condor_triage.collector.poller import EVERY_ROUND
from condor_triage.collector.pools import NO_BINDINGS, configured_pools, has_bindings
from condor_triage.collector.queries import DaemonAddress, PolledAds, Schedd
from condor_triage.collector.queue_queries import saved_queue
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.diagnosis.view import same_host
from condor_triage.errors import UserError
from condor_triage.messages.host_report import Credential
from condor_triage.messages.snapshot import Snapshot
from condor_triage.runtime.condor_host import pool_of_collector
from condor_triage.runtime.credentials import own_tokens

T = TypeVar("T")


class PoolLook:
    """It is filled as the answers come, so that one that never does costs no other."""

    def __init__(self, settings: Settings, host: str, warnings: list[str]) -> None:
        self._settings, self._host, self._warnings = settings, host, warnings
        self._projection = Projection(catalogue_for(settings.rules).attributes)
        self.snapshots: list[Snapshot] = []
        self.own_tokens: list[Credential] = []
        self.jobs = self.slots = ""
        """Ads, as `-long` text."""

    def take(self) -> None:
        if not has_bindings():
            raise UserError(NO_BINDINGS)
        for pool in configured_pools(self._settings)[:1]:
            self.own_tokens = own_tokens(pool.token_file)
            for address in pool.address:
                if listed := self._poll_collector(collector := DaemonAddress(address, pool.token_file)):
                    for schedd in [each for each in listed.schedds if same_host(each.host, self._host)][:1]:
                        self._poll_schedd(collector, schedd)
                    return

    def _poll_collector(self, collector: DaemonAddress) -> PolledAds | None:
        whom, projection = f"the collector {collector.address}", self._projection
        listed, poll = self._ask(whom, partial(queries.daemon_ads, collector, projection, EVERY_ROUND))
        if poll:
            poll.target, poll.ads = collector.address, listed.ads if listed else []
            poll.host = next((ad.host for ad in poll.ads if ad.type == "Collector"), pool_of_collector(poll.target))
            if listed and (slots := self._ask(whom, partial(queries.nodes, collector, projection, True))[0]):
                poll.ads, poll.nodes = poll.ads + slots.ads, slots.nodes
            self.snapshots += split(poll)
        return listed

    def _poll_schedd(self, collector: DaemonAddress, schedd: Schedd) -> None:
        daemon = DaemonAddress(schedd.address, collector.token_file)
        own, poll = self._ask(f"the schedd {schedd.name}", partial(queries.schedd_ad, daemon, self._projection))
        if poll:
            poll.daemon, poll.target, poll.host, poll.ads = "schedd", schedd.name, schedd.host, own.ads if own else []
            self.snapshots.append(poll)
        if own:
            self.jobs, self.slots = self._ask("the queue", partial(saved_queue, collector, daemon))[0] or ("", "")

    def _ask(self, whom: str, question: Callable[[], T]) -> tuple[T | None, Snapshot | None]:
        """No snapshot if the trouble is ours; no answer if it failed."""
        answer, error = None, ""
        try:
            answer, seconds = within(self._settings.collector.timeout, Event(), question)
        except NoAnswer as failure:
            error, seconds = failure.reason, failure.seconds
            self._warnings.append(f"{whom} did not answer: {error}")
        except NotAsked as trouble:
            self._warnings.append(f"{whom} could not be asked: {trouble}")
            return None, None
        source = f"collector@{self._host}"
        return answer, Snapshot(pool="", source=source, at=int(time.time()), seconds=seconds, error=error)

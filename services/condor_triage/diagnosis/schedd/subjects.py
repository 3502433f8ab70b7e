"""Pairs each schedd's log with its ads."""

from dataclasses import dataclass
from functools import cached_property

from condor_triage.diagnosis.joins.addresses import Address, address_in
from condor_triage.diagnosis.runbook import Version, parse_version
from condor_triage.diagnosis.signatures.daemons import COMMAND_SOCKET, VERSION
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View, same_host


@dataclass
class Schedd:
    """At least one of `log` and `ads` is known, unless only its shadows tell of it."""

    host: str
    subject: str
    log: Log | None
    ads: AdHistory | None
    only_one: bool
    """It has its host to itself."""

    def samples(self, start: int) -> list[AdSample]:
        return self.ads.between(start) if self.ads else []

    @property
    def version(self) -> Version | None:
        """By its log's last banner."""
        return parse_version("".join(self.log[VERSION].column("value")[-1:])) if self.log else None

    @cached_property
    def addresses(self) -> set[Address]:
        texts = set(self.log[COMMAND_SOCKET].column("address")) if self.log else set()
        if self.ads:
            texts.update(sample.text("MyAddress") for sample in (self.ads.samples[0], self.ads.samples[-1]))
        return {address for text in texts if (address := address_in(text))}

    def is_at(self, address: Address, seen_from: str) -> bool:
        """Whether an address in a log of the host `seen_from` is this schedd's."""
        if any((own.ip, own.port, own.sock) == (address.ip, address.port, address.sock) for own in self.addresses):
            return not address.alias or any(own.alias in ("", address.alias) for own in self.addresses)
        if not self.only_one or address.daemon not in ("", "schedd"):
            return False
        if address.alias:
            return same_host(address.alias, self.host)
        return any(own.ip == address.ip for own in self.addresses) if self.addresses else seen_from == self.host


def schedds(view: View) -> list[Schedd]:
    logs, unpaired = view.logs("schedd"), view.ads("Scheduler")
    found = []
    for log in logs:
        siblings = [other for other in logs if other.host == log.host]
        candidates = [ads for ads in unpaired if same_host(ads.host, log.host)]
        own = next((ads for ads in candidates if _instance(ads) == log.instance.lower()), None)
        if own is None and len(candidates) == len(siblings) == 1:
            own = candidates[0]
        unpaired = [ads for ads in unpaired if ads is not own]
        found.append(Schedd(log.host, log.subject, log, own, len(siblings) == 1 and len(candidates) <= 1))
    hosts = [ads.host for ads in view.ads("Scheduler")]
    for ads in unpaired:
        alone = hosts.count(ads.host) == 1
        subject = "schedd" if alone or not _instance(ads) else f"schedd@{_instance(ads)}"
        found.append(Schedd(ads.host, subject, None, ads, alone))
    return found


def _instance(ads: AdHistory) -> str:
    return ads.name.partition("@")[0].lower() if "@" in ads.name else ""

"""The times at which a schedd's peers gave up waiting for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from condor_triage.diagnosis.evidence import line_at, measurement
from condor_triage.diagnosis.joins.addresses import Address, address_in
from condor_triage.diagnosis.joins.negotiation import Cycle
from condor_triage.diagnosis.schedd.subjects import Schedd
from condor_triage.diagnosis.signatures.negotiation import (
    MATCHING_BEGUN,
    NEGOTIATE_FAILED,
    NEGOTIATING_WITH,
    PREFETCH_TIMEOUT,
)
from condor_triage.diagnosis.signatures.peers import KEEPALIVE_FAILED, READ_TIMEOUT
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

TRIGGERS = (PREFETCH_TIMEOUT, READ_TIMEOUT, KEEPALIVE_FAILED)
SHORTEST_DELAY = 6
CONSULTS = (MATCHING_BEGUN, NEGOTIATE_FAILED, NEGOTIATING_WITH)
PATIENCE = 30
"""NEGOTIATOR_TIMEOUT, and about what other peers allow."""


@dataclass(frozen=True)
class Wait:
    start: int
    end: int
    evidence: list[Evidence]


@dataclass(frozen=True)
class Delay:
    """A pause in the midst of matching, which logs every step."""

    start: int
    end: int
    only_schedd: bool
    """The negotiator dealt with no other around then."""


def negotiator_delays(schedd: Schedd, slow_cycles: list[tuple[Log, Cycle]]) -> list[Delay]:
    delays = []
    for log, cycle in slow_cycles:
        matching = log[MATCHING_BEGUN].next_time(cycle.start - 1) or cycle.end
        if pauses := log[LINE].between(matching, cycle.end).silences(SHORTEST_DELAY):
            named = log.events(NEGOTIATING_WITH, PREFETCH_TIMEOUT, start=cycle.start - 300, end=cycle.end)
            ours = {
                schedd.is_at(address, log.host)
                for text in set(named.column("address"))
                if (address := address_in(text))
            }
            delays += [Delay(start, end, ours == {True}) for start, end in pauses]
    return sorted(delays, key=lambda delay: delay.start)


def negotiator_waits(log: Log, start: int, end: int) -> Iterator[tuple[Address, Wait]]:
    prefetches = log[PREFETCH_TIMEOUT].between(start, end)
    for row in prefetches.rows():
        if address := address_in(row.fields["address"]):
            yield address, Wait(row.time - PATIENCE, row.time, line_at(log, prefetches, row.time))
    timeouts = log[READ_TIMEOUT].between(start, end)
    for row in timeouts.rows():
        peer = row.fields["peer"]
        address = address_in(peer)
        if address is None and peer.startswith("schedd "):
            address = _schedd_of(log, peer.removeprefix("schedd "), row.time)
        elif address and address.daemon != "schedd" and not peer.startswith("schedd"):
            continue
        if address:
            yield address, Wait(row.time - PATIENCE, row.time, line_at(log, timeouts, row.time))


def _schedd_of(log: Log, submitter: str, time: int) -> Address | None:
    """The timeout names only the submitter; the lines around it have the address."""
    for named in (log[NEGOTIATE_FAILED].between(time, time + 1), log[NEGOTIATING_WITH].between(time - 900, time - 1)):
        if (index := named.latest_by("submitter", time + 1).get(submitter)) is not None:
            return address_in(named.fields["address"][index])
    return None


def waits_for(view: View, schedds: list[Schedd]) -> list[list[Wait]]:
    """For each of the schedds."""
    found: list[list[Wait]] = [[] for _ in schedds]
    for log in view.logs("negotiator"):
        for address, wait in negotiator_waits(log, view.since, log.through):
            for schedd, waits in zip(schedds, found, strict=True):
                if schedd.is_at(address, log.host):
                    waits.append(wait)
    for schedd, waits in zip(schedds, found, strict=True):
        if shadows := shadows_of(view, schedd):
            waits += _shadow_waits(shadows, schedd, view.since)
        waits += _slow_polls(view, schedd)
        waits.sort(key=lambda wait: wait.end)
    return found


def shadows_of(view: View, schedd: Schedd) -> Log | None:
    if schedd.log:
        return view.beside(schedd.log, "shadow")
    return next((log for log in view.logs("shadow") if same_host(log.host, schedd.host)), None)


def _shadow_waits(log: Log, schedd: Schedd, since: int) -> Iterator[Wait]:
    def is_schedd(peer: str) -> bool:
        address = address_in(peer)
        named = peer.startswith("schedd") or (address is not None and address.daemon == "schedd")
        return named and (address is None or schedd.is_at(address, log.host))

    events = log[READ_TIMEOUT].between(since).where("peer", is_schedd)
    events.merge(log[KEEPALIVE_FAILED].between(since))
    last = 0
    for time in events.times:
        if time >= last + PATIENCE // 3:  # thousands of shadows give up together
            last = time
            yield Wait(time - PATIENCE, time, line_at(log, events, time))


def _slow_polls(view: View, schedd: Schedd) -> Iterator[Wait]:
    for history in view.polls("schedd"):
        if schedd.ads and history.target == schedd.ads.name:
            for poll in history.since(view.since):
                if (poll.seconds or 0) >= view.thresholds["slow_answer_seconds"]:
                    outcome = "got no answer in" if poll.error else "took"
                    text = f"a direct query of the schedd {outcome} {poll.seconds:.0f} s"
                    yield Wait(poll.at - round(poll.seconds or 0), poll.at, [measurement(schedd.host, poll.at, text)])

"""An access point is gone, and nobody told it to stop."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter
from shlex import quote
from typing import Literal, NamedTuple

from condor_triage.diagnosis.causes import COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.addresses import address_in
from condor_triage.diagnosis.joins.listings import sent
from condor_triage.diagnosis.joins.parts import updates_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.signatures.daemons import COMMAND_SOCKET
from condor_triage.diagnosis.signatures.exits import AD_LISTED, AD_WITHDRAWN
from condor_triage.diagnosis.signatures.negotiation import NEGOTIATE_FAILED, NEGOTIATING_WITH
from condor_triage.diagnosis.signatures.peers import READ_TIMEOUT
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.pool import FAILED_POLL, FORGET_AFTER
from condor_triage.diagnosis.timers import AD_DELAY, JOB_LEASE_DURATION, NEGOTIATOR_INTERVAL, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

KIND = "access_point_lost"
PROMPT = 5
"""A poll that fails sooner than this was turned away. One that takes longer may have met a blocked schedd."""
LATE = 60
OVERDUE = UPDATE_INTERVAL + LATE
"""An ad this old has missed its turn, even if its daemon is busy."""
SCHEDD_RUNS = "SCHEDD_StartTime"
JOBS = ("TotalRunningJobs", "TotalIdleJobs")
SEEN = {
    "master": "its master runs without it",
    "polls": "its port refuses our polls",
    "negotiator": "the negotiator cannot reach it",
    "ads": "neither it nor its master sends an ad",
}

CANNOT_CONNECT = Signature(
    "schedd_unreachable",
    "    Failed to connect to ",
    "    Failed to connect to alice@example.org (<192.0.2.1:9618?alias=ap2.example.org&sock=schedd_32_871e>)",
    r"Failed to connect to (?P<submitter>[^ ]{1,200}) \((?P<address><[^>]{1,400}>)",
    ("negotiator",),
)
INVALIDATED = Signature(
    "schedd_invalidated", "Got INVALIDATE_SCHEDD_ADS", "Got INVALIDATE_SCHEDD_ADS", daemons=("collector",), quoted=False
)
"""Old collectors do not say whose ad it was."""


class FailedContact(NamedTuple):
    """Someone looked for the schedd and found it gone."""

    time: int
    witness: Literal["polls", "negotiator", "ads", "master"]
    evidence: list[Evidence]
    gone_by: int
    """It was gone at this time already."""


def find(view: View) -> Iterator[Finding]:
    known, failures = schedds(view), _negotiator_failures(view)
    named = {host for host, _ in failures}
    known += [
        Schedd(host, "schedd", None, None, only_one=True)
        for host in sorted(named)
        if not any(same_host(host, schedd.host) for schedd in known)
    ]
    found = []
    for schedd in known:
        refused = [miss for host, miss in failures if schedd.only_one and same_host(host, schedd.host)]
        if misses := sorted(
            [*refused, *_refused_polls(view, schedd), *_stale_ads(view, schedd)], key=attrgetter("time")
        ):
            alive = _signs_of_life(view, schedd, refused)
            for index, group in groupby([(bisect_left(alive, miss.time), miss) for miss in misses], itemgetter(0)):
                back = alive[index] if index < len(alive) else None
                if index and (finding := _loss(view, schedd, [miss for _, miss in group], alive[index - 1], back)):
                    found.append(finding)
    yield from found
    for old in view.previous:
        if old.ended is None and not any(new.same_subject(old) and new.overlaps(old) for new in found):
            yield from _carried_on(view, old, known)


def _carried_on(view: View, old: Finding, known: list[Schedd]) -> Iterator[Finding]:
    """Once its ads have expired nobody looks for it any more, which is no sign that it is back."""
    if lives.stopped_at(view, old.host, "schedd", old.detected):
        return
    own = [schedd for schedd in known if same_host(schedd.host, old.host) and schedd.subject == old.subject]
    alive = _signs_of_life(view, own[0] if own else Schedd(old.host, old.subject, None, None, True), [])
    back = next((time for time in alive if time > old.last_seen), None)
    if back or view.timeline.now - old.last_seen < FORGET_AFTER:
        yield replace(old, ended=back)


def _negotiator_failures(view: View) -> list[tuple[str, FailedContact]]:
    found = {}
    for log in view.logs("negotiator"):
        failures = log.events(CANNOT_CONNECT, NEGOTIATE_FAILED, start=view.since)
        for time, text in dict.fromkeys(zip(failures.times, failures.column("address"), strict=True)):
            if (address := address_in(text)) and not log[READ_TIMEOUT].count(time - 1, time):
                evidence = lines(log, failures.between(time, time).where("address", text.__eq__))
                found[address.host, time] = FailedContact(time, "negotiator", evidence, time)
    return [(host, miss) for (host, _), miss in found.items()]


def _refused_polls(view: View, schedd: Schedd) -> Iterator[FailedContact]:
    if (ads := schedd.ads) is None:
        return
    polls = [
        poll for history in view.polls("schedd") if history.target == ads.name for poll in history.since(view.since)
    ]
    for refused, group in groupby(polls, lambda poll: bool(poll.error) and (poll.seconds or 0) < PROMPT):
        run = list(group)
        # A schedd that goes on sending ads while it refuses us is behind a firewall.
        if refused and not any(run[0].at < sample.heard < run[-1].at - PROMPT for sample in sent(ads, run[0].at)):
            text = f"{plural(len(run), 'poll')} of the schedd failed in a row: {' '.join(run[0].error.split())}"
            evidence = [measurement(schedd.host, run[0].at, text)]
            yield from (FailedContact(poll.at, "polls", evidence, poll.at) for poll in run)


def _stale_ads(view: View, schedd: Schedd) -> Iterator[FailedContact]:
    """A blocked schedd sends no ad either, so it takes its master's word, or its master's silence."""
    if (ads := schedd.ads) is None:
        return
    for sample in (sample for sample in sent(ads, view.since) if _overdue(ads, sample)):
        until = sample.last_served
        for masters in view.ads("DaemonMaster", schedd.host):
            if (master := masters.at(until)) is None:
                continue
            heard = max(sample.heard, master.heard)
            if master.number(SCHEDD_RUNS) == 0 and master.heard > sample.heard and schedd.only_one:
                evidence = [measurement(schedd.host, heard, "its master reports that no schedd runs", master.path)]
                yield from (FailedContact(time, "master", evidence, heard) for time in (sample.heard + OVERDUE, until))
            elif _overdue(masters, master) and _others_heard(view, until):
                text = f"the collector has not heard from its schedd or its master for {duration(until - heard)}"
                evidence = [measurement(schedd.host, until, text, sample.path)]
                due = min(sample.heard, master.heard) + UPDATE_INTERVAL
                yield from (FailedContact(time, "ads", evidence, due) for time in (heard + OVERDUE, until))


def _overdue(ads: AdHistory, sample: AdSample) -> bool:
    """A site may have raised the interval, which earlier ads of the same process show."""
    age, life = sample.last_served - sample.heard, sample.daemon_started
    return age > OVERDUE and all(
        age > old.last_served - old.heard + LATE
        for old in sent(ads)
        if old.heard < sample.heard and old.daemon_started == life
    )


def _others_heard(view: View, time: int) -> bool:
    """If every ad is stale, the trouble is the collector's, or our clock is not the collector's."""
    newest = (ads.at(time) for kind in ("Scheduler", "Negotiator", "DaemonMaster") for ads in view.ads(kind))
    return any(sample and not sample.direct and time - sample.heard <= AD_DELAY for sample in newest)


def _signs_of_life(view: View, schedd: Schedd, refused: list[FailedContact]) -> list[int]:
    times = [sample.heard for sample in schedd.samples(0)]
    if schedd.log:
        times += schedd.log[LINE].times
    for log in view.logs("collector"):
        times += log[AD_LISTED].where("name", lambda name: same_host(name.rpartition("@")[2], schedd.host)).times
    if schedd.ads is None and schedd.log is None:
        failed = [miss.time for miss in refused]
        for log in view.logs("negotiator"):
            asked = log[NEGOTIATING_WITH].where(
                "address", lambda text: bool((to := address_in(text)) and same_host(to.host, schedd.host))
            )
            # The outcome is logged after the attempt, and one that timed out shows nothing.
            times += [
                time
                for time in asked.times
                if time + NEGOTIATOR_INTERVAL <= log.through
                and bisect_left(failed, time - PROMPT) == bisect_left(failed, time + NEGOTIATOR_INTERVAL)
            ]
    return sorted(set(times))


def _loss(view: View, schedd: Schedd, misses: list[FailedContact], alive: int, back: int | None) -> Finding | None:
    first, last = misses[0], misses[-1]
    needed = view.thresholds["seconds"]
    detected = next(
        (miss.time for miss in misses if miss.witness in ("ads", "master") or miss.time - first.time >= needed), None
    )
    stops = lives.stops(view, schedd.host, "schedd")
    if detected is None or any(stop.asked <= detected and (stop.back or last.time) > alive for stop in stops):
        return None
    witnesses = {miss.witness: miss for miss in reversed(misses)}
    gone_by = max(min(miss.gone_by for miss in misses), alive)
    sample = schedd.ads.at(first.time) if schedd.ads else None
    running, idle = ((sample.number(name) or 0) if sample else 0 for name in JOBS)
    own = Component(schedd.host, schedd.subject)
    finding = Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=max((alive + gone_by) // 2, gone_by - UPDATE_INTERVAL // 2),
        started_within=AD_DELAY,
        detected=detected,
        last_seen=last.time,
        ended=back,
        severity="critical" if running or idle else "warning",
        confidence="high" if len(witnesses) > 1 or "master" in witnesses else "medium",
        summary=f"The schedd on {schedd.host} is gone, and nothing shows an order to stop: "
        + " and ".join(text for witness, text in SEEN.items() if witness in witnesses)
        + (f". Its last ad showed {plural(running, 'job')} running and {idle:,.0f} idle." if running or idle else "."),
        layer=Layer.SERVICE,
        breaks=[own],
        needs=[own],
        culprits={"node": [schedd.host], "daemon": ["schedd"]},
        affected={"user": _users(view, schedd, first.time)},
        evidence=[item for miss in witnesses.values() for item in miss.evidence],
        advice=_steps(schedd.host, master_runs="master" in witnesses, running=running),
    )
    if witnesses.keys() == {"ads"}:  # it may be alive, and only cut off from the collector
        finding.layer, finding.needs = Layer.MATCHMAKING, [own, updates_of(schedd.host), COLLECTOR]
    if _is_visitor(view, schedd) or not (schedd.ads or schedd.log or _no_order_logged(view, alive, first.time)):
        finding.severity, finding.breaks = "info", []
    return finding


def _users(view: View, schedd: Schedd, time: int) -> list[str]:
    jobs: Counter[str] = Counter()
    for ads in view.ads("Submitter", schedd.host):
        if sample := ads.at(time):
            jobs[user_name(ads.name)] += int((sample.number("RunningJobs") or 0) + (sample.number("IdleJobs") or 0))
    return worst(jobs)


def _is_visitor(view: View, schedd: Schedd) -> bool:
    """A schedd that flocks here is another pool's to look after. Its master reports there, not here."""
    if schedd.log or view.ads("DaemonMaster", schedd.host):
        return False
    if schedd.ads:
        return bool(view.ads("DaemonMaster"))
    return not any(log.host.partition(".")[2] in ("", schedd.host.partition(".")[2]) for log in view.logs("negotiator"))


def _no_order_logged(view: View, alive: int, missed: int) -> bool:
    """The negotiator goes on trying a schedd that stopped in order. Only the collector is told of that."""
    return any(
        log.covers(alive, missed) and log[INVALIDATED].count(alive, missed) <= log[AD_WITHDRAWN].count(alive, missed)
        for log in view.logs("collector")
    )


def _steps(host: str, master_runs: bool, running: float) -> list[str]:
    if master_runs:
        first = (
            f"Read in the MasterLog on {host} why the schedd ended, then run `condor_on -schedd -name {quote(host)}`."
        )
    else:
        first = (
            f"See whether {host} is up. If it is, run `systemctl status condor` and `journalctl -k` there (the OOM "
            "killer, a reboot), then start HTCondor."
        )
    hurry = (
        f"Its running jobs survive if the schedd is back within their lease, by default {duration(JOB_LEASE_DURATION)}."
    )
    return [first, *([hurry] if running else []), f"If it is gone for good, run `condor-triage forget {quote(host)}`."]


def blind_spots(view: View) -> Mapping[str, str]:
    if view.ads("Scheduler") or (view.logs("negotiator") and view.logs("collector")):
        return {}
    return {KIND: "It takes ads from several polls, or the central manager's NegotiatorLog and CollectorLog."}


RUNBOOK = Runbook(
    kind=KIND,
    title="An access point is lost",
    meaning="A schedd was killed, or its host went down or lost its network. Its users cannot submit, its idle "
    "jobs are not matched, and its running jobs are lost once their leases expire.",
    signs="For 90 s with no sign of life, its port refuses our polls or the negotiator. Or its ad is overdue, and its "
    "master is silent too or reports it not running.",
    look_alikes="A schedd that is told to stop withdraws its ad, and the pool reads as stopped by order. A blocked one "
    "still accepts connections. One that flocks here from another pool is only noted.",
    advice=(
        Advice("See whether the host is up, and run `systemctl status condor` and `journalctl -k` there."),
        Advice("Start HTCondor within the jobs' lease (JOB_DEFAULT_LEASE_DURATION), and it reconnects to them."),
        Advice("If the host is gone for good, run `condor-triage forget HOST`."),
    ),
    do_not="Do not start a second schedd on its SPOOL while the first may still run: they would corrupt the queue.",
    checked="23.9.6 and 25.14.1 daemons",
    charts=(
        EventChart("Negotiator cannot connect", CANNOT_CONNECT.name, "negotiator"),
        AdChart("Running jobs", "Scheduler", "TotalRunningJobs"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=("Scheduler", FAILED_POLL, CANNOT_CONNECT, NEGOTIATE_FAILED),
    consults=(INVALIDATED, NEGOTIATING_WITH, READ_TIMEOUT, COMMAND_SOCKET, *lives.SIGNATURES),
    attributes={"Scheduler": JOBS, "DaemonMaster": (SCHEDD_RUNS,), "Submitter": ("RunningJobs", "IdleJobs")},
    thresholds={"seconds": 90},
    lookback=600,
    blind_spots=blind_spots,
)

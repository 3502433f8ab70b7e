"""A daemon, or its host, has no memory left."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import attributes, lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.resource_advice import free_memory, supply
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import SERVERS
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.signatures.resources import NO_MEMORY, own_failures
from condor_triage.diagnosis.spans.events import read_through, spans_of_events
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature

KIND = "out_of_memory"
GAP = 1800
"""A daemon that was restarted takes a while to grow back."""
KILLS = (deaths.SIGKILL, deaths.VANISHED)
RESIDENT, INSTALLED = "MonitorSelfResidentSetSize", "DetectedMemory"
PROVE_THE_KILL = "Run `journalctl -k | grep -i -B1 'killed process'`: only the kernel's log proves a kill."

ALLOCATION_FAILED = tuple(
    Signature("allocation_failed", anchor, example, daemons=SERVICES)
    for anchor, example in (
        (
            'ERROR "Out of memory',
            'ERROR "Out of memory!  12s ago: vsize=4100000 KB, rss=3900000 KB" at line 1 in file x',
        ),
        ("(out of memory)", 'ERROR "Error inserting ad (out of memory)" at line 1231 in file collector_engine.cpp'),
        ("bad_alloc", "/lib/libstdc++.so.6(_ZSt17__throw_bad_allocv+0x32)[0x7f1c2a4a1b2c]"),
    )
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs():
        if log[NO_MEMORY[0]] or log[ALLOCATION_FAILED[0]]:
            yield from _refused(view, log)
    for host in sorted(
        {ads.host for ad_type in SERVERS.values() for ads in view.ads(ad_type) if _was_large(view, ads)}
    ):
        for name in sorted(name for name in view.timeline.logs_by_host if same_host(name, host)):
            killed = [death for death in deaths.deaths(view, name) if death.how in KILLS or death.uncaught]
            for streak in deaths.streaks(view, killed):
                yield from _killed(view, streak)
    yield from _swollen(view)


def _refused(view: View, log: Log) -> Iterator[Finding]:
    events = own_failures(log, NO_MEMORY, view.since)
    events.merge(log[ALLOCATION_FAILED[0]].between(view.since))
    needed = int(view.thresholds["failures"])
    for span in spans_of_events(events, gap=GAP, through=read_through(view, log.host)):
        span, death = deaths.until_back(view, log, span)
        seconds = sorted(set(span.events.times))
        proofs = [*seconds[needed - 1 : needed], *([death.time] if death else [])]
        count = span.events.total()
        if count >= needed and is_excerpt_of(view, log, span.events):
            proofs.append(span.last_seen)
        outcome = "and died of it" if death else f"{plural(count, 'time')}, so it could not start processes"
        yield Finding(
            kind=KIND,
            host=log.host,
            subject=log.subject,
            started=span.started,
            detected=min(proofs, default=span.started),
            last_seen=max(span.last_seen, death.time if death else 0),
            ended=span.ended,
            severity="critical" if death else "warning" if proofs else "info",
            confidence="high",
            summary=f"The {log.subject} was refused memory {outcome}.",
            layer=Layer.RESOURCE,
            breaks=_starved(log.host, log.subject) if proofs else [],
            advice=free_memory(log.host, log.subject),
            culprits={"daemon": [log.subject]},
            evidence=[*lines(log, span.events, 2), *(death.evidence if death else ())],
        )


def _killed(view: View, streak: deaths.DeathStreak) -> Iterator[Finding]:
    """Anyone can send SIGKILL, so it takes the daemon's size to blame memory."""
    first = streak.deaths[0]
    for ads in view.ads(SERVERS.get(first.subject.partition("@")[0], ""), first.host):
        for death in streak.deaths:
            sample = ads.at(death.time)
            if sample and _share(sample) >= view.thresholds["share_when_killed"]:
                yield Finding(
                    kind=KIND,
                    host=first.host,
                    subject=first.subject,
                    started=first.time,
                    detected=death.time,
                    last_seen=streak.deaths[-1].time,
                    ended=streak.ended,
                    severity="critical",
                    confidence="medium",
                    summary=f"The {first.subject} died {plural(len(streak.deaths), 'time')} while it held "
                    f"{_share(sample):.0%} of its host's memory.",
                    layer=Layer.RESOURCE,
                    breaks=_starved(first.host, first.subject),
                    advice=[PROVE_THE_KILL, *free_memory(first.host, first.subject)],
                    culprits={"daemon": [first.subject]},
                    evidence=[*attributes(ads, sample, RESIDENT, INSTALLED), *death.evidence],
                )
                return


def _swollen(view: View) -> Iterator[Finding]:
    for daemon, ad_type in SERVERS.items():
        for ads in view.ads(ad_type):
            if max(ads.each(_share, view.since)) < view.thresholds["share"]:
                continue
            samples = ads.between(view.since)
            for swollen, group in groupby(samples, lambda sample: _share(sample) >= view.thresholds["share"]):
                run = list(group)
                if swollen:
                    yield Finding(
                        kind=KIND,
                        host=ads.host,
                        subject=daemon,
                        started=run[0].heard,
                        detected=run[0].first_served,
                        last_seen=run[-1].heard,
                        ended=None if run[-1] is samples[-1] else run[-1].last_served,
                        severity="warning",
                        confidence="medium",
                        summary=f"The {daemon} holds {_share(run[-1]):.0%} of its host's memory.",
                        layer=Layer.RESOURCE,
                        breaks=_starved(ads.host, daemon),
                        advice=free_memory(ads.host, daemon),
                        culprits={"daemon": [daemon]},
                        evidence=attributes(ads, run[-1], RESIDENT, INSTALLED),
                    )


def _starved(host: str, subject: str) -> list[Component]:
    return [Component(host, subject), supply(host, subject, "memory")]


def _was_large(view: View, ads: AdHistory) -> bool:
    return max(ads.each(_share, view.since)) >= view.thresholds["share_when_killed"]


def _share(sample: AdSample) -> float:
    mebibytes = sample.number(INSTALLED)
    return (sample.number(RESIDENT) or 0) / 1024 / mebibytes if mebibytes else 0


def blind_spots(view: View) -> Mapping[str, str]:
    if any(view.ads(ad_type) for ad_type in SERVERS.values()):
        return {}
    return {KIND: "Without ads, a kill by the kernel looks like any other SIGKILL; `journalctl -k` would show it."}


RUNBOOK = Runbook(
    kind=KIND,
    title="A daemon is out of memory",
    meaning="The kernel kills the daemon, or refuses it memory so that it dies or cannot start shadows and query "
    "workers. It often recurs as soon as the daemon has grown again.",
    signs="Errno 12, `Out of memory` or bad_alloc in the daemon's own log; a SIGKILL that the master did not send, "
    "when the daemon's ad showed it holding half of the host's memory; or an ad that shows it holding 90 %.",
    look_alikes="A SIGKILL or an uncaught C++ exception alone is daemon_crash_loop, with this as an alternative. OOM "
    "lines in a StarterLog are about a job over its own limit. `Swap space estimate reached` is running_job_limit.",
    advice=(
        Advice(
            f"{PROVE_THE_KILL} Then compare "
            "`free -m`, the service's MemoryMax and `/proc/PID/limits` with `ps -eo rss,comm --sort=-rss | head`."
        ),
        Advice(
            "On an access point, lower MAX_JOBS_RUNNING (each shadow takes a megabyte or more) and "
            "SCHEDD_QUERY_WORKERS, and bound the queue with MAX_JOBS_PER_OWNER or `max_materialize`."
        ),
        Advice("On a central manager, lower COLLECTOR_QUERY_WORKERS: each worker may copy much of the collector."),
        Advice("With vm.overcommit_memory = 2, a large daemon cannot fork even though memory is free."),
    ),
    do_not="Do not poll the daemon harder meanwhile: each query forks a copy of it.",
    checked="23.9.6 daemons (address-space limit, failing fork); a kill by the kernel was only imitated",
    charts=(
        EventChart("Refused allocations", "no_memory"),
        *(AdChart(f"Memory of the {daemon}", ad_type, RESIDENT, "KiB") for daemon, ad_type in SERVERS.items()),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*NO_MEMORY, *ALLOCATION_FAILED, "reaped", *SERVERS.values()),
    consults=deaths.SIGNATURES,
    attributes=dict.fromkeys(SERVERS.values(), (RESIDENT, INSTALLED)),
    thresholds={"failures": 3, "share_when_killed": 0.5, "share": 0.9},
    lookback=GAP,
    every=120,
    blind_spots=blind_spots,
)

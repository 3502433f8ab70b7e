"""The negotiator runs no cycles."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from condor_triage.diagnosis.causes import ANY, COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import attributes, duration, line_at, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.negotiation import quantile
from condor_triage.diagnosis.joins.parts import QUICK_MATCHING, updates_of
from condor_triage.diagnosis.joins.pauses import host_paused, like_daylight_saving
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.negotiation import CYCLE_FINISHED, CYCLE_STARTED
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timers import AD_DELAY, NEGOTIATOR_INTERVAL, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

KIND = "negotiator_stalled"
PAST = 3600
"""Cycles and ads of this long ago show what is usual."""
MARGIN = 60
"""What a busy negotiator may take beyond its timers."""
MISSED = 2
"""One pause or cycle of twice the usual length is no stall yet."""
FEWEST_PAUSES = 3
"""With fewer to go by, allow for old releases' NEGOTIATOR_INTERVAL of five minutes."""
USUAL, LONG = 0.75, 0.9
"""Quantiles: pauses vary little, while cycles and ads come late now and then."""
CYCLES_IN_AD = 3

INTERVAL = Signature(
    "negotiator_interval",
    "NEGOTIATOR_INTERVAL = ",
    "NEGOTIATOR_INTERVAL = 60 sec",
    r"NEGOTIATOR_INTERVAL = (?P<seconds>\d{1,9}) sec",
    ("negotiator",),
    lasting=True,
)
PRIVATE_QUERY = Signature(
    "private_ads_query", "_PVT_ADS", "Got QUERY_STARTD_PVT_ADS", daemons=("collector",), routine=True, quoted=False
)
"""Only a negotiator asks for these, once a cycle."""


def find(view: View) -> Iterator[Finding]:
    for log in view.logs("negotiator"):
        yield from _from_log(view, log)
    for ads in view.ads("Negotiator"):
        yield from _from_ads(view, ads)


def _from_log(view: View, log: Log) -> Iterator[Finding]:
    """A negotiator logs a cycle every interval even if there is nothing to match."""
    shortest = int(view.thresholds["seconds"])
    for begin, end in log.silences(shortest, view.since):
        until, pause = end or log.through, _usual_pause(log, begin)
        started_cycle = log[CYCLE_STARTED].last_time(begin)
        in_cycle = started_cycle is not None and not log[CYCLE_FINISHED].count(started_cycle, begin)
        limit = max(shortest, MISSED * pause + MARGIN, MISSED * _longest_cycle(log, begin) if in_cycle else 0)
        grace = lives.grace_after_order(view, "negotiator", begin, int(view.thresholds["seconds_after_ordered_stop"]))
        if started_cycle is None or until - begin < max(limit, grace):
            continue
        if end and (host_paused(view, log, begin, end) or like_daylight_saving(begin, end, pause + lives.SAME_MOMENT)):
            continue
        if end is None and _carries_on(view, log, begin):
            continue
        if grace and (not _waiting(view, until) or _another_negotiates(view, log.host, begin, until)):
            continue
        state = "was told to stop" if grace else "stopped in mid-cycle" if in_cycle else "stopped between cycles"
        text = f"{log.name} is silent for {duration(until - begin)}; cycles had been at most {duration(pause)} apart."
        evidence = [measurement(log.host, begin, text), *line_at(log, log[LINE], begin)]
        finding = _stall(view, log.host, log.subject, Span(begin, begin + max(limit, grace), until, end, evidence))
        finding.summary = f"The negotiator {state}. {finding.summary}"
        finding.confidence = "high"
        finding.ruled_out = {"slow_negotiation": "A slow cycle goes on writing its log."}
        if grace:
            finding.advice, finding.alternatives = (
                [f"Run `condor_on -negotiator` on {log.host or 'the central manager'}."],
                [],
            )
        elif end and not any(
            other[LINE].count(begin + MARGIN, end - MARGIN // 2) for other in view.logs(host=log.host)
        ):
            finding.confidence = "medium"
            finding.alternatives.append("clock_jump")
            finding.summary += " No log of the host has a line from that time, so its clock may have jumped instead."
        if end is None and not view.timeline.ticking and not _missed_by_others(view, log, begin):
            finding.severity, finding.confidence, finding.breaks = "info", "low", []
            finding.summary = (
                f"{log.name} ends {duration(until - begin)} before the host's other logs. Unless it was copied "
                "earlier, the negotiator has stalled; ads or the CollectorLog would show it."
            )
        yield finding


def _carries_on(view: View, log: Log, begin: int) -> bool:
    """Whether others hear from the negotiator after its log's last line, so that the log merely ends."""
    return any(ads.samples[-1].heard > begin + MARGIN for ads in view.ads("Negotiator", log.host)) or any(
        collector[PRIVATE_QUERY].next_time(begin + MARGIN) for collector in view.logs("collector", host=log.host)
    )


def _missed_by_others(view: View, log: Log, begin: int) -> bool:
    return any(ads.samples[-1].last_served > begin + MARGIN for ads in view.ads("Negotiator", log.host)) or any(
        collector[PRIVATE_QUERY].count(begin - PAST, begin + MARGIN) and collector[LINE].next_time(begin + MARGIN)
        for collector in view.logs("collector", host=log.host)
    )


def _usual_pause(log: Log, before: int) -> int:
    """Between the end of one cycle and the start of the next. Submissions shorten it, so the setting counts first."""
    starts = log[CYCLE_STARTED].between(before - PAST, before).times
    pauses = [new - max(old, log[CYCLE_FINISHED].last_time(new - 1) or 0) for old, new in pairwise(starts)]
    seen = quantile(pauses, USUAL)
    if configured := log[INTERVAL].between(0, before).column("seconds"):
        return max(int(configured[-1]), seen)
    return max(NEGOTIATOR_INTERVAL, seen) if len(pauses) >= FEWEST_PAUSES else max(UPDATE_INTERVAL, seen)


def _longest_cycle(log: Log, before: int) -> int:
    ends = log[CYCLE_FINISHED].between(before - PAST, before).times
    lengths = [end - (log[CYCLE_STARTED].last_time(end) or end) for end in ends]
    return quantile(lengths, LONG)


def _from_ads(view: View, ads: AdHistory) -> Iterator[Finding]:
    """The collector goes on serving the last ad of a negotiator that sends no more."""
    for sample in ads.between(view.since):
        fresh = _fresh_at(view, ads, sample)
        if sample.last_served - fresh < view.thresholds["seconds"]:
            continue
        usual = _ad_interval(ads, sample)
        cycle = max(sample.number(f"LastNegotiationCycleDuration{n}") or 0 for n in range(CYCLES_IN_AD))
        limit = int(max(view.thresholds["seconds"], usual + max(usual / 2, MISSED * cycle) + MARGIN))
        logs = [log for log in view.logs("negotiator") if same_host(log.host, ads.host)]
        if sample.last_served - fresh < limit or any(log.covers(sample.heard, fresh + limit) for log in logs):
            continue
        later = [ad for ad in ads.between(sample.heard) if ad.heard > sample.heard]
        if _another_negotiates(view, ads.host, sample.heard, sample.last_served) and not later:
            continue
        started = max([sample.heard, *(log.through for log in logs if log.through < fresh + limit)])
        text = f"The collector served the same Negotiator ad for {duration(sample.last_served - fresh)}."
        evidence = [measurement(ads.host, sample.last_served, text), *attributes(ads, sample, "LastHeardFrom")]
        if sample.last_served - started < view.thresholds["seconds"]:
            continue  # its log is only a little behind the polls
        span = Span(started, fresh + limit, sample.last_served, later[0].heard if later else None, evidence)
        finding = _stall(view, logs[0].host if logs else ads.host, "negotiator", span)
        # It also sends no ad while it waits for a schedd, or works through a very long cycle.
        finding.layer = Layer.NODES
        finding.needs += [Component(ANY, "schedd"), QUICK_MATCHING, updates_of(finding.host)]
        finding.summary = f"The negotiator stopped sending its ad. {finding.summary}"
        finding.alternatives = ["slow_negotiation", "daemon_hung"]
        yield finding


def _ad_interval(ads: AdHistory, sample: AdSample) -> int:
    """A start or a reconfiguration sends an ad out of turn, so a few short gaps do not show a shorter interval."""
    life = sample.daemon_started
    earlier = ads.between(sample.heard - PAST, sample.heard)
    gaps = [new.heard - old.heard for old, new in pairwise(earlier) if old.daemon_started == life]
    if len(gaps) < FEWEST_PAUSES:
        return max([UPDATE_INTERVAL, *gaps])
    return max(quantile(gaps, LONG), min(max(gaps), UPDATE_INTERVAL))


def _fresh_at(view: View, ads: AdHistory, sample: AdSample) -> int:
    """By the polls' clock. The first ad may be old already, if a newer one beside it shows that the clocks agree."""
    if sample is not ads.samples[0] or sample.first_served - sample.heard <= UPDATE_INTERVAL:
        return sample.first_served
    others = (other.at(sample.first_served) for kind in ("DaemonMaster", "Scheduler") for other in view.ads(kind))
    agree = any(other and sample.first_served - other.heard <= UPDATE_INTERVAL for other in others)
    return sample.heard if agree else sample.first_served


def _stall(view: View, host: str, subject: str, span: Span[list[Evidence]]) -> Finding:
    waiting = max(_waiting(view, time) for time in (*range(span.started, span.last_seen, MARGIN), span.last_seen))
    return Finding(
        kind=KIND,
        host=host,
        subject=subject,
        **span.times,
        started_within=AD_DELAY,
        severity="critical" if waiting else "warning",
        confidence="medium",
        summary=f"Nothing was matched for {duration(span.last_seen - span.started)}"
        + (f", with up to {plural(waiting, 'job')} waiting." if waiting else "."),
        layer=Layer.MATCHMAKING,
        breaks=[Component(host, subject)],
        needs=[Component(host, subject), COLLECTOR],
        culprits={"daemon": [subject]},
        evidence=span.events,
        alternatives=["daemon_hung"],
    )


def _waiting(view: View, time: int) -> float:
    samples = (ads.at(time) for ads in view.ads("Scheduler"))
    return sum(sample.number("TotalIdleJobs") or 0 for sample in samples if sample)


def _another_negotiates(view: View, host: str, begin: int, end: int) -> bool:
    """As when a highly available central manager hands over."""
    logs = (log for log in view.logs("negotiator") if not same_host(log.host, host))
    ads = (ads for ads in view.ads("Negotiator") if not same_host(ads.host, host))
    return any(log[CYCLE_FINISHED].count(begin, end) for log in logs) or any(
        (sample := history.at(end)) and sample.heard > begin for history in ads
    )


def blind_spots(view: View) -> Mapping[str, str]:
    if view.logs("negotiator") or view.ads("Negotiator"):
        return {}
    return {KIND: "It takes the NegotiatorLog, or Negotiator ads from several polls. Some pools have no negotiator."}


RUNBOOK = Runbook(
    kind=KIND,
    title="The negotiator has stalled",
    meaning="No negotiation cycle runs, so jobs stay idle beside free slots. Running jobs go on, and schedds reuse the "
    "claims that they have, so the pool drains slowly. No daemon logs an error.",
    signs="NegotiatorLog is silent for more than twice NEGOTIATOR_INTERVAL plus a minute; or, without that log, the "
    "collector serves the same Negotiator ad for much longer than the ads had been apart.",
    look_alikes="Cycles that abort are collector_unreachable; a cycle that still logs is slow_negotiation. An ordered "
    "stop counts only after five minutes, with jobs waiting and no other negotiator at work. If the whole host is "
    "silent, its clock jumped.",
    advice=(
        Advice(
            "Run `ps -o stat,wchan:30,pcpu -C condor_negotiator`: T means that someone stopped it (`kill -CONT PID`), "
            "and D or an NFS wait means that LOG or the accounting log in SPOOL is stuck."
        ),
        Advice("If its last line is `Negotiating with`, it waits for that schedd: see NEGOTIATOR_TIMEOUT (30)."),
        Advice("`condor_restart -fast -negotiator` loses nothing: priorities are on disk, and running jobs go on."),
    ),
    do_not="Do not restart all of HTCondor there, or delete Accountantnew.log: it holds the users' priorities.",
    checked="23.9.6 daemons, with short and with stock timers",
    charts=(EventChart("Negotiation cycles", CYCLE_FINISHED.name), AdChart("Idle jobs", "Scheduler", "TotalIdleJobs")),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    consults=(CYCLE_STARTED, CYCLE_FINISHED, INTERVAL, PRIVATE_QUERY, *lives.SIGNATURES),
    attributes={
        "Negotiator": tuple(f"LastNegotiationCycleDuration{n}" for n in range(CYCLES_IN_AD)),
        "Scheduler": ("TotalIdleJobs",),
    },
    thresholds={"seconds": 120, "seconds_after_ordered_stop": 300},
    lookback=600,
    blind_spots=blind_spots,
)

"""One submitter's jobs all differ, so the negotiator must match each by itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from shlex import quote

from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import negotiation
from condor_triage.diagnosis.joins.negotiation import PREFIX, Cycle, Negotiator, Slowdown, negotiators, slowdowns
from condor_triage.diagnosis.joins.parts import QUICK_MATCHING
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.negotiation import LONE_REQUEST, REJECTED
from condor_triage.diagnosis.spans.readings import spans_of_readings
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timers import AD_DELAY, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LINE

KIND = "poor_autoclustering"
ATTRIBUTES_CHANGED = Signature(
    "significant_attributes",
    "significant attributes changed to ",
    "AutoCluster:config() significant attributes changed to RequestMemory,RequestDisk",
    daemons=("schedd",),
    routine=True,
)
LONE_SHARE, COLD_LONE_SHARE = 0.7, 0.9
"""Of a cycle's requests, those for a single job. With no past to compare with, it takes more."""
COLD_FACTOR = 2
COLD_SUBMITTER_SHARE = 0.6
"""A large pool always has thousands of small autoclusters, but they are many people's."""
CULPRIT_SHARE = 0.1
SUBMITTED_BEFORE = 45
"""A submitter's first ad that is this much older than the first slow cycle shows the jobs that did no harm."""
CHANGED_BEFORE = 600
NOTABLE_GROUPS = 1000
COUNTS = tuple(f"{PREFIX}{name}0" for name in ("NumJobsConsidered", "NumIdleJobs", "Matches"))


def find(view: View) -> Iterator[Finding]:
    slow = list(_slow_cycles(view))
    yield from slow
    for ads in view.ads("Scheduler"):
        yield from (note for note in _harmless(view, ads) if not any(note.overlaps(found, AD_DELAY) for found in slow))


def _harmless(view: View, ads: AdHistory) -> Iterator[Finding]:
    """Recent schedds offer only a few of a user's requests in each cycle, so the cycles stay short."""
    if ads.peak("Autoclusters", view.since) < NOTABLE_GROUPS:
        return
    readings = [(sample.heard, sample if _mostly_unlike(sample) else None) for sample in ads.between(view.since)]
    for span in spans_of_readings(readings, ads.samples[-1].last_served):
        peak = max((sample for _, sample in span.events), key=lambda sample: sample.number("Autoclusters") or 0)
        users = worst(_submitters_by_ads(view, ads, span.started, peak.heard))[:1]
        idle, groups = (peak.number(name) or 0 for name in ("TotalIdleJobs", "Autoclusters"))
        yield Finding(
            kind=KIND,
            host=ads.host,
            subject="schedd",
            **span.times,
            severity="info",
            confidence="medium",
            summary=f"{plural(idle, 'idle job')} fall into {plural(groups, 'group')}, each matched by itself. "
            "Negotiation has not been seen to slow down.",
            layer=Layer.INPUT,
            culprits={"user": users},
            evidence=attributes(ads, peak, "Autoclusters", "TotalIdleJobs"),
            advice=_round_it(users),
        )


def _mostly_unlike(sample: AdSample) -> bool:
    return (sample.number("Autoclusters") or 0) >= max(NOTABLE_GROUPS, (sample.number("TotalIdleJobs") or 0) / 2)


def _round_it(users: list[str]) -> list[str]:
    return [
        f"`condor_q {quote(user)} -autocluster -long` shows what varies. Ask {user} to round that attribute to a few "
        "values, or round it for everyone with SCHEDD_ROUND_ATTR_<name> = 25%."
        for user in users[:1]
    ]


def _slow_cycles(view: View) -> Iterator[Finding]:
    limits = view.thresholds
    for negotiator in negotiators(view):

        def is_slow(cycle: Cycle, usual: float | None, negotiator: Negotiator = negotiator) -> bool:
            slow = cycle.seconds >= (limits["cold_seconds"] if usual is None else limits["factor"] * usual)
            return slow and _one_by_one(view, negotiator, cycle, cold=usual is None)

        for slowdown in slowdowns(view, negotiator, is_slow):
            if enough := [cycle for cycle in slowdown.cycles if cycle.seconds >= limits["seconds"]]:
                yield _finding(view, negotiator, slowdown, enough[0].end)


def _one_by_one(view: View, negotiator: Negotiator, cycle: Cycle, cold: bool) -> bool:
    """Whether the cycle's time went into requests for single jobs."""
    fewest = view.thresholds["requests"]
    if cycle.logged and (log := negotiator.log):
        # Each autocluster is rejected at most once a cycle, so rejections count them in every version.
        rejected, lone = log[REJECTED].between(cycle.start, cycle.end), log[LONE_REQUEST].count(cycle.start, cycle.end)
        requests = max(rejected.total(), lone)
        if requests < fewest or (0 < lone < LONE_SHARE * requests) or requests < cycle.seconds:
            return False
        if rejected and log[LINE].between(rejected.times[0], rejected.times[-1]).silences(cycle.seconds // 2 + 1):
            return False  # it stood still amid the requests, which is waiting and not matching
        most = max(rejected.tally("submitter").values(), default=0)
        return not cold or (
            (lone or requests) >= COLD_LONE_SHARE * requests and most >= COLD_SUBMITTER_SHARE * requests
        )
    considered, idle = cycle.figure("NumJobsConsidered"), cycle.figure("NumIdleJobs")
    share = view.thresholds["share"] * (COLD_FACTOR if cold else 1)
    if considered is None or idle is None:
        return _scattered_schedd(view, cycle.end, share) is not None
    # Jobs that match are considered one by one however well they cluster.
    return considered - (cycle.figure("Matches") or 0) >= max(fewest, share * idle, cycle.seconds)


def _scattered_schedd(view: View, time: int, share: float) -> tuple[AdHistory, AdSample] | None:
    found = []
    for ads in view.ads("Scheduler"):
        if sample := ads.at(time):
            clusters = sample.number("Autoclusters") or 0
            if clusters >= max(view.thresholds["requests"], share * (sample.number("TotalIdleJobs") or 0)):
                found.append((clusters, ads, sample))
    return max(found, key=lambda item: item[0])[1:] if found else None


def _submitters_by_ads(view: View, schedd: AdHistory | None, start: int, end: int) -> Counter[str]:
    """Without the log: whose idle jobs grew most as the cycles slowed."""
    growth: Counter[str] = Counter()
    for ads in view.ads("Submitter", schedd.host if schedd else None):
        before, during = ads.at(start - UPDATE_INTERVAL), ads.at(end)
        if before is None and schedd and schedd.samples[0].heard < start:
            before = next((sample for sample in ads.samples[:1] if sample.heard <= start - SUBMITTED_BEFORE), None)
        idle = [(sample.number("IdleJobs") or 0) if sample else 0 for sample in (before, during)]
        growth[user_name(ads.name)] += int(idle[1] - idle[0])
    return growth


def _finding(view: View, negotiator: Negotiator, slowdown: Slowdown, detected: int) -> Finding:
    start, end, slowest = slowdown.cycles[0].start, slowdown.cycles[-1].end, slowdown.slowest
    evidence = [
        measurement(negotiator.host, slowest.end, f"a cycle took {duration(slowest.seconds)}{slowdown.comparison}")
    ]
    scattered = _scattered_schedd(view, slowest.end, view.thresholds["share"])
    users: Counter[str] = Counter()
    lone = 0
    if slowest.logged and (log := negotiator.log):
        rejected = log[REJECTED].between(slowest.start, slowest.end)
        for submitter, count in rejected.tally("submitter").items():
            users[user_name(submitter)] += count
        lone = log[LONE_REQUEST].count(slowest.start, slowest.end)
        evidence += lines(log, log[LONE_REQUEST].between(start, end))
        evidence += lines(log, rejected.where("submitter", lambda name: [user_name(name)] == worst(users)[:1]))
    requests = max(lone, users.total()) or slowest.figure("NumJobsConsidered")
    by_log = users.total() >= lone / 2 and bool(users)
    if not by_log:
        users = _submitters_by_ads(view, scattered[0] if scattered else None, start, slowest.end)
    if scattered:
        evidence[1:1] = attributes(*scattered, "Autoclusters", "TotalIdleJobs")
    if negotiator.ads and slowest.sample:
        evidence += attributes(negotiator.ads, slowest.sample, negotiation.DURATION, *COUNTS)
    for log in view.logs("schedd"):
        evidence += lines(log, log[ATTRIBUTES_CHANGED].between(start - CHANGED_BEFORE, start))
    culprits = worst(users, CULPRIT_SHARE)
    whose = (
        f"{culprits[0]}'s jobs" if culprits and by_log else f"Jobs, likeliest {culprits[0]}'s," if culprits else "Jobs"
    )
    if by_log and len(culprits) > 1 and users[culprits[0]] < users.total() / 2:
        whose = f"The jobs of {', '.join(culprits[:3])}"
    how_many = f" of {plural(requests, 'request')}" if requests else ""
    return Finding(
        kind=KIND,
        host=negotiator.host,
        subject=negotiator.subject,
        started=start,
        detected=detected,
        last_seen=end,
        ended=end if slowdown.over else None,
        severity="warning",
        confidence="high" if by_log and (lone or scattered) else "medium",
        summary=f"{whose} differ so much that each is matched by itself: a negotiation cycle{how_many} took "
        f"{duration(slowest.seconds)}{slowdown.comparison}.",
        started_within=AD_DELAY,
        layer=Layer.INPUT,
        breaks=[QUICK_MATCHING],
        culprits={"user": culprits, "daemon": ["negotiator"]},
        evidence=evidence,
        ruled_out={"schedd_blocked_on_filesystem": "requests kept arriving, so the negotiator was not waiting"},
        advice=_round_it(culprits),
    )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if any(negotiators(view)) else {KIND: "Needs NegotiatorLog, or Negotiator and Scheduler ads."}


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Poor autoclustering",
            meaning="The negotiator tries one job of each group that has the same matchmaking attributes. When every "
            "job differs, it tests thousands against every slot, and cycles take minutes at full CPU.",
            signs="Slow cycles full of 'request count 1 of 1' and rejections for one submitter; Autoclusters near "
            "TotalIdleJobs in the Scheduler ad.",
            look_alikes="A cycle that waits for a schedd has few requests. A very large pool always has thousands of "
            "autoclusters, but ten times as many idle jobs.",
            advice=(
                Advice("Ask the submitter to round that attribute to a few values, or fix it with condor_qedit."),
                Advice("Round it for everyone with SCHEDD_ROUND_ATTR_<name> = 25%."),
                Advice("If no policy needs it, add it to REMOVE_SIGNIFICANT_ATTRIBUTES.", since=(8, 4, 0)),
                Advice("Meanwhile lower NEGOTIATOR_MAX_TIME_PER_SUBMITTER, so that others get their turn."),
            ),
            do_not="Do not remove an attribute that a policy uses from the significant ones: jobs would match wrongly.",
            checked="23.9.6 on real daemons; messages from 7.2 to 25.14 in the source",
            charts=(
                EventChart("Requests for a single job", LONE_REQUEST.name, "negotiator"),
                AdChart("Negotiation cycle", "Negotiator", negotiation.DURATION, "s"),
                AdChart("Autoclusters", "Scheduler", "Autoclusters"),
                AdChart("Idle jobs", "Scheduler", "TotalIdleJobs"),
            ),
        ),
    ),
    triggers=("Negotiator", "Scheduler", *negotiation.SIGNATURES),
    consults=(LONE_REQUEST, ATTRIBUTES_CHANGED),
    attributes={
        "Negotiator": (*negotiation.ATTRIBUTES, *COUNTS),
        "Scheduler": ("Autoclusters", "TotalIdleJobs"),
        "Submitter": ("IdleJobs",),
    },
    baselines={"Negotiator": (negotiation.DURATION,)},
    thresholds={"seconds": 10, "factor": 3, "cold_seconds": 20, "requests": 200, "share": 0.25},
    lookback=1800,
    every=120,
    blind_spots=blind_spots,
)

"""Jobs that find no match in an empty pool, from NegotiatorLog and the slots. With the jobs' ads, verdicts say more."""

from collections.abc import Iterator

from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.evidence import duration, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.rules.limit_rejections import CYCLES_APART, REJECTED_FOR_LIMIT
from condor_triage.diagnosis.rules.queue_troubles import FLOCKS
from condor_triage.diagnosis.signatures.negotiation import REJECTED
from condor_triage.diagnosis.spans.events import spans_of_events
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View

LONG = 1800


def find(view: View) -> Iterator[Finding]:
    if any(queue.looks for queue in view.timeline.queues.values()) or any(log[FLOCKS] for log in view.logs("schedd")):
        return
    empty = [item for item in view.timeline.nodes.capacity if item.at >= view.since and 0 < item.cpus == item.free_cpus]
    for log in view.logs("negotiator") if empty else ():
        rejections = log[REJECTED].between(view.since)
        if len(rejections.tally("submitter")) > 1:
            continue  # that is no one user's mistake
        for cluster in worst(rejections.tally("cluster")):
            own = rejections.where("cluster", cluster.__eq__)
            for span in spans_of_events(own, gap=CYCLES_APART, through=log.through):
                due = span.events.next_time(span.started + LONG - 1)
                pool = next((item for item in empty if span.started <= item.at <= span.last_seen + AD_DELAY), None)
                if due is None or pool is None or log[REJECTED_FOR_LIMIT].count(span.started, span.last_seen):
                    continue
                user = user_name(span.events.column("submitter")[0])
                yield Finding(
                    kind="jobs_never_match",
                    host=log.host,
                    subject=f"jobs of {user}",
                    started=span.started,
                    detected=max(due, min(pool.at, span.last_seen)),
                    last_seen=span.last_seen,
                    ended=span.ended,
                    severity="info",
                    confidence="medium",
                    summary=f"For {duration(span.last_seen - span.started)} the negotiator has found no match for "
                    f"cluster {cluster} of {user}, even with all of the pool's {plural(pool.cpus, 'core')} free.",
                    layer=Layer.JOB_NEEDS,
                    culprits={"user": [user]},
                    evidence=lines(log, span.events),
                    alternatives=["nodes_refuse_jobs"],
                    advice=[f"Run `condor-triage why {cluster}` on its access point: it says which side refuses."],
                )


RULE = Rule(
    name="unmatched_rejections",
    find=find,
    triggers=(REJECTED,),
    consults=(REJECTED_FOR_LIMIT, FLOCKS),
    lookback=4 * LONG,
    every=300,
)

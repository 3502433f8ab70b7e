"""A concurrency limit that holds jobs back, from NegotiatorLog alone. With the jobs' ads, their verdicts say more."""

from collections.abc import Iterator
from statistics import median_high

from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.evidence import duration, lines, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.spans.events import spans_of_events
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

CYCLES_APART = 600
REJECTED_FOR_LIMIT = Signature(
    "rejected_for_limit",
    ": concurrency limit ",
    "      Rejected 4.3 alice@example.org <192.0.2.1:9618>: concurrency limit matlab reached",
    r"  Rejected \d+\.\d+ (?P<submitter>[^ ]{1,200}) <[^>]{1,400}>: "
    r"concurrency limit (?P<limit>[\w., ]{0,100}?) ?reached",
    ("negotiator",),
    routine=True,
)


def find(view: View) -> Iterator[Finding]:
    if any(queue.looks for queue in view.timeline.queues.values()):
        return
    for log in view.logs("negotiator"):
        rejections = log[REJECTED_FOR_LIMIT].between(view.since)
        for limit in worst(rejections.tally("limit")):
            for span in spans_of_events(rejections.where("limit", limit.__eq__), gap=CYCLES_APART, through=log.through):
                detected = span.events.next_time(span.started + int(view.thresholds["seconds"]) - 1)
                free = [
                    item.free_cpus for item in view.timeline.nodes.capacity if span.started <= item.at <= span.last_seen
                ]
                if detected is None or (free and not median_high(free)):
                    continue
                users = list(dict.fromkeys(map(user_name, worst(span.events.tally("submitter")))))
                yield Finding(
                    kind="limit_starves_jobs",
                    host=log.host,
                    subject=f"concurrency limit {limit}",
                    started=span.started,
                    detected=detected,
                    last_seen=span.last_seen,
                    ended=span.ended,
                    severity="info",
                    confidence="high" if free else "medium",
                    summary=f"For {duration(span.last_seen - span.started)} the negotiator has turned down jobs of "
                    f"{', '.join(users[:3])}, because the concurrency limit {limit} is reached.",
                    layer=Layer.JOB_NEEDS,
                    culprits={"user": users},
                    evidence=lines(log, span.events),
                )


RULE = Rule(name="limit_rejections", find=find, triggers=(REJECTED_FOR_LIMIT,), thresholds={"seconds": 270})

"""Jobs that hold a slot while they wait for their turn to transfer files."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from condor_triage.diagnosis.causes import Layer, mount
from condor_triage.diagnosis.evidence import attributes, duration, lines, plural, user_name
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import MAJORITY, chief_owner, victims
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, Runbook
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.spans.readings import STALE, known_through, spans_of_readings
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "transfer_queue_backlog"
STATS = Signature(
    "transfer_queue",
    "TransferQueueManager stats: ",
    "TransferQueueManager stats: active up=2/2 down=0/100; waiting up=11 down=0; wait time up=69s down=0s",
    r"TransferQueueManager stats: active up=(?P<active_up>\d{1,9})/(?P<limit_up>\d{1,9}) "
    r"down=(?P<active_down>\d{1,9})/(?P<limit_down>\d{1,9}); waiting up=(?P<waiting_up>\d{1,9}) "
    r"down=(?P<waiting_down>\d{1,9}); wait time up=(?P<wait_up>\d{1,10})s down=(?P<wait_down>\d{1,10})s",
    ("schedd",),
    routine=True,
)
WHO_WAITS = "See who waits: `condor_q -all -constraint TransferQueued -af Owner TransferInputSizeMB | sort | uniq -c`."
FIELDS = ("wait", "waiting", "active", "limit")
ATTRIBUTES = {
    way: (
        f"TransferQueue{word}WaitTime",
        f"TransferQueueNumWaitingTo{word}",
        f"TransferQueueNum{word}ing",
        f"TransferQueueMax{word}ing",
    )
    for way, word in (("up", "Upload"), ("down", "Download"))
}
FEWEST_FOR_WARNING, ENOUGH_FOR_WARNING = 10, 500
"""Waiting jobs: fewer are never a warning, and more are one however many others run."""
BUILD_UP = 30
"""The jobs at the head of the queue started a little before the one that has waited longest."""
STILL_LONG = 0.5
"""A backlog lasts while the wait is this share of what opened it, so that it does not flap."""
A_DATE = 10**9
"""25.14 reports a time of day where the longest wait should be."""
WAITS = tuple(names[0] for names in ATTRIBUTES.values())


class Queue(NamedTuple):
    wait: int
    waiting: int
    active: int
    limit: int
    way: str
    measured: bool
    """Otherwise `wait` is how long the queue has been at least as long as what it lets through."""


def find(view: View) -> Iterator[Finding]:
    for schedd in schedds(view):
        readings = list(_with_waits(sorted(_readings(schedd, view.since))))
        usual = max((schedd.ads.usual(name, view.since) or 0 for name in WAITS), default=0) if schedd.ads else 0
        long = max(view.thresholds["wait"], view.thresholds["times_usual"] * usual * (usual < A_DATE))
        queued = (
            (time, queue if queue.waiting and queue.wait >= STILL_LONG * long else None) for time, queue in readings
        )
        for span in spans_of_readings(queued, known_through(schedd.log, schedd.ads)):
            late = [
                time for time, queue in span.events if queue.wait >= long and queue.waiting >= view.thresholds["jobs"]
            ]
            if late:
                yield _finding(schedd, span, late[0], readings, view)


def _with_waits(readings: list[tuple[int, Queue]]) -> Iterator[tuple[int, Queue]]:
    since = None
    for time, queue in readings:
        since = (since or time) if queue.waiting >= max(queue.active, 1) else None
        yield time, queue._replace(wait=time - (since or time), measured=False) if queue.wait >= A_DATE else queue


def _readings(schedd: Schedd, since: int) -> Iterator[tuple[int, Queue]]:
    """The direction with the longer wait, each time that the schedd reported."""
    for row in schedd.log[STATS].between(since).rows() if schedd.log else ():
        yield (
            row.time,
            max(Queue._make([*(int(row.fields[f"{name}_{way}"]) for name in FIELDS), way, True]) for way in ATTRIBUTES),
        )
    for sample in schedd.ads.between(since) if schedd.ads else ():
        if not schedd.log or not schedd.log.covers(sample.heard, sample.heard):
            yield sample.heard, _advertised(sample)


def _advertised(sample: AdSample) -> Queue:
    return max(
        Queue._make([*(int(sample.number(name) or 0) for name in names), way, True])
        for way, names in ATTRIBUTES.items()
    )


def _finding(
    schedd: Schedd, span: Span[list[tuple[int, Queue]]], detected: int, readings: list[tuple[int, Queue]], view: View
) -> Finding:
    peak_at, peak = max(span.events, key=lambda reading: (reading[1].wait * reading[1].waiting, -reading[0]))
    started = span.started - min(span.events[0][1].wait, STALE)
    queues = [queue for time, queue in readings if started <= time <= span.last_seen]
    longest = max(queues)
    sample = schedd.ads.at(peak_at) if schedd.ads else None
    running = (sample.number("TotalRunningJobs") if sample else None) or 0
    limits = view.thresholds
    many = min(max(limits["share_for_warning"] * running, FEWEST_FOR_WARNING), ENOUGH_FOR_WARNING)
    harmful = any(queue.wait >= limits["wait_for_warning"] and queue.waiting >= many for queue in queues)
    files, setting = ("input", "MAX_CONCURRENT_UPLOADS") if peak.way == "up" else ("output", "MAX_CONCURRENT_DOWNLOADS")
    throttled = peak.active < peak.limit or not peak.limit
    held_by = "FILE_TRANSFER_DISK_LOAD_THROTTLE" if throttled else setting
    evidence, owners = [], Counter[str]()
    if schedd.log:
        evidence += lines(schedd.log, schedd.log[STATS].between(detected, span.last_seen), 2)
        if peak.way == "up":  # a job queues for its input as it starts
            owners.update(
                map(user_name, schedd.log[SHADOW_STARTED].between(started - BUILD_UP, detected).column("owner"))
            )
    if schedd.ads and sample:
        evidence += attributes(schedd.ads, sample, *ATTRIBUTES[peak.way], "TotalRunningJobs")
    culprit = chief_owner(owners, MAJORITY)
    return Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=started,
        started_within=AD_DELAY,
        detected=detected,
        last_seen=span.last_seen,
        ended=span.ended,
        severity="warning" if harmful else "info",
        confidence="high",
        summary=f"Up to {plural(max(queue.waiting for queue in queues), 'job')} on {schedd.host} waited "
        + (f"up to {longest.wait:,} s " if longest.measured else f"in a queue that stood for {duration(longest.wait)} ")
        + f"to transfer their {files}, holding their slots, while {held_by} let {peak.active:,} run at once.",
        layer=Layer.JOB_NEEDS,
        needs=[mount(schedd.host)],
        culprits={"daemon": [schedd.subject], "user": [culprit] if culprit else []},
        affected=victims(owners, culprit),
        evidence=evidence,
        advice=[
            WHO_WAITS,
            f"If the disk and network of {schedd.host} have room, raise {held_by} and run `condor_reconfig`. If they "
            f"are busy, that makes it worse: have {culprit or 'the users'} move large files by URL.",
        ],
    )


def blind_spots(view: View) -> dict[str, str]:
    return {} if view.logs("schedd") or view.ads("Scheduler") else {KIND: "Needs SchedLog or the Scheduler ad."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Jobs wait to transfer files",
    meaning="The schedd lets only so many transfers run at once. Jobs in the queue show as running and hold their "
    "slots, but compute nothing. It is a warning once a quarter of the running jobs, or 500, "
    "wait, the oldest for ten minutes.",
    signs="`TransferQueueManager stats` in SchedLog, or the TransferQueue attributes of the Scheduler ad: at least "
    "three jobs waiting, the oldest for a minute and for twice the usual peak.",
    look_alikes="A queue that is long but moves is the throttle at work. Upload means job input, download job output.",
    advice=(
        Advice(WHO_WAITS),
        Advice(
            "Check the disk and network that the files come from. If they are busy, a higher limit makes it worse: "
            "have large or shared files fetched by URL, or from a cache."
        ),
        Advice(
            "If they are not, raise MAX_CONCURRENT_UPLOADS or MAX_CONCURRENT_DOWNLOADS (100). When fewer transfers "
            "run than the limit allows, it is FILE_TRANSFER_DISK_LOAD_THROTTLE (2.0) that holds them back."
        ),
    ),
    do_not="Do not raise the limit while the disk or network is busy: every transfer would only get slower.",
    checked="23.9.6 and 25.14.1 daemons; wording from the source of 7.8 to 25.14",
    charts=(
        AdChart("Jobs waiting for input", "Scheduler", "TransferQueueNumWaitingToUpload"),
        AdChart("Longest wait for input", "Scheduler", "TransferQueueUploadWaitTime", "s"),
        AdChart("Jobs waiting to return output", "Scheduler", "TransferQueueNumWaitingToDownload"),
        AdChart("Longest wait to return output", "Scheduler", "TransferQueueDownloadWaitTime", "s"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(STATS, "Scheduler"),
    consults=(SHADOW_STARTED,),
    attributes={"Scheduler": (*ATTRIBUTES["up"], *ATTRIBUTES["down"], "TotalRunningJobs")},
    baselines={"Scheduler": WAITS},
    thresholds={"wait": 60, "jobs": 3, "times_usual": 2, "wait_for_warning": 600, "share_for_warning": 0.25},
    blind_spots=blind_spots,
    every=60,
)

"""Work stopped flowing just after a change to a setting that governs it.

The change is reason to be less patient than `no_jobs_start` is. Any other harm is some rule's finding already, and
`hosts.bad_configuration` blames the setting for both.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from condor_triage.diagnosis.causes import Layer, needed_to_start_jobs
from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts import changes
from condor_triage.diagnosis.hosts.bad_configuration import KIND
from condor_triage.diagnosis.hosts.blame import HARM_WITHIN, blames
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.negotiation import CYCLE_STARTED
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL
from condor_triage.diagnosis.view import View, same_host

IDLE, STARTED = "TotalIdleJobs", "JobsStarted"
CYCLES = 1.5
"""Jobs have waited too long once a whole negotiation cycle has surely passed them by."""
BEFORE = 600
"""The past against which a standstill is compared."""


class Poll(NamedTuple):
    at: int
    idle: int
    free_cpus: int

    @property
    def wasteful(self) -> bool:
        return bool(self.idle and self.free_cpus)


def find(view: View) -> Iterator[Finding]:
    hosts = view.timeline.hosts.by_name.values()
    if any(change.setting and change.at >= view.since - HARM_WITHIN for host in hosts for change in host.changes):
        for ads in view.ads("Scheduler"):
            yield from (finding for finding in _standstills(view, ads) if _is_a_settings_fault(view, finding))


def _standstills(view: View, ads: AdHistory) -> Iterator[Finding]:
    starts, through = _starts(view, ads)
    polls = [
        Poll(poll.at, int(sample.number(IDLE) or 0), poll.free_cpus)
        for poll in view.timeline.nodes.capacity
        if view.since - BEFORE <= poll.at <= through and (sample := ads.at(poll.at))
    ]
    for (wasteful, started_before), group in groupby(
        polls, lambda poll: (poll.wasteful, bisect_right(starts, poll.at))
    ):
        run = list(group)
        first, last = run[0], run[-1]
        if not (wasteful and started_before and first.at >= view.since):
            continue
        patience = max(view.thresholds["seconds"], CYCLES * _cycle(view, first.at))
        before = [poll for poll in polls if first.at - BEFORE <= poll.at < first.at]
        # Jobs that can run nowhere always wait beside free cores. Then only more of them are news.
        background = max(poll.idle for poll in (first, *before[-1:])) if all(poll.wasteful for poll in before) else 0
        proof = next((poll for poll in run if poll.at - first.at >= patience and poll.idle > background), None)
        if proof:
            summary = (
                f"No job has started on {ads.host} for {duration(last.at - starts[started_before - 1])}, though "
                f"{plural(last.idle, 'job waits', 'jobs wait')} beside {plural(last.free_cpus, 'free core')}."
            )
            yield Finding(
                kind="no_jobs_start",
                host=ads.host,
                subject="schedd",
                started=first.at,
                started_within=round(patience),
                detected=proof.at,
                last_seen=last.at,
                ended=None if last is polls[-1] else last.at,
                severity="warning",
                confidence="medium",
                summary=summary,
                layer=Layer.BACKSTOP,
                needs=needed_to_start_jobs(ads.host),
                evidence=[measurement(ads.host, last.at, summary)],
            )


def _starts(view: View, ads: AdHistory) -> tuple[list[int], int]:
    """When a schedd started jobs, and how far that is known."""
    logs = [log for log in view.logs("schedd") if same_host(log.host, ads.host)]
    if logs:
        return sorted(time for log in logs for time in log[SHADOW_STARTED].times), min(log.through for log in logs)
    times = [after.heard for before, after in pairwise(ads.samples) if after.number(STARTED) != before.number(STARTED)]
    return times, ads.samples[-1].heard


def _cycle(view: View, before: int) -> int:
    times = [log[CYCLE_STARTED].between(before - 2 * BEFORE, before).times for log in view.logs("negotiator")]
    return max((later - earlier for each in times for earlier, later in pairwise(each)), default=NEGOTIATOR_INTERVAL)


def _is_a_settings_fault(view: View, finding: Finding) -> bool:
    found = blames(view, finding)
    ordered = lives.stopped_at(view, None, "negotiator", finding.detected) or lives.stopped_at(
        view, finding.host, "schedd", finding.detected
    )
    return any(not ordered or blame.edit.name == "DAEMON_LIST" for blame in found)


RUNBOOK = Runbook(
    kind=KIND,
    title="A setting does harm",
    meaning="A setting was changed, or differs on one node from its peers, and jobs now wait, fail or are held, or a "
    "daemon crashes or refuses its peers.",
    signs="A harm that began within 30 minutes of a change to a setting that governs it, on a host whose daemon obeys "
    "that setting; a log line that names a changed setting or quotes its value; or a failing node whose value no "
    "working node has. It needs a shipper on that host, or dumps of `condor_config_val -summary`.",
    look_alikes="A change that cannot do that harm is listed among the incident's changes, and not blamed.",
    advice=(
        Advice("`condor_config_val -verbose NAME` shows the file and line. Put the old value back and reconfigure."),
        Advice("Run `condor-triage review` on one host before a push reaches the others."),
    ),
    do_not="Do not mend only the host: configuration management will push the setting again.",
    checked="23.9.6 and 25.14.1 daemons",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=("Scheduler",),
    consults=(SHADOW_STARTED, CYCLE_STARTED, *changes.SIGNATURES),
    attributes={"Scheduler": (IDLE, STARTED)},
    thresholds={"seconds": 75},
    lookback=HARM_WITHIN,
    every=10,
)

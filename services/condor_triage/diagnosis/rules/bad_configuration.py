"""A configuration does not parse, or work stopped flowing just after a change to a setting that governs it.

The change is reason to be less patient than `no_jobs_start` is. Any other harm is some rule's finding already, and
`hosts.bad_configuration` blames the setting for both.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from condor_triage.diagnosis.causes import Layer, needed_to_start_jobs, whole_host
from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts import changes
from condor_triage.diagnosis.hosts.bad_configuration import KIND
from condor_triage.diagnosis.hosts.blame import HARM_WITHIN, blames
from condor_triage.diagnosis.hosts.history import HOST_REPORT, Unparsable
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.negotiation import CYCLE_STARTED
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL
from condor_triage.diagnosis.view import View, same_host

IDLE, STARTED = "TotalIdleJobs", "JobsStarted"
CYCLES = 1.25
"""Jobs have waited too long once a whole negotiation cycle has surely passed them by."""
UNUSED_CYCLES = 4
FREE_SHARE, FREE_NODES = 0.25, 3
"""This share of the cores, or this many nodes' worth."""
BEFORE = 600
"""The past against which a standstill is compared."""


class Look(NamedTuple):
    at: int
    counted: int
    idle: int
    """The idle jobs that the schedd last counted, and those less the starts since."""
    free_cpus: int
    cpus: int
    nodes: int

    @property
    def roomy(self) -> bool:
        """More cores are free than the scraps that a full pool leaves."""
        return self.free_cpus >= max(self.cpus * min(FREE_SHARE, FREE_NODES / max(self.nodes, 1)), 1)

    @property
    def wasteful(self) -> bool:
        return self.idle > 0 and self.roomy


def find(view: View) -> Iterator[Finding]:
    hosts = view.timeline.hosts.by_name.values()
    yield from (_unparsable(host.name, host.unparsable) for host in hosts if host.unparsable)
    if any(change.setting and change.at >= view.since - HARM_WITHIN for host in hosts for change in host.changes):
        for ads in view.ads("Scheduler"):
            starts, through = _starts(view, ads)
            looks = _looks(view, ads, starts, through)
            found = [*_standstills(view, ads.host, looks, starts), *_unused_cores(view, ads.host, looks)]
            yield from (finding for finding in found if _is_a_settings_fault(view, finding))


def _unparsable(host: str, broken: Unparsable) -> Finding:
    source = re.search(r"source (/\S+)", broken.message)
    return Finding(
        kind=KIND,
        host=host,
        subject="master",
        started=broken.first_seen,
        started_within=min(broken.first_seen - broken.last_good, HARM_WITHIN),
        detected=broken.first_seen,
        last_seen=broken.last_seen,
        ended=broken.mended,
        severity="critical",
        confidence="high",
        summary=f"HTCondor cannot parse the configuration of {host}, so no job can start there. {broken.message}",
        layer=Layer.CONFIGURATION,
        breaks=[whole_host(host)],
        culprits={"path": [source[1]] if source else []},
        evidence=[measurement(host, broken.last_seen, broken.message)],
        advice=[
            f"Mend that line on {host} until `condor_config_val -summary` runs. Daemons that were reconfigured or "
            "restarted meanwhile may have exited: start them again."
        ],
    )


def _looks(view: View, ads: AdHistory, starts: list[int], through: int) -> list[Look]:
    """A schedd counts its jobs only when it sends its ad, however often it is asked. Some have started since."""
    listings, sent = view.timeline.nodes.capacity, [sample for sample in ads.samples if not sample.direct]
    listed, counted = [listing.at for listing in listings], [sample.heard for sample in sent]
    looks = []
    for at in sorted({*listed, *(sample.heard for sample in ads.samples)}):
        if (
            view.since - BEFORE <= at <= through
            and (pools := bisect_right(listed, at))
            and (counts := bisect_right(counted, at))
        ):
            pool, sample = listings[pools - 1], sent[counts - 1]
            count = int(sample.number(IDLE) or 0)
            idle = count - (bisect_right(starts, at) - bisect_left(starts, sample.heard))
            looks.append(Look(at, count, max(idle, 0), pool.free_cpus, pool.cpus, pool.nodes))
    return looks


def _before(looks: list[Look], first: Look) -> list[Look]:
    return [look for look in looks if first.at - BEFORE <= look.at < first.at]


def _standstills(view: View, host: str, looks: list[Look], starts: list[int]) -> Iterator[Finding]:
    for (wasteful, started), group in groupby(looks, lambda look: (look.wasteful, bisect_right(starts, look.at))):
        run = list(group)
        first, last = run[0], run[-1]
        if not (wasteful and started and first.at >= view.since):
            continue
        patience = round(max(view.thresholds["seconds"], CYCLES * _cycle(view, first.at)))
        # Jobs that can run nowhere always wait beside free cores. Then only more of them are news.
        background = min(look.counted if look.roomy else 0 for look in (*_before(looks, first), first))
        if proof := next((look for look in run if look.at - first.at >= patience and look.idle > background), None):
            summary = (
                f"No job has started on {host} for {duration(last.at - starts[started - 1])}, though {_waste(last)}."
            )
            yield _finding("no_jobs_start", host, run, proof, last is looks[-1], summary, patience)


def _unused_cores(view: View, host: str, looks: list[Look]) -> Iterator[Finding]:
    """Jobs still start, but a pool that used to fill no longer does."""
    for wasteful, group in groupby(looks, lambda look: look.wasteful and look.idle >= look.free_cpus):
        run = list(group)
        first, cycle = run[0], _cycle(view, run[0].at)
        if (
            wasteful
            and first.at >= view.since
            and any(look.idle and not look.wasteful for look in _before(looks, first))
        ):
            patience = max(view.thresholds["unused_seconds"], UNUSED_CYCLES * cycle)
            if proof := next((look for look in run if look.at - first.at >= patience), None):
                summary = f"For {duration(run[-1].at - first.at)} the pool has not filled: {_waste(run[-1])}."
                yield _finding(KIND, host, run, proof, run[-1] is looks[-1], summary, cycle)


def _waste(look: Look) -> str:
    return f"{plural(look.idle, 'job waits', 'jobs wait')} beside {plural(look.free_cpus, 'free core')}"


def _finding(kind: str, host: str, run: list[Look], proof: Look, lasts: bool, summary: str, doubt: int) -> Finding:
    return Finding(
        kind=kind,
        host=host,
        subject="schedd",
        started=run[0].at,
        started_within=doubt,
        detected=proof.at,
        last_seen=run[-1].at,
        ended=None if lasts else run[-1].at,
        severity="warning",
        confidence="medium",
        summary=summary,
        layer=Layer.BACKSTOP,
        needs=needed_to_start_jobs(host),
        evidence=[measurement(host, run[-1].at, summary)],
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
    "working node has. Also a configuration that does not parse. It needs a shipper on that host, or dumps of "
    "`condor_config_val -summary`.",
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
    triggers=("Scheduler", HOST_REPORT),
    consults=(SHADOW_STARTED, CYCLE_STARTED, *changes.SIGNATURES),
    attributes={"Scheduler": (IDLE, STARTED)},
    thresholds={"seconds": 60, "unused_seconds": 240},
    lookback=HARM_WITHIN,
    every=10,
)

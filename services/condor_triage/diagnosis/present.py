"""What waits in a pool right now, for the console and the metrics."""

import heapq

from condor_triage.diagnosis.timeline.pool import Timeline
from condor_triage.messages.present import BlockedProcesses, WaitingJobs
from condor_triage.messages.queue import WAITING

QUEUE_CURRENT_FOR = 1800
"""A busy schedd is asked only every ten minutes."""
PROBE_CURRENT_FOR = 60
STILL_WAITING_WITHIN = 10
"""A sample also lists the waits that ended in the last minute."""
MAX_ROWS = 200
MAX_REASONS = 3
MAX_USERS = 10


def waiting_jobs(timeline: Timeline) -> list[WaitingJobs]:
    rows = []
    for schedd, history in timeline.queues.items():
        if not history.looks or timeline.now - (at := history.looks[-1].at) > QUEUE_CURRENT_FOR:
            continue
        for verdict in WAITING:
            if jobs := history.latest.totals.get(verdict):
                groups = (group for group in history.latest.groups if group.verdict == verdict)
                reasons = [group.summary for group in heapq.nlargest(MAX_REASONS, groups, key=lambda it: it.jobs)]
                rows.append(WaitingJobs(schedd=schedd, at=at, verdict=verdict, jobs=jobs, reasons=reasons))
    return sorted(heapq.nlargest(MAX_ROWS, rows, key=lambda row: row.jobs), key=lambda row: WAITING.index(row.verdict))


def blocked_processes(timeline: Timeline) -> list[BlockedProcesses]:
    newest = [samples[-1] for samples in timeline.probes.values() if samples]
    rows = [
        BlockedProcesses(
            host=sample.host,
            daemon=wait.daemon,
            mount=wait.mount.point if wait.mount else "",
            server=wait.mount.server if wait.mount else "",
            processes=wait.processes,
            since=wait.since,
            users=list(wait.owners)[:MAX_USERS],
        )
        for sample in newest
        if timeline.now - sample.at <= PROBE_CURRENT_FOR
        for wait in sample.waits
        if wait.state == "file" and sample.at - wait.last <= STILL_WAITING_WITHIN
    ]
    return heapq.nlargest(MAX_ROWS, rows, key=lambda row: row.processes)

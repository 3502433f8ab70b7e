"""The work that waits in a pool right now, for the console and the metrics."""

import heapq

from condor_triage.diagnosis.timeline.pool import Timeline
from condor_triage.messages.queue import WAITING
from condor_triage.messages.waiting import WaitingJobs

QUEUE_CURRENT_FOR = 1800
"""A busy schedd is asked only every ten minutes."""
MAX_ROWS = 200
MAX_REASONS = 3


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

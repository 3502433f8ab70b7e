"""Joins the schedd's kills, which name only a pid, to jobs and owners, and dates the hang."""

from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from statistics import median

from condor_triage.diagnosis.signatures.daemons import CHILD_HUNG
from condor_triage.diagnosis.signatures.jobs import SHADOW_HUNG_REAPED, SHADOW_STARTED
from condor_triage.diagnosis.signatures.outcomes import JOB_ENDED
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Row
from condor_triage.diagnosis.timers import NOT_RESPONDING_TIMEOUT
from condor_triage.logs.signature import Signature

SHADOW_EXIT = Signature(
    "shadow_exit_exception",
    " exited with status 4",
    "Shadow pid 135 for job 1.25 exited with status 4",
    r"Shadow pid (?P<pid>\d+) for job (?P<job>\d+\.\d+) exited with status 4\b",
    ("schedd",),
)

SCAN = 60
"""The schedd looks for hung children this often, and repeats the line until the process dies."""
SAME_WAVE = 1.5 * SCAN


@dataclass
class Victim:
    pid: str
    killed: int
    last_seen: int
    reaped: bool = False
    job: str = ""
    owner: str = ""
    born: int | None = None
    stuck_at: int | None = None
    """When its job ended. Writing that event is the next thing that a shadow does."""


def victims(schedd: Log, shadows: Log | None, since: int) -> list[Victim]:
    found: list[Victim] = []
    latest: dict[str, Victim] = {}
    kills = schedd.events(CHILD_HUNG, SHADOW_HUNG_REAPED, start=since)
    for time, pid in zip(kills.times, kills.column("pid"), strict=True):
        if pid in latest and time - latest[pid].last_seen <= 5 * SCAN:
            latest[pid].last_seen = time
        else:
            latest[pid] = Victim(pid, time, time)
            found.append(latest[pid])
    if not found:
        return []
    reaped = set(schedd[SHADOW_HUNG_REAPED].between(since).column("pid"))
    exits = schedd[SHADOW_EXIT].between(since)
    jobs = dict(zip(exits.column("pid"), exits.column("job"), strict=True))
    starts = _rows_by_pid(schedd, SHADOW_STARTED, latest.keys())
    ends = _rows_by_pid(shadows, JOB_ENDED, latest.keys()) if shadows else {}
    for victim in found:
        victim.reaped = victim.pid in reaped
        if start := [row for row in starts.get(victim.pid, ()) if row.time <= victim.killed]:
            victim.born, victim.job, victim.owner = start[-1].time, start[-1].fields["job"], start[-1].fields["owner"]
        victim.job = jobs.get(victim.pid, victim.job)
        end = [row for row in ends.get(victim.pid, ()) if (victim.born or 0) <= row.time <= victim.killed]
        # A reused shadow may have gone on to another job since.
        if (
            end
            and victim.killed - end[-1].time <= 1.1 * NOT_RESPONDING_TIMEOUT
            and victim.job in ("", end[-1].fields["job"])
        ):
            victim.job, victim.stuck_at = end[-1].fields["job"], end[-1].time
    # The schedd has other children, such as DAGMan and the gridmanager. If some are known as shadows, keep to those.
    return [victim for victim in found if victim.reaped or victim.job] or ([] if _starts_logged(schedd) else found)


def _starts_logged(schedd: Log) -> bool:
    """Whether the log reaches back far enough that a shadow's start would be in it."""
    return bool(schedd[SHADOW_STARTED]) and schedd.through - schedd[SHADOW_STARTED].times[0] > 86400


def _rows_by_pid(log: Log, signature: Signature, pids: Container[str]) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {}
    series = log[signature]
    for index, pid in enumerate(series.column("pid")):
        if pid in pids:
            rows.setdefault(pid, []).append(series.row(index))
    return rows


def waves(group: list[Victim]) -> list[list[Victim]]:
    return group_by_gaps(group, SAME_WAVE, attrgetter("killed"))


def period(kill_waves: list[list[Victim]]) -> float | None:
    """The time between waves, if there are at least three and they are regular."""
    gaps = [later[0].killed - earlier[0].killed for earlier, later in pairwise(kill_waves)]
    if len(gaps) < 2:
        return None
    typical = median(gaps)
    return typical if sum(abs(gap - typical) <= typical / 5 for gap in gaps) >= 0.7 * len(gaps) else None


def onset(first_wave: list[Victim]) -> tuple[int, bool]:
    """When the hang began, and whether a log line shows it or it is worked back from the timeout."""
    if stuck := [victim.stuck_at for victim in first_wave if victim.stuck_at is not None]:
        return min(stuck), True
    # A victim younger than the default timeout shows that the site has a shorter one.
    timeout = min(
        [NOT_RESPONDING_TIMEOUT, *(victim.killed - victim.born for victim in first_wave if victim.born is not None)]
    )
    # A shadow reports in every third of it, so it hung at least two thirds of it before the kill.
    return first_wave[0].killed - timeout * 5 // 6, False

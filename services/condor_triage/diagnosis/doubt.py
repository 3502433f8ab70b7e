"""Lines that a user may have written wait under another name, until something that no user writes bears them out.

The scanner marks them (`logs.false_headers`). Here they become ordinary events, so that no rule need know of this.
"""

from collections.abc import Iterator
from itertools import pairwise

from condor_triage.diagnosis.signatures.exits import REAPED, SERVICES, SPAWNED
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.lives import SIGN_NAMES
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import Timeline
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View
from condor_triage.messages.log_batch import DOUBTED, Events, LogBatch, LogName

TOGETHER = 60
"""Doubted lines of one signature that are no further apart stand or fall together."""
FAMILIAR_WITHIN = 900
"""The daemon itself said the same this long before or after."""
LASTING_MINUTES = 3
WITNESS_WITHIN = 120
MASTER_WITHIN = 10
EXCEPTIONS = "JobsExitException"
_OTHER_SIDE = {"schedd": "shadow", "shadow": "schedd"}


def vouched(timeline: Timeline, routine: frozenset[str]) -> list[LogBatch]:
    """Takes out of the timeline the doubted events that can now be believed, as batches to be added in their place."""
    if DOUBTED not in " ".join(timeline.latest):
        return []
    view = View(timeline, 0, {})
    return [batch for log in view.logs() for batch in _vouched_in(log, view, routine)]


def set_aside(log: Log) -> dict[str, Series]:
    """What nothing bears out, by signature."""
    return {name.removeprefix(DOUBTED): rows for name, rows in log.series.items() if name.startswith(DOUBTED) and rows}


def _vouched_in(log: Log, view: View, routine: frozenset[str]) -> Iterator[LogBatch]:
    for name, doubted in set_aside(log).items():
        log.series[DOUBTED + name] = left = Series()
        for span in group_by_gaps(sorted(set(doubted.times)), TOGETHER, int):
            rows = doubted.between(span[0], span[-1])
            if (name in routine and "pid" not in rows.fields and _lasts(doubted, span)) or _is_believed(
                name, rows, log, view
            ):
                yield _batch(name, rows, log)
            else:
                left.merge(rows)


def _lasts(doubted: Series, span: list[int]) -> bool:
    """No witness sees denials or failed claims, and a user who never stops writing must not hide them."""
    times = doubted.between(span[0] - FAMILIAR_WITHIN, span[-1] + FAMILIAR_WITHIN).times
    return len({time // TOGETHER for time in times}) >= LASTING_MINUTES


def _is_believed(name: str, rows: Series, log: Log, view: View) -> bool:
    first, last = rows.times[0], rows.times[-1]
    master = view.beside(log, "master")
    probes = view.timeline.probes.get(log.host, [])
    schedd_ads = view.ads("Scheduler", log.host) if log.daemon in _OTHER_SIDE else []
    if not (master or probes or schedd_ads):
        return True
    if master and _master_agrees(name, first, last, log, master):
        return True
    if (
        master and log.daemon in SERVICES and name in SIGN_NAMES
    ):  # no daemon starts or ends without its master's knowing
        return False
    if log[name].count_rows(first - FAMILIAR_WITHIN, last + FAMILIAR_WITHIN):
        return True
    if any(sample.notable() for sample in probes if first - WITNESS_WITHIN <= sample.at <= last + WITNESS_WITHIN):
        return True
    if pids := set(rows.column("pid")) - {""}:  # about shadows, whose failures the schedd counts in its ad
        for ads in schedd_ads:
            counts = [sample.number(EXCEPTIONS) or 0 for sample in ads.between(first, last + FAMILIAR_WITHIN)]
            if sum(max(after - before, 0) for before, after in pairwise(counts)) >= len(pids):
                return True
    return any(rows.column("job")) and log.daemon in _OTHER_SIDE and _other_side_knows(rows, log, view)


def _master_agrees(name: str, first: int, last: int, log: Log, master: Log) -> bool:
    """It saw the daemon end or start then, or it says the same itself."""
    start, end = first - MASTER_WITHIN, last + MASTER_WITHIN
    programs = master[SPAWNED].between(start, last).column("program")
    ended = log.daemon.upper() in master[REAPED[0]].between(first, end).column("name")
    return ended or f"condor_{log.daemon}" in programs or bool(master[name].count_rows(start, end))


def _other_side_knows(rows: Series, log: Log, view: View) -> bool:
    """A schedd and its shadows each log what happens to a running job."""
    other = view.beside(log, _OTHER_SIDE[log.daemon])
    if other is None:
        return log.daemon == "shadow"
    start, end = rows.times[0] - WITNESS_WITHIN, rows.times[-1] + WITNESS_WITHIN
    sure = [series for name, series in other.series.items() if "job" in series.fields and not name.startswith(DOUBTED)]
    known = {job for series in sure for job in series.between(start, end).column("job")}
    jobs = set(rows.column("job"))
    return 2 * len(jobs & known - {""}) >= len(jobs)


def _batch(name: str, rows: Series, log: Log) -> LogBatch:
    events = Events(
        times=rows.times, counts=rows.counts, fields=rows.fields, samples=[line.sample for line in rows.lines]
    )
    return LogBatch(
        pool="",
        source="",
        at=rows.times[0],
        host=log.host,
        log=LogName(name=log.name, daemon=log.daemon, instance=log.instance),
        path=rows.lines[0].path if rows.lines else log.name,
        file_id="",
        start=0,
        end=0,
        first=rows.times[0],
        through=log.through,
        lines=0,
        events={name: events},
    )

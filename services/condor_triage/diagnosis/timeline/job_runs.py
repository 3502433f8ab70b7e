"""The table of jobs' runs: whose each job is, and where, how and at whose order each run that did not succeed ended.

Rows are written when a rule first asks after new lines have arrived, from those lines alone. A run that is under
way or ended well has no row: its start is in the log's own series.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from itertools import chain, compress, count, islice
from operator import attrgetter

from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.signatures.daemons import CHILD_HUNG
from condor_triage.diagnosis.signatures.jobs import SHADOW_HUNG_REAPED, SHADOW_STARTED
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME, MAX_ROWS, Series
from condor_triage.diagnosis.timers import LONGEST_HANG
from condor_triage.logs.signature import Signature

SAME_ENDING = 30
"""The lines about the end of one run lie this close together."""
LOG_SKEW = 2
"""Seconds between the schedd's and the shadow's line about one start."""
LONGEST_VACATE = 900
"""From the order to stop a job until it has: MachineMaxVacateTime, and the transfer of what it leaves."""
KEPT = 86400
"""For runs after which the job starts again, since a loop of long runs shows only over many hours."""
ASKED_FOR = frozenset({"1", "15", "16"})
"""Hold codes of condor_hold, `hold = true` and spooling."""
OUTPUT_FAILED = "12,"
"""The hold code that goes with DoDownload's line, which does not give it."""


class Ending(StrEnum):
    """Of several lines about one run, the one that comes later here tells more."""

    RETURNED = auto()
    """Back to idle, and only SchedLog says so."""
    EVICTED = auto()
    FAILED = auto()
    """The job itself exited with an error or was killed by a signal, and left the queue."""
    REQUEUED = auto()
    """It exited, and its on_exit_remove or max_retries put it back."""
    REFUSED = auto()
    EXCEPTION = auto()
    """The shadow stopped with an error or died."""
    STARTER_LOST = auto()
    STARTER_ERROR = auto()
    HELD = auto()


class Order(StrEnum):
    PERSON = auto()
    """condor_rm, condor_hold or condor_vacate_job, or a policy that removes the job."""
    SHUTDOWN = auto()
    """The schedd was told to stop, and ended its shadows."""
    HUNG = auto()
    """The schedd killed the shadow as hung."""


@dataclass(slots=True)
class Run:
    ended: int
    job: str
    pid: str
    """Of the shadow. It or `job` is empty where no line tells, and both can be under syslog."""
    ending: Ending
    detail: str = ""
    """The exit status or the reason. A user may have worded it."""
    code: str = ""
    """Of a hold or a failed transfer: `CODE,SUBCODE`."""
    order: Order | None = None
    """None if nobody on the access point asked for it. An eviction does not tell who on the node did."""
    started: int | None = None
    """None for a job that was held while idle, and where the start is not in the logs."""
    node: str = ""

    def ended_within(self, seconds: float) -> bool:
        return self.started is not None and self.ended - self.started <= seconds

    @property
    def length(self) -> int:
        return 0 if self.started is None else max(self.ended - self.started, 0)


ENDINGS = {
    outcomes.SHADOW_FAILED[0]: Ending.RETURNED,
    outcomes.JOB_EVICTED: Ending.EVICTED,
    outcomes.JOB_FAILED[0]: Ending.FAILED,
    outcomes.JOB_REQUEUED: Ending.REQUEUED,
    outcomes.JOB_REFUSED: Ending.REFUSED,
    outcomes.SHADOW_CRASHED: Ending.EXCEPTION,
    outcomes.SHADOW_EXCEPTED: Ending.EXCEPTION,
    outcomes.STARTER_VANISHED: Ending.STARTER_LOST,
    outcomes.STARTER_ERROR: Ending.STARTER_ERROR,
    outcomes.JOB_HELD_BY_SHADOW: Ending.HELD,
    outcomes.JOB_HELD[0]: Ending.HELD,
}
STARTS = (SHADOW_STARTED, outcomes.JOB_OFFERED)
"""A reused shadow starts jobs that only ShadowLog shows."""
ENDING_SIGNATURES = (*ENDINGS, *outcomes.JOB_FAILED, *outcomes.SHADOW_FAILED, *outcomes.JOB_HELD)
SIGNATURES = (
    SHADOW_STARTED,
    *outcomes.OFFER_ANSWERED,
    *ENDING_SIGNATURES,
    *outcomes.STOP_REQUESTED,
    outcomes.SHADOW_SIGNALLED,
    *outcomes.TRANSFER_FAILED,
    CHILD_HUNG,
    SHADOW_HUNG_REAPED,
)
"""What a rule must consult to read the table."""
_NAMES = frozenset(signature.name for signature in SIGNATURES)
_BY_STATUS = {outcomes.EXCEPTION_STATUS: Ending.EXCEPTION, outcomes.HOLD_STATUS: Ending.HELD}
_TELLS = {ending: rank for rank, ending in enumerate(Ending)}
_ended, _job = attrgetter("ended"), attrgetter("job")


def cluster_of(job: str) -> str:
    return job.partition(".")[0]


def log_with(signature: Signature, schedd: Log, shadow: Log) -> Log:
    return schedd if "schedd" in signature.daemons else shadow


class StartIndex:
    """Finds the last start with some fields' values. It holds only times, so it knows no more than the series does."""

    def __init__(self, *names: str) -> None:
        self.names = names
        self._times: dict[str, int] = {}
        self._older: dict[str, int] = {}
        self.stale_since = 0
        """Starts from this time on are entered at the next look-up, which a healthy pool seldom needs."""

    def rows(self, starts: Series, wanted: list[tuple[str, ...]]) -> Iterator[int | None]:
        """For each of these values of its fields."""
        if not wanted:
            return
        times, columns = starts.times, list(map(starts.column, self.names))
        if self.stale_since != END_OF_TIME:
            self._catch_up(times, columns)
        for values in wanted:
            time = self._times.get(key := " ".join(values)) or self._older.get(key)
            yield None if time is None else _first_row(times, columns, time, values)

    def _catch_up(self, times: list[int], columns: list[list[str]]) -> None:
        if len(self._times) > len(times):  # so it has every start that is left, and the older ones can go
            self._times, self._older = {}, self._times
        first, self.stale_since = bisect_left(times, self.stale_since), END_OF_TIME
        keys = map(" ".join, zip(*(column[first:] for column in columns), strict=True))
        self._times.update(zip(keys, times[first:], strict=True))


def _first_row(times: list[int], columns: list[list[str]], time: int, values: tuple[str, ...]) -> int | None:
    """Of those in one second, by one or two columns."""
    start, end = bisect_left(times, time), bisect_right(times, time)
    try:
        while columns[-1][row := columns[0].index(values[0], start, end)] != values[-1]:
            start = row + 1
    except ValueError:
        return None
    return row


@dataclass
class JobRuns:
    """Of one access point."""

    lost: list[Run] = field(default_factory=list)
    """By the time of their end."""
    owners: dict[str, str] = field(default_factory=dict)
    """The submitter of each cluster that has run."""
    stale_since: int = 0
    """Lines from this time on have yet to be entered."""
    thinned_before: int = 0
    """Before this time, only runs are left after which the job starts again."""

    @cached_property
    def losses(self) -> Counter[str]:
        """How many rows each job has."""
        return Counter(map(_job, self.lost))

    def between(self, start: int, end: int = END_OF_TIME) -> list[Run]:
        return self.lost[bisect_left(self.lost, start, key=_ended) : bisect_right(self.lost, end, key=_ended)]

    def update(self, schedd: Log, shadow: Log) -> None:
        if self.stale_since == END_OF_TIME:
            return
        news, self.stale_since = self.stale_since, END_OF_TIME
        cut = news - SAME_ENDING
        starts = [log_with(signature, schedd, shadow)[signature] for signature in STARTS]
        for index in self._indexes:
            index.stale_since = min(index.stale_since, news)
        self._note_owners(starts[0], starts[1], news)
        self._take_out(cut)
        signs: list[Run] = []
        for signature, ending in ENDINGS.items():
            signs += _signs(log_with(signature, schedd, shadow)[signature], ending, cut)
        if signs:
            runs = _joined(self._take_out(cut - SAME_ENDING), signs)
            for index, series in zip(self._indexes[::-1], starts[::-1], strict=True):
                _find_starts([run for run in runs if run.started is None], series, index)
            _explain(runs, schedd, shadow)
            self._put_in(sorted(runs, key=attrgetter("ended", "job", "pid")))
            self.thinned_before = min(self.thinned_before, runs[0].ended)

    def trim(self, before: int) -> None:
        self._take_out(0, before - KEPT)
        aged, self.thinned_before = self._take_out(self.thinned_before, before), before
        self._put_in([run for run in aged if run.node and run.ending != Ending.FAILED])
        self._uncount(self.lost[:-MAX_ROWS])
        del self.lost[:-MAX_ROWS]
        for cluster in list(islice(self.owners, max(len(self.owners) - MAX_ROWS, 0))):
            del self.owners[cluster]

    def _take_out(self, start: int, before: int = END_OF_TIME) -> list[Run]:
        rows = slice(bisect_left(self.lost, start, key=_ended), bisect_left(self.lost, before, key=_ended))
        runs = self.lost[rows]
        self._uncount(runs)
        del self.lost[rows]
        return runs

    def _put_in(self, runs: list[Run]) -> None:
        """No other row may lie among them."""
        if runs:
            self.losses.update(map(_job, runs))
            place = bisect_left(self.lost, runs[0].ended, key=_ended)
            self.lost[place:place] = runs

    def _uncount(self, runs: list[Run]) -> None:
        losses = self.losses
        for run in runs:
            if left := losses.pop(run.job) - 1:
                losses[run.job] = left

    @cached_property
    def _indexes(self) -> list[StartIndex]:
        return [StartIndex("pid"), StartIndex("job", "pid")]

    def _note_owners(self, started: Series, offered: Series, since: int) -> None:
        self.owners.update(_by_cluster(started, "owner", since))
        shadows = _by_cluster(offered, "pid", since - LOG_SKEW)
        # A shadow is only reused for the same user, so its pid names the owner of its later jobs.
        unknown = [cluster for cluster in shadows if cluster and cluster not in self.owners]
        rows = self._indexes[0].rows(started, [(shadows[cluster],) for cluster in unknown])
        for cluster, row in zip(unknown, rows, strict=True):
            if row is not None:
                self.owners[cluster] = started.column("owner")[row]


@dataclass
class RunTables:
    tables: dict[str, dict[str, JobRuns]] = field(default_factory=dict)
    """By host, then by the schedd's instance."""

    def of(self, host: str, instance: str) -> JobRuns:
        tables = self.tables.setdefault(host, {})
        return tables.get(instance) or tables.setdefault(instance, JobRuns())

    def expect(self, log: Log, names: Iterable[str], since: int) -> None:
        """Says that a log has taken events of these signatures, none of them before `since`."""
        if log.daemon in ("schedd", "shadow") and not _NAMES.isdisjoint(names):
            table = self.of(log.host, log.instance)
            table.stale_since = min(table.stale_since, since)

    def trim(self, before: int, hosts: Container[str]) -> None:
        self.tables = {host: tables for host, tables in self.tables.items() if host in hosts}
        for tables in self.tables.values():
            for table in tables.values():
                table.trim(before)


def _by_cluster(starts: Series, name: str, since: int) -> dict[str, str]:
    """A field of each cluster's last start."""
    first = bisect_left(starts.times, since)
    rows = zip(starts.column("job")[first:], starts.column(name)[first:], strict=True)
    return {job.partition(".")[0]: value for job, value in rows}  # calling `cluster_of` would double the time


def _signs(series: Series, ending: Ending, since: int) -> list[Run]:
    """A run for each line, with what that line alone tells."""
    if not series.times or series.times[-1] < since:
        return []
    recent = series.between(since)
    columns = map(recent.column, ("job", "pid", "status", "how", "reason", "code", "subcode"))
    return [
        Run(
            time,
            job,
            pid,
            _BY_STATUS.get(status, ending),
            how or reason,
            code and f"{code},{subcode}",
            Order.PERSON if code in ASKED_FOR else None,
        )
        for time, job, pid, status, how, reason, code, subcode in zip(recent.times, *columns, strict=True)
    ]


def _joined(known: list[Run], signs: list[Run]) -> list[Run]:
    """One run for all lines of one job and shadow. Lines that name both go first, so that the others can join them."""
    runs: list[Run] = []
    by_name: dict[str, list[Run]] = defaultdict(list)
    signs.sort(key=_ended)
    whole = [sign for sign in signs if sign.job and sign.pid]
    for sign in chain(known, whole, (sign for sign in signs if not (sign.job and sign.pid))):
        same, nearest = None, SAME_ENDING + 1
        for run in reversed(by_name[sign.pid or sign.job]):
            if run.ended < sign.ended - SAME_ENDING:
                break
            if sign.job in ("", run.job) and (apart := abs(sign.ended - run.ended)) < nearest:
                same, nearest = run, apart
        if same:
            _add(same, sign)
        else:
            runs.append(sign)
            for name in filter(None, (sign.job, sign.pid)):
                by_name[name].append(sign)
    return sorted(runs, key=_ended)


def _add(run: Run, sign: Run) -> None:
    tells_more = _TELLS[sign.ending] > _TELLS[run.ending]
    run.ended = min(run.ended, sign.ended)
    run.ending = sign.ending if tells_more else run.ending
    run.detail = (sign.detail or run.detail) if tells_more or sign.code else (run.detail or sign.detail)
    run.code, run.order = run.code or sign.code, run.order or sign.order


def _find_starts(runs: list[Run], starts: Series, index: StartIndex) -> None:
    whole = [run for run in runs if run.job and run.pid]
    wanted = list(zip(*(map(attrgetter(name), whole) for name in index.names), strict=True))
    found = list(zip(whole, index.rows(starts, wanted), strict=True))
    # A crash names no job, and under syslog a shadow's lines name no pid.
    others = [run for run in runs if not (run.job and run.pid) and run.ending != Ending.HELD]
    for name in ("pid", "job") if others else ():
        named = [(run, value) for run in others if (value := getattr(run, name))]
        candidates = _rows_by(starts, name, {value for _, value in named})
        for run, value in named:
            if earlier := bisect_right(candidates[value], run.ended, key=starts.times.__getitem__):
                found.append((run, candidates[value][earlier - 1]))
    jobs, nodes = starts.column("job"), starts.column("node")
    for run, row in found:
        # A shadow that reconnects to a running job is logged as started too, but with no node.
        if row is not None and nodes[row] and run.job in ("", jobs[row]):
            run.started, run.node, run.job = starts.times[row], nodes[row], run.job or jobs[row]


def _explain(runs: list[Run], schedd: Log, shadow: Log) -> None:
    """Adds the order that ended a run, or the transfer that failed in it."""
    since, until = runs[0].ended, runs[-1].ended + SAME_ENDING
    hung = schedd.events(CHILD_HUNG, SHADOW_HUNG_REAPED, start=since - LONGEST_HANG, end=until)
    signalled = schedd[outcomes.SHADOW_SIGNALLED].between(since - LONGEST_VACATE, until)
    # A shadow runs job after job, and an order to it says nothing of those that had ended before.
    killed = {pid: (time, Order.SHUTDOWN) for pid, time in _first_times(signalled).items()}
    killed |= {pid: (time - SAME_ENDING, Order.HUNG) for pid, time in _first_times(hung).items()}
    requests = shadow[outcomes.STOP_REQUESTED[0]].between(since - LONGEST_VACATE, until)
    requested = set(zip(requests.column("job"), requests.column("pid"), strict=True))
    failures = shadow[outcomes.TRANSFER_FAILED[0]].between(since - SAME_ENDING)
    jobs, pids, codes, subcodes, reasons = map(failures.column, ("job", "pid", "code", "subcode", "reason"))
    transfers = {(jobs[row], pids[row]): row for row in sorted(range(len(codes)), key=codes.__getitem__) if jobs[row]}
    for run in runs if killed or requested or transfers else ():
        by_policy = run.ending == Ending.HELD and run.detail  # which stops a job just as condor_hold does
        if run.pid in killed and killed[run.pid][0] <= run.ended:
            run.order = killed[run.pid][1]
        elif run.job and (run.job, run.pid) in requested and not by_policy:
            run.order = Order.PERSON
        if not run.code and (row := transfers.get((run.job, run.pid))) is not None:
            run.code, run.detail = f"{codes[row]},{subcodes[row]}" if codes[row] else OUTPUT_FAILED, reasons[row]


def _first_times(series: Series) -> dict[str, int]:
    return dict(zip(series.column("pid")[::-1], series.times[::-1], strict=True))


def _rows_by(series: Series, name: str, wanted: set[str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {value: [] for value in wanted}
    column = series.column(name) if wanted else []
    for row in compress(count(), map(wanted.__contains__, column)):
        rows[column[row]].append(row)
    return rows

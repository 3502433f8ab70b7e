"""Saved jobs, each dump with the slots' ads that were saved nearest to it."""

import heapq
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from operator import itemgetter
from typing import TextIO

from condor_triage.ads.reading import SOURCE, is_of_jobs, series_of, stamp_of
from condor_triage.analyze.files import DAMAGE, File, describe_damage
from condor_triage.analyze.formats import configuration_dump
from condor_triage.analyze.input_format import HEAD_BYTES, Context
from condor_triage.analyze.job_files import content_of
from condor_triage.analyze.notes import Notes
from condor_triage.condor_config.summary import values_of
from condor_triage.errors import UserError
from condor_triage.logs.stamps import Calendar
from condor_triage.messages.queue import Queue
from condor_triage.messages.snapshot import Snapshot
from condor_triage.queue.ads import Ad, OnDamage, name_of, read_ads, time_of, whole
from condor_triage.queue.dagman_out import DagLog, read_dag_log
from condor_triage.queue.event_log import LoggedJob, read_events
from condor_triage.queue.explain import ScheddJobs, failed_dags, queue_of, schedd_of
from condor_triage.queue.expressions import NO_EVALUATOR, has_evaluator
from condor_triage.queue.pool import Pool
from condor_triage.report.analysis import InputFile

NEAR = 900
"""Slots that were listed further from the jobs than this say little about them."""
MAX_SERIES = 20
MAX_JOBS = 1_000_000
MAX_NAMED_DAMAGE = 3
_TIME = re.compile(rb'\b(?:ServerTime|LastHeardFrom)"? ?[=:] ?(\d{10})\b')
_STATUS = re.compile(rb'(?<!\w)JobStatus"? ?[=:] ?(\d)')


class SavedJobs:
    def __init__(self, files: list[File], context: Context) -> None:
        self._context = context
        self._ads_of = lru_cache(MAX_SERIES)(self._read_pool_file)
        self._queues: list[tuple[int, File]] = []
        self._series: dict[str, list[tuple[int | None, File]]] = defaultdict(list)
        self._past: list[Ad] = []
        self._logged: dict[str, LoggedJob] = {}
        self._dag_logs: list[DagLog] = []
        self._records: list[tuple[int, File]] = []
        configurations = context.others.get(configuration_dump.FORMAT, [])
        self._configurations = sorted(((stamp_of(file.path) or 0, file) for file in configurations), key=itemgetter(0))
        self._settings_in = cache(_settings_in)
        records = []
        for file in context.dumps:
            head = _head(file)
            if is_of_jobs(file.path) and not head.strip(b"[] \r\n") and (at := stamp_of(file.path)):
                self._queues.append((at, file))
            elif ".err" not in file.name:
                self._series[series_of(file.path)].append((_time_of(file, head), file))
        for file in files:
            head = _head(file)
            if content_of(file, head) == "job ads" and not _is_history(head):
                self._queues.append((_time_of(file, head) or 0, file))
            else:
                records.append((content_of(file, head), file))
        times = [at for at, _ in self._queues if at] + [at for dumps in self._series.values() for at, _ in dumps if at]
        self._queues = sorted(
            ((at or max(times, default=file.modified), file) for at, file in self._queues), key=lambda item: item[0]
        )
        for content, file in sorted(records, key=lambda record: (record[0] == "event log", record[1].modified)):
            near = max([*times, *(at for at, _ in self._records)], default=file.modified)
            self._read_record(content, file, Calendar(context.zone, near))

    def snapshots(self) -> Iterator[Snapshot]:
        return heapq.merge(self._of_queues(), sorted(self._of_records(), key=_at), key=_at)

    def latest(self) -> list[ScheddJobs]:
        """By schedd: the newest dump of each series, with all that is known of the past."""
        newest = {series_of(file.path): (at, file) for at, file in self._queues}
        found = {
            name: known for at, file in newest.values() for name, known in self._read_queue(at, file, None).items()
        }
        now = max((at for at, _ in (*newest.values(), *self._records)), default=0)
        for name, past in _by_schedd(self._past).items():
            if name not in found and len(found) == 1 and "" in (name, *found):
                next(iter(found.values())).past += past
            else:
                found.setdefault(name, ScheddJobs(self._pool(now, None))).past += past
        known = list(found.values()) or [ScheddJobs(self._pool(now, None))]
        if len(known) > 1 and self._logged:
            known.append(ScheddJobs(known[0].pool))  # an event log does not say whose it is
        known[-1].logged = self._logged
        for one in known:
            one.dag_logs = self._dag_logs
        return known

    def _of_queues(self) -> Iterator[Snapshot]:
        schedds: dict[str, set[str]] = defaultdict(set)
        for at, file in self._queues:
            found, seen = self._read_queue(at, file, NEAR), schedds[series_of(file.path)]
            seen.update(found)
            for name in sorted(seen):
                known = found.get(name) or ScheddJobs(self._pool(at, NEAR))
                known.dag_logs = self._dag_logs
                yield self._snapshot(at, file, queue_of(known, name, known.queued))

    def _of_records(self) -> Iterator[Snapshot]:
        if not self._records:
            return
        now, file = max(self._records, key=lambda record: record[0])
        by_schedd = _by_schedd(self._past) or {"": []}
        for number, (name, past) in enumerate(by_schedd.items()):
            known = ScheddJobs(Pool([], now), past=past, dag_logs=self._dag_logs, logged={} if number else self._logged)
            jobs = known.unqueued() if number == 0 else past
            told: set[int] = set()
            for ended, family in failed_dags(jobs):
                told.update(map(id, family))
                yield self._snapshot(ended or now, file, queue_of(known, name, family, whole_queue=False))
            if not self._queues and (rest := [job for job in jobs if id(job) not in told]):
                yield self._snapshot(now, file, queue_of(known, name, rest, whole_queue=False))

    def _snapshot(self, at: int, file: File, queue: Queue) -> Snapshot:
        host = queue.schedd.rpartition("@")[2] or self._context.host_of(file)
        details = {"daemon": "schedd", "target": queue.schedd, "host": host, "path": file.path, "queue": queue}
        return Snapshot.model_validate({"pool": self._context.pool, "source": SOURCE, "at": at, **details})

    def _read_queue(self, at: int, file: File, near: int | None) -> dict[str, ScheddJobs]:
        jobs, others = self._read_ads(file)
        if file not in self._context.dumps:
            self._context.notes.inputs.append(InputFile(path=file.path, content="job ads", first=at, last=at))
        if jobs and not has_evaluator():
            self._context.notes.warn(file.path, f"idle jobs were not matched against slots: {NO_EVALUATOR}")
        pool = self._pool(at, near, others)
        return {name: ScheddJobs(pool, own, file.path) for name, own in _by_schedd(jobs).items()}

    def _pool(self, now: int, near: int | None, ads: list[Ad] | None = None) -> Pool:
        nearest = [min(dumps, key=lambda dump: abs((dump[0] or now) - now)) for dumps in self._series.values()]
        nearest = sorted(nearest, key=lambda dump: abs((dump[0] or now) - now))[:MAX_SERIES]
        files = [file for at, file in nearest if near is None or abs((at or now) - now) <= near]
        listed = [ad for file in reversed(files) for ad in self._ads_of(file)]
        now = now or max((at or 0 for at, _ in nearest), default=0)
        return Pool(listed + (ads or []), now, self._settings(now), files[0].path if files else "")

    def _settings(self, now: int) -> dict[str, str]:
        """Of all hosts together, each as it was last saved before then, or else first."""
        hosts: dict[str, dict[str, str]] = {}
        for at, file in self._configurations:
            if at <= now or series_of(file.path) not in hosts:
                hosts[series_of(file.path)] = self._settings_in(file)
        return {name: value for settings in hosts.values() for name, value in settings.items() if value}

    def _read_pool_file(self, file: File) -> list[Ad]:
        return self._read_ads(file)[1]

    def _read_ads(self, file: File) -> tuple[list[Ad], list[Ad]]:
        """Those of jobs, and the others."""
        jobs: list[Ad] = []
        others: list[Ad] = []
        with self._opened(file) as (stream, on_damage):
            for ad in read_ads(stream, on_damage):
                if len(jobs) >= MAX_JOBS:
                    on_damage(f"only its first {MAX_JOBS:,} jobs were read")
                    break
                if "clusterid" not in ad and "jobstatus" not in ad:
                    others.append(ad)
                elif "procid" in ad and "clusterid" in ad and whole(ad, "jobstatus"):
                    jobs.append(ad)
                else:
                    on_damage(f"the ad of {name_of(ad)} lacks ClusterId, ProcId or JobStatus, and was left out")
        return jobs, others

    def _read_record(self, content: str | None, file: File, calendar: Calendar) -> None:
        last = 0
        if content == "job ads":
            content, (jobs, _) = "history", self._read_ads(file)
            last = max((time_of(job, "enteredcurrentstatus", "completiondate") for job in jobs), default=0)
            self._past += jobs
        else:
            with self._opened(file) as (stream, on_damage):
                if content == "event log":
                    last = read_events(stream, file.path, calendar, self._logged, on_damage)
                else:
                    self._dag_logs.append(log := read_dag_log(stream, file.path, calendar))
                    last = log.last
        self._records.append((last or calendar.near, file))
        self._context.notes.inputs.append(InputFile(path=file.path, content=content or "", last=last or None))

    @contextmanager
    def _opened(self, file: File) -> Iterator[tuple[TextIO, OnDamage]]:
        damage: list[str] = []
        with io.TextIOWrapper(file.open(), encoding="utf-8-sig", errors="replace") as stream:
            try:
                yield stream, damage.append
            except DAMAGE as error:
                damage.append(describe_damage(error))
        if damage:
            more = f"; {len(damage):,} problems in all" if len(damage) > MAX_NAMED_DAMAGE else ""
            del damage[MAX_NAMED_DAMAGE - 1 : -1]  # the last may say that reading stopped
            self._context.notes.warn(file.path, "; ".join(damage) + more)


def _at(snapshot: Snapshot) -> int:
    return snapshot.at


def _settings_in(file: File) -> dict[str, str]:
    try:
        return values_of(configuration_dump.configuration_in(file, Notes()).settings)
    except (UserError, *DAMAGE):
        return {}  # its own reader says why


def _head(file: File) -> bytes:
    try:
        return next(file.chunks(HEAD_BYTES), b"")
    except DAMAGE:
        return b"?"


def _time_of(file: File, head: bytes) -> int | None:
    return stamp_of(file.path) or max((at for at in map(int, _TIME.findall(head)) if at < 2**32), default=None)


def _is_history(head: bytes) -> bool:
    states = set(_STATUS.findall(head))
    return b"\n*** " in head or (b"ServerTime" not in head and bool(states) and states <= {b"3", b"4"})


def _by_schedd(jobs: list[Ad]) -> dict[str, list[Ad]]:
    found = defaultdict(list)
    for job in jobs:
        found[schedd_of(job)].append(job)
    return found

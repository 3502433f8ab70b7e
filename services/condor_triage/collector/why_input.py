"""Asks a live pool for as little as will answer `why`."""

import io
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from threading import Thread
from typing import TextIO

from condor_triage.collector.deadline import NotAsked
from condor_triage.collector.login import logged_in
from condor_triage.collector.queries import DaemonAddress
from condor_triage.collector.queue_queries import (
    MAX_ADS,
    JobSelection,
    ScheddClient,
    as_ads,
    local_settings,
    pool_ads,
    unasked,
)
from condor_triage.errors import UserError
from condor_triage.logs.stamps import Calendar
from condor_triage.messages.queue import Answers
from condor_triage.queue.ads import Ad, job_id, quote, text, time_of, whole
from condor_triage.queue.dagman_out import read_dag_log
from condor_triage.queue.dags import name_of
from condor_triage.queue.event_log import read_events
from condor_triage.queue.explain import ScheddJobs
from condor_triage.queue.groups import is_dagman
from condor_triage.queue.pool import Pool
from condor_triage.queue.questions import JobNumber, answers_about, job_number, node_named

MAX_SCHEDDS = 20
MAX_DEPTH = 10
RECENT_JOBS = 20
MAX_FILES = 20
TAIL_BYTES = 4 << 20
FILE_PATIENCE = 3


def live_answers(subject: str, collector: DaemonAddress, schedd_name: str, zone: tzinfo) -> Answers | UserError:
    """Runs in a child process."""
    asking = _PoolQuestions(subject, collector, zone)
    try:
        schedds = [known for name, daemon in _schedds(collector, schedd_name) if (known := asking.schedd(name, daemon))]
        if not schedds:
            raise UserError("\n".join(asking.warnings) or "the pool lists no schedd")
        return Answers(answers=answers_about(subject, schedds), warnings=asking.warnings)
    except UserError as error:
        return error


def _schedds(collector: DaemonAddress, name: str) -> list[tuple[str, DaemonAddress]]:
    import htcondor2

    if not (name or collector.address) and os.path.exists(htcondor2.param.get("SCHEDD_ADDRESS_FILE") or ""):
        return [("", collector)]
    if not (collector.address or htcondor2.param.get("COLLECTOR_HOST")):
        raise UserError("HTCondor is not set up on this host: give --collector HOST, or saved input with --from")
    with logged_in(collector.token_file):
        client = htcondor2.Collector(collector.address or None)
        ads = as_ads(client.query(htcondor2.AdType.Schedd, projection=["Name", "MyAddress"]))
    addresses = {text(ad, "name"): text(ad, "myaddress") for ad in ads}
    names = [own for own in sorted(addresses) if name in ("", own, own.partition(".")[0])]
    if (name and not names) or len(names) > MAX_SCHEDDS:
        raise UserError(f"name one of the pool's schedds with --schedd: {', '.join(sorted(addresses)[:100])}")
    return [(own, DaemonAddress(addresses[own], collector.token_file)) for own in names]


class _PoolQuestions:
    def __init__(self, subject: str, collector: DaemonAddress, zone: tzinfo) -> None:
        self._subject, self._collector, self._zone, self._now = subject, collector, zone, int(time.time())
        self.warnings: list[str] = []

    def schedd(self, name: str, daemon: DaemonAddress) -> ScheddJobs | None:
        try:
            return self._known(ScheddClient(daemon), local=not name)
        except (ConnectionRefusedError, NotAsked) as error:
            self.warnings.append(f"the schedd {name or 'of this host'} cannot be asked: {error}")
            return None

    def _known(self, client: ScheddClient, local: bool) -> ScheddJobs:
        number, past = job_number(self._subject), []
        owned = f"Owner == {quote(self._subject.partition('@')[0])}"
        constraint = _of_job(number) if number else owned if self._subject else "true"
        jobs, selection = client.queue(constraint, ())
        ads: list[Ad] = []
        if number and not jobs:
            past = client.history(constraint, 1 if number.proc is not None else MAX_ADS)
        elif self._subject and not jobs:
            if node_named(self._subject, Pool(ads := self._pool_ads([]), self._now).hosts):
                (jobs, selection), ads = client.queue("JobStatus == 1", ()), []
            else:
                past = client.history(owned, RECENT_JOBS)
        if number and (dagmen := [job for job in jobs + past if is_dagman(job)]):
            if past:
                past += _failed_nodes(client, dagmen)
            else:
                jobs, selection = _with_nodes(client, dagmen[0])
        if not past and not ads and (not number or any(job.get("jobstatus") == "1" for job in jobs)):
            ads = self._pool_ads(jobs)
            if jobs and (more := unasked(ads, ())):
                jobs = client.jobs(selection, more)
        if self._subject and any("concurrencylimits" in job for job in jobs):
            sharing = "ConcurrencyLimits isnt undefined && (JobStatus == 2 || LastRejMatchReason isnt undefined)"
            known_ids = set(map(job_id, jobs))
            others = client.queue(f"!({constraint}) && {sharing}", ())[0]
            jobs += [job for job in others if job_id(job) not in known_ids]
        if selection.counts and len(selection.counts) >= MAX_ADS:
            self.warnings.append(f"only the first {MAX_ADS:,} groups of jobs were asked for; name a user or a job")
        known = ScheddJobs(Pool(ads, self._now, local_settings(local)), jobs, past=past)
        if local:
            self._read_files(known, with_events=bool(number))
        return known

    def _pool_ads(self, jobs: list[Ad]) -> list[Ad]:
        try:
            return pool_ads(self._collector, jobs)
        except (ConnectionRefusedError, NotAsked) as error:
            self.warnings.append(f"the collector cannot be asked, so no job is judged against the slots: {error}")
            return []

    def _read_files(self, known: ScheddJobs, with_events: bool) -> None:
        """Those that this user may read. They lie in users' folders, whose file server may hang."""
        calendar, jobs = Calendar(self._zone, self._now), known.queued + known.past

        def read() -> None:
            for job in list(filter(is_dagman, jobs))[:MAX_FILES]:
                path = str(Path(text(job, "iwd"), text(job, "userlog").removesuffix(".dagman.log") or name_of(job)))
                path += ".dagman.out"
                _read_tail(path, lambda stream, path: known.dag_logs.append(read_dag_log(stream, path, calendar)))
            ran = [job for job in jobs if with_events and whole(job, "numshadowstarts") and text(job, "userlog")]
            paths = dict.fromkeys(str(Path(text(job, "iwd"), text(job, "userlog"))) for job in ran)
            for path in list(paths)[:MAX_FILES]:
                _read_tail(path, lambda stream, path: read_events(stream, path, calendar, logged, lambda _: None))
            known.logged = {name: logged[name] for name in map(job_id, jobs) if name in logged}

        logged = dict(known.logged)
        reader = Thread(target=read, daemon=True)
        reader.start()
        reader.join(FILE_PATIENCE)
        if reader.is_alive():
            self.warnings.append(f"the jobs' own logs could not be read within {FILE_PATIENCE} s, and are left out")


def _read_tail(path: str, read: Callable[[TextIO, str], object]) -> None:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                file.seek(max(status.st_size - TAIL_BYTES, 0))
                read(io.StringIO(file.read(TAIL_BYTES).decode(errors="replace")), path)


def _of_job(number: JobNumber) -> str:
    return f"ClusterId == {number.cluster}" + ("" if number.proc is None else f" && ProcId == {number.proc}")


def _in_dags(clusters: set[int]) -> str:
    return f"member(DAGManJobId, {{{','.join(map(str, sorted(clusters)))}}}) =?= true"


def _with_nodes(client: ScheddClient, dagman: Ad) -> tuple[list[Ad], JobSelection]:
    top, clusters = whole(dagman, "clusterid"), set[int]()
    jobs, selection = [dagman], JobSelection()
    for _ in range(MAX_DEPTH):
        if clusters == (clusters := {whole(job, "clusterid") for job in jobs if is_dagman(job)}):
            break
        jobs, selection = client.queue(f"ClusterId == {top} || {_in_dags(clusters)}", ())
    return jobs, selection


def _failed_nodes(client: ScheddClient, dagmen: list[Ad]) -> list[Ad]:
    found: list[Ad] = []
    since = time_of(dagmen[0], "qdate")
    for _ in range(MAX_DEPTH if whole(dagmen[0], "exitcode") else 0):
        failed = f"{_in_dags({whole(job, 'clusterid') for job in dagmen})} && ExitCode isnt 0"
        found += (nodes := client.history(failed, RECENT_JOBS, since))
        if not (dagmen := list(filter(is_dagman, nodes))):
            break
    return found

"""Jobs that ask for the same things, and are in the same state for the same reason."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from condor_triage.diagnosis.evidence import moment
from condor_triage.logs.redaction import redact
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import Answer, Verdict
from condor_triage.queue.ads import Ad, as_number, job_id, quote, spelled, text, time_of, whole
from condor_triage.queue.expressions import amount
from condor_triage.queue.pool import RESOURCES, Pool
from condor_triage.queue.slots import Condition

IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
SCHEDULER_UNIVERSE = 7
MANY_STARTS, MANY_ATTEMPTS = 3, 5
STANDS_FOR = "triagegroupsize"
MAX_NAMED = 10
MAX_CLUSTERS = 100
MAX_TEXT = 1000
_ALWAYS = (
    *("owner", "jobstatus", "jobuniverse", "dagmanjobid", "requirements", "concurrencylimits", "accountinggroup"),
    *(f"request{key}" for key in RESOURCES),
)
_WHEN_IDLE = ("deferraltime", "jobcooldownexpiration", "flockto", "managed")
_WHEN_OVER = ("holdreasoncode", "holdreasonsubcode", "lastholdreasoncode", "exitcode", "exitsignal")
_JOB_REQUIREMENTS = Condition("MY.Requirements", of_job=True)
_SLOT_REQUIREMENTS = Condition("MY.Requirements", of_job=False)
_VARIABLE = re.compile(r"\S*[\d@]\S*")


def count_of(job: Ad) -> int:
    """An ad may stand for a group that the schedd has counted."""
    return max(whole(job, STANDS_FOR, 1), 1)


def owner_of(job: Ad) -> str:
    return text(job, "owner") or text(job, "user").partition("@")[0]


def is_dagman(job: Ad) -> bool:
    named = "dag_nodestotal" in job or "condor_dagman" in job.get("cmd", "")
    return named and whole(job, "jobuniverse") == SCHEDULER_UNIVERSE


def restarts_often(job: Ad) -> bool:
    return whole(job, "numjobstarts") >= MANY_STARTS or whole(job, "numshadowstarts") >= MANY_ATTEMPTS


def safe(words: str) -> str:
    return redact(words[: 2 * MAX_TEXT])[:MAX_TEXT]


@dataclass
class Group:
    ads: list[Ad]
    """The lowest id first."""
    now: int
    path: str = ""

    @property
    def job(self) -> Ad:
        return self.ads[0]

    @cached_property
    def count(self) -> int:
        return sum(map(count_of, self.ads))

    @cached_property
    def user(self) -> str:
        return owner_of(self.job)

    @cached_property
    def status(self) -> int:
        return whole(self.job, "jobstatus")

    @cached_property
    def since(self) -> int:
        return min(filter(None, (time_of(job, "enteredcurrentstatus", "qdate") for job in self.ads)), default=0)

    def asks(self, resource: str) -> float:
        return amount(self.job, f"request{resource}") or (resource == "cpus")

    def most(self, key: str) -> int:
        return max(int(as_number(value) or 0) for value in {job.get(key) for job in self.ads})

    @property
    def name(self) -> str:
        """The subject of a sentence."""
        whose = f" of {self.user}" if self.user else ""
        if self.count == 1:
            return f"Job {job_id(self.job)}{whose}"
        return f"{self.count:,} jobs{whose} ({job_id(self.job)} and others)"

    def verb(self, one: str, several: str) -> str:
        return one if self.count == 1 else several

    @property
    def it(self) -> str:
        return self.verb("it", "they")

    def command(self, tool: str, *arguments: str) -> str:
        """A command line for these jobs and no other, in backticks. It says so if they are too scattered for one."""
        selection, count = self._selection
        partly = f" (for the first {count:,}; then ask again)" if count < self.count else ""
        return f"`{shlex.join([tool, *selection, *arguments])}`{partly}"

    @cached_property
    def _selection(self) -> tuple[list[str], int]:
        """The arguments, and how many jobs they name."""
        clusters = Counter(whole(job, "clusterid") for job in self.ads)
        all_of_them = all(clusters[whole(job, "clusterid")] == whole(job, "totalsubmitprocs") for job in self.ads)
        if self.count > 1 and all_of_them and len(clusters) <= MAX_NAMED:
            return list(map(str, clusters)), self.count
        if self.count == len(self.ads) <= MAX_NAMED:
            return list(map(job_id, self.ads)), self.count
        tests = [f"Owner == {quote(self.user)}"] * bool(self.user) + [f"JobStatus == {self.status}"]
        if restarts_often(self.job):
            tests.append(f"(NumJobStarts >= {MANY_STARTS} || NumShadowStarts >= {MANY_ATTEMPTS})")
        key = "holdreasoncode" if self.status == HELD else "autoclusterid"
        shared = key in self.job and all(job.get(key) == self.job[key] for job in self.ads)
        if shared:
            tests.append(f"{spelled(key)} == {whole(self.job, key)}")
        count = self.count
        if self.count == len(self.ads) and not (shared and self.status == IDLE):
            test, count = _in_clusters(clusters) if all_of_them else _in_ranges(self.ads)
            tests.append(test)
        return ["-constraint", " && ".join(tests)], count

    def shown(self, *keys: str) -> list[Evidence]:
        """One piece of evidence with those of the attributes that the job has."""
        values = ", ".join(f"{spelled(key)} = {self.job[key]}" for key in keys if key in self.job)
        return [self.fact(f"Job {job_id(self.job)}: {values}")] if values else []

    def fact(self, words: str, kind: Any = "attribute", at: int = 0, path: str = "") -> Evidence:
        return Evidence(type=kind, time=moment(at or self.now), text=safe(words), file=path or self.path)

    def answer(self, verdict: Verdict, summary: str, **details: Any) -> Answer:
        hosts = (text(job, "remotehost") or text(job, "lastremotehost") for job in self.ads[: 5 * MAX_NAMED])
        usual = {
            "since": self.since,
            "cpus": int(self.count * self.asks("cpus")),
            "nodes": list(dict.fromkeys(host.rpartition("@")[2] for host in hosts if host))[:MAX_NAMED],
            "starts": self.most("numjobstarts"),
            "attempts": self.most("numshadowstarts"),
            "exits": self.most("numjobcompletions"),
            "in_dag": f"{whole(self.job, 'dagmanjobid')}.0" if "dagmanjobid" in self.job else "",
        }
        answer = Answer(
            job=job_id(self.job),
            jobs=self.count,
            user=self.user,
            verdict=verdict,
            summary=safe(summary),
            **usual | details,
        )
        answer.cause, answer.advice = safe(answer.cause), list(map(redact, answer.advice))
        return answer


def _in_clusters(jobs_by_cluster: Counter[int]) -> tuple[str, int]:
    named = list(jobs_by_cluster)[:MAX_CLUSTERS]
    return f"member(ClusterId, {{{','.join(map(str, named))}}})", sum(jobs_by_cluster[cluster] for cluster in named)


def _in_ranges(jobs: list[Ad]) -> tuple[str, int]:
    runs: list[list[int]] = []
    for cluster, proc in map(_number, jobs):
        if runs and (runs[-1][0], runs[-1][2] + 1) == (cluster, proc):
            runs[-1][2] = proc
        else:
            runs.append([cluster, proc, proc])
    del runs[MAX_NAMED:]
    tests = (f"ClusterId == {cluster} && ProcId >= {low} && ProcId <= {high}" for cluster, low, high in runs)
    return f"({' || '.join(tests)})", sum(high - low + 1 for _, low, high in runs)


def _number(job: Ad) -> tuple[int, int]:
    return whole(job, "clusterid"), whole(job, "procid")


def grouped(jobs: Iterable[Ad], pool: Pool, path: str = "") -> list[Group]:
    groups: dict[Hashable, list[Ad]] = defaultdict(list)
    read_by: dict[Hashable, tuple[str, ...]] = {}
    for job in sorted(jobs, key=_number):
        key: Hashable = (*map(job.get, _ALWAYS), restarts_often(job))
        if job.get("jobuniverse") == str(SCHEDULER_UNIVERSE) and is_dagman(job):
            key = job_id(job)
        elif job.get("jobstatus") == str(IDLE):
            # What matching reads can depend on what it has read so far.
            keys: tuple[str, ...] = ()
            while True:
                if key not in read_by:
                    read_by[key] = _read_by_matching(job, pool)
                if read_by[key] == keys:
                    break
                keys = read_by[key]
                key = (key, *map(job.get, keys))
        else:
            key = (key, *map(job.get, _WHEN_OVER), _VARIABLE.sub("", job.get("holdreason", "")[:MAX_TEXT]))
        groups[key].append(job)
    return [Group(ads, pool.now, path) for ads in groups.values()]


def _read_by_matching(job: Ad, pool: Pool) -> tuple[str, ...]:
    sides = (pool.slots.reads(side, job).job for side in (_JOB_REQUIREMENTS, _SLOT_REQUIREMENTS))
    return tuple(sorted(set(_WHEN_IDLE).union(*sides)))

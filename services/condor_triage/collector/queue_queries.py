"""The questions about jobs. Like those in queries.py they run in a child process, and they give ads as `-long` text."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from condor_triage.collector.login import logged_in
from condor_triage.collector.queries import DaemonAddress
from condor_triage.messages.queue import Answer, Queue
from condor_triage.queue.ads import Ad, flag, is_private, job_id, long_text, parse_long, quote, text, whole
from condor_triage.queue.explain import ScheddJobs, failed_dags, queue_of
from condor_triage.queue.expressions import references
from condor_triage.queue.groups import STANDS_FOR
from condor_triage.queue.pool import ON_DEMAND, Pool

MAX_ADS = 2000
"""Of jobs, in one answer. A larger queue is asked for its groups, and for one job of each."""
MAX_WHOLE_SLOTS = 20
MAX_FAILED_DAGS = 50
JOB_ATTRIBUTES = """
    ClusterId ProcId GlobalJobId Owner User JobStatus JobUniverse QDate EnteredCurrentStatus AutoClusterId
    TotalSubmitProcs Requirements RequestCpus RequestMemory RequestDisk RequestGPUs RequireGPUs MemoryUsage DiskUsage
    ConcurrencyLimits AccountingGroup AcctGroup FlockTo LastRejMatchReason LastRejMatchTime DeferralTime
    DeferralPrepTime JobCoolDownExpiration Managed RoutedToJobId GridResource JobMaterializeNextProcId
    JobMaterializeLimit JobMaterializeMaxIdle HoldReason HoldReasonCode HoldReasonSubCode LastHoldReason
    LastHoldReasonCode LastHoldReasonSubCode NumHolds NumJobStarts NumShadowStarts NumJobCompletions RemoteHost
    LastRemoteHost JobStartDate JobCurrentStartDate CompletionDate LastVacateTime VacateReason RemoveReason ExitCode
    ExitSignal ExitBySignal JobSuccessExitCode OnExitRemove PeriodicRelease Err Iwd UserLog JobSubmitFile JobBatchName
    JobBatchId DAGManJobId DAGNodeName DAG_Status DAG_AdUpdateTime DAG_NodesTotal DAG_NodesDone DAG_NodesFailed
    DAG_NodesQueued DAG_NodesPrerun DAG_NodesPostrun
""".split()  # noqa: SIM905
SLOT_ATTRIBUTES = """
    MyType Name Machine Requirements Start State Activity Draining DrainReason PartitionableSlot DynamicSlot
    SlotID Cpus Memory Disk GPUs TotalSlotCpus TotalSlotMemory TotalSlotDisk TotalSlotGPUs MachineResources RemoteUser
    JobId JobStart CpusUsage ResidentSetSize DiskUsage GPUsAverageUsage NumDynamicSlots NumDynamicSlotsTime
    EnteredCurrentState DaemonStartTime DaemonLastReconfigTime RecentJobStarts DedicatedScheduler LastHeardFrom
""".split()  # noqa: SIM905
DAEMON_ATTRIBUTES = {
    "Collector": (),
    "Schedd": ("MaxJobsRunning", "TotalRunningJobs", "TotalFlockedJobs", "EffectiveFlockList"),
    "Accounting": (
        "AccountingGroup",
        "Ceiling",
        "WeightedResourcesUsed",
        "EffectiveQuota",
        "ConfigQuota",
        "SubtreeQuota",
        "IsAccountingGroup",
        "SurplusPolicy",
    ),
}
GROUPED_BY = (
    "Owner",
    "JobStatus",
    "AutoClusterId",
    "HoldReasonCode",
    "NumJobStarts",
    "DAGManJobId",
    "LastRejMatchReason",
)
IS_DAGMAN = "JobUniverse == 7"
_SETTINGS = re.compile(r"\w[\w.]*_LIMIT|CONCURRENCY_LIMIT_DEFAULT\w*|FLOCK_TO", re.IGNORECASE)


@dataclass(frozen=True)
class JobSelection:
    """Which ads to fetch, and how many jobs each stands for."""

    constraint: str = "true"
    counts: dict[str, int] | None = None


def as_ads(raw: Iterable[Any]) -> list[Ad]:
    return list(parse_long(ad.printOld() for ad in raw))


def from_text(ads: str) -> list[Ad]:
    return list(parse_long(ads.split("\n\n")))


class ScheddClient:
    def __init__(self, schedd: DaemonAddress) -> None:
        """Without an address, this host's own."""
        import htcondor2

        self._token_file = schedd.token_file
        location = {"MyAddress": schedd.address, "CondorVersion": htcondor2.version()}
        with logged_in(self._token_file):
            self._schedd = htcondor2.Schedd(htcondor2.classad.ClassAd(location) if schedd.address else None)

    def select(self, constraint: str) -> JobSelection:
        """One job of each group. The schedd goes through its queue once, and sends a line a group."""
        import htcondor2

        others = f"({constraint}) && !({IS_DAGMAN})"
        names = {*GROUPED_BY, *(name.key for name in references(others))}  # it tests the groups too, by these alone
        with logged_in(self._token_file):
            found = self._schedd.query(others, sorted(names), limit=MAX_ADS, opts=htcondor2.QueryOpt.GroupBy)
        counts = {text(group, "jobids").partition(" ")[0]: whole(group, "jobcount") for group in as_ads(found)}
        table = "; ".join(f"j{name.replace('.', '_')} = true" for name in counts)
        chosen = f'[{table}][strcat("j", ClusterId, "_", ProcId)] =?= true'
        return JobSelection(f"{chosen} || (({constraint}) && {IS_DAGMAN})", counts)

    def jobs(self, selection: JobSelection, names: Collection[str] = ()) -> list[Ad]:
        counts = selection.counts or {}
        with logged_in(self._token_file):
            found = self._schedd.query(selection.constraint, [*JOB_ATTRIBUTES, *names], limit=MAX_ADS + len(counts))
        jobs = as_ads(found)
        for job in jobs:
            job[STANDS_FOR] = str(counts.get(job_id(job), 1))
        return jobs

    def queue(self, constraint: str, names: Collection[str], large: bool = False) -> tuple[list[Ad], JobSelection]:
        if not large and len(jobs := self.jobs(JobSelection(constraint), names)) < MAX_ADS:
            return jobs, JobSelection(constraint)
        selection = self.select(constraint)
        return self.jobs(selection, names), selection

    def history(self, constraint: str, limit: int, since: int = 0) -> list[Ad]:
        """A helper process reads it backwards, and stops at `since`."""
        stop = f"CompletionDate > 0 && CompletionDate < {since}" if since else None
        with logged_in(self._token_file):
            return as_ads(self._schedd.history(constraint, JOB_ATTRIBUTES, match=limit, since=stop))


def named_by(ads: Iterable[Ad]) -> set[str]:
    """What these ads' expressions may look for in the other side of a match."""
    expressions = {value for ad in ads for value in ad.values()}
    names = {name.key for value in expressions for name in references(value) if name.scope != "my"}
    return {name for name in names if not is_private(name)}


def pool_ads(collector: DaemonAddress, jobs: list[Ad]) -> list[Ad]:
    """What is needed to judge these jobs. The collector adds whatever the expressions that it sends refer to."""
    import htcondor2

    def ask(member: str, names: Iterable[str], constraint: str = "true") -> list[Ad]:
        with logged_in(collector.token_file):
            client = htcondor2.Collector(collector.address or None)
            return as_ads(client.query(getattr(htcondor2.AdType, member), constraint, list(names)))

    named = named_by(jobs)
    requested = {name.removeprefix("request") for name in named if name.startswith("request")}
    slots = ask("Startd", {*SLOT_ATTRIBUTES, *ON_DEMAND, *named, *(f"totalslot{name}" for name in requested)})
    # Whole ads show what a health check says, what a misspelt name may have meant, and the GPUs that are in use.
    lasting = [slot for slot in slots if not flag(slot, "dynamicslot") and "name" in slot]
    unused = [slot for slot in lasting if not whole(slot, "numdynamicslots") and "remoteuser" not in slot]
    chosen = [*unused[:MAX_WHOLE_SLOTS], *lasting[:: len(lasting) // MAX_WHOLE_SLOTS + 1]]
    tests = [f"member(Name, {{{','.join(quote(text(slot, 'name')) for slot in chosen)}}})"]
    tests += ["TotalSlotGPUs > 0"] * any("requiregpus" in job for job in jobs)
    if slots:
        slots += ask("Startd", (), " || ".join(tests))
    daemons = [
        ad
        for member, names in DAEMON_ATTRIBUTES.items()
        for ad in ask(member, ("MyType", "Name", "Machine", "LastHeardFrom", *names))
    ]
    return [*{slot.get("name"): slot for slot in slots}.values(), *daemons]


def unasked(pool: Iterable[Ad], names: Collection[str]) -> set[str]:
    """Attributes of jobs that the slots read, and that were not fetched."""
    policies = [ad for ad in pool if "requirements" in ad]
    own = set.intersection(*map(set, policies)) if policies else set()
    expressions = {value for ad in policies for value in ad.values()}
    read = {name for value in expressions for name in references(value)}
    wanted = {name.key for name in read if name.scope == "target" or (not name.scope and name.key not in own)}
    return {name for name in wanted.difference(map(str.lower, (*JOB_ATTRIBUTES, *names))) if not is_private(name)}


def local_settings(schedd_is_local: bool) -> dict[str, str]:
    """Limits are the negotiator's, and are taken only if it runs here."""
    import htcondor2

    negotiates = "NEGOTIATOR" in str(htcondor2.param.get("DAEMON_LIST", "")).upper()
    names = [name for name in htcondor2.param if _SETTINGS.fullmatch(name)] if schedd_is_local else []
    values = ((name.upper(), str(htcondor2.param.get(name, ""))) for name in names)
    return {name: value for name, value in values if value and (negotiates or name == "FLOCK_TO")}


def queue_text(schedd: DaemonAddress, names: Collection[str], large: bool, dags_since: int) -> tuple[str, str]:
    """The queue, and the DAGs and their nodes that have ended badly since then."""
    client = ScheddClient(schedd)
    jobs, past = client.queue("true", names, large)[0], []
    with contextlib.suppress(ConnectionRefusedError):  # a schedd need not keep a history
        failed = f"({IS_DAGMAN} || DAGManJobId isnt undefined) && JobStatus == 4 && ExitCode isnt 0"
        past = client.history(failed, MAX_ADS // 10, dags_since)
    return long_text(jobs), long_text(past)


def judged(
    collector: DaemonAddress,
    texts: dict[str, tuple[str, str]],
    names: Collection[str],
    local: Collection[str],
    now: int,
) -> tuple[dict[str, Queue], set[str]]:
    """Each schedd's queue; or none, and the further attributes to fetch first."""
    jobs = {name: from_text(queued) for name, (queued, _) in texts.items()}
    idle = [job for own in jobs.values() for job in own if job.get("jobstatus") == "1"]
    ads = pool_ads(collector, idle) if idle else []
    if more := unasked(ads, names):
        return {}, more
    queues, shared = {}, Pool(ads, now)
    for name, (_, past) in texts.items():
        shared.settings = local_settings(name in local)
        known = ScheddJobs(shared, jobs[name])
        queues[name] = queue_of(known, name, known.queued)
        queues[name].groups[:0] = _failures(known, name, from_text(past))
    return queues, set()


def _failures(known: ScheddJobs, schedd: str, past: list[Ad]) -> Iterator[Answer]:
    for _, family in list(failed_dags(past))[:MAX_FAILED_DAGS]:
        yield from (answer for answer in queue_of(known, schedd, family, whole_queue=False).groups if answer.dag)


def saved_queue(collector: DaemonAddress, schedd: DaemonAddress) -> tuple[str, str]:
    """The jobs, and the ads that they are judged against, as files for `analyze` and `why --from`."""
    client = ScheddClient(schedd)
    jobs, selection = client.queue("true", ())
    ads = pool_ads(collector, jobs)
    if more := unasked(ads, ()):
        jobs = client.jobs(selection, more)
    return long_text(jobs), long_text(ads)

"""A schedd's log and its shadows' log, read together: which job ran where, and whose it was."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count

from condor_triage.diagnosis.evidence import lines, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.outcomes import JOB_OFFERED
from condor_triage.diagnosis.spans.storms import HOUR, Bar
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence

JOINS = (SHADOW_STARTED, JOB_OFFERED)
"""What a rule must consult to use an AccessPoint."""
MANY_USERS = 10
"""With this many at work, the trouble of one is not the pool's."""
_NO_DIGITS = str.maketrans("", "", "0123456789")


def cluster_of(job: str) -> str:
    return job.partition(".")[0]


@dataclass
class AccessPoint:
    host: str
    instance: str
    schedd: Log
    shadow: Log
    """Either may be empty."""

    def subject(self, daemon: str) -> str:
        return f"{daemon}@{self.instance}" if self.instance else daemon

    @property
    def through(self) -> int:
        return max(self.schedd.through, self.shadow.through)

    def events(self, signature: Signature, start: int, end: int = END_OF_TIME) -> Series:
        return self.log_of(signature)[signature].between(start, end)

    def lines(self, signatures: Iterable[Signature], start: int, end: int) -> list[Evidence]:
        """The first line of each."""
        return [line for kind in signatures for line in lines(self.log_of(kind), self.events(kind, start, end))]

    def usual_per_hour(self, *signatures: Signature, before: int) -> float | None:
        """Of the commonest, as the two logs tell of the same events."""
        rates = [self.log_of(signature).usual_per_hour(signature, before) for signature in signatures]
        return max((rate for rate in rates if rate is not None), default=None)

    def starts(self, start: int, end: int = END_OF_TIME) -> int:
        """A reused shadow starts jobs that only ShadowLog shows."""
        return max(self.log_of(signature)[signature].count_rows(start, end) for signature in JOINS)

    def starts_per_hour(self, since: int) -> float:
        series = max(self.schedd[SHADOW_STARTED], self.shadow[JOB_OFFERED], key=lambda item: len(item.times))
        since = max(since, series.times[0]) if series else since
        return self.starts(since) * HOUR / max(self.through - since, 600)

    def bar(self, view: View, *signatures: Signature) -> Bar:
        """The thresholds of a rule that counts these events against job starts."""
        if any(is_excerpt_of(view, log, log[kind]) for kind in signatures if (log := self.log_of(kind))[kind]):
            return Bar(view.thresholds["count"] / 2, view.thresholds["hourly_count"])
        usual = self.usual_per_hour(*signatures, before=view.since)
        return Bar.of(view.thresholds, usual, self.starts_per_hour(view.since))

    def owner(self, job: str) -> str:
        cluster = cluster_of(job)
        return self._recent_owners.get(cluster) or self._all_owners.get(cluster, "")

    def owners(self, events: Series) -> Counter[str]:
        return Counter(map(self.owner, events.column("job")))

    def is_one_users_trouble(self, events: Series) -> bool:
        """Nearly all of it falls on one user while many others are at work."""
        at_work = self.events(SHADOW_STARTED, events.times[0] - HOUR, events.times[-1]).column("owner")
        [(owner, jobs)] = self.owners(events).most_common(1)
        return bool(owner) and jobs >= 0.7 * len(events.times) and len(set(at_work)) >= MANY_USERS

    def nodes(self, events: Series) -> list[str]:
        """For each row, the node of its job and shadow, or with no pid of the job's last run. Empty if unknown."""
        jobs = set(events.column("job")) - {""}
        nodes: dict[tuple[str, str], str] = {}
        for signature in JOINS if jobs else ():
            starts = self.log_of(signature)[signature]
            for row in map(starts.row, compress(count(), map(jobs.__contains__, starts.column("job")))):
                job, pid, node = (row.fields[name] for name in ("job", "pid", "node"))
                nodes[job, pid] = nodes[job, ""] = node
        return [nodes.get(run, "") for run in zip(events.column("job"), events.column("pid"), strict=True)]

    def nodes_to_blame(self, events: Series) -> list[str]:
        """The nodes, if the events happened on a few only."""
        tally = Counter(filter(None, self.nodes(events)))
        at_work = {
            node
            for kind in JOINS
            for node in self.events(kind, events.times[0] - HOUR, events.times[-1]).column("node")
        }
        few = worst(tally)[: len(at_work) // 2]
        return few if few and sum(map(tally.__getitem__, few)) >= 0.8 * tally.total() else []

    def log_of(self, signature: Signature) -> Log:
        return self.schedd if "schedd" in signature.daemons else self.shadow

    @cached_property
    def _recent_owners(self) -> dict[str, str]:
        return self._owners(self.through - 2 * HOUR)

    @cached_property
    def _all_owners(self) -> dict[str, str]:
        return self._owners(0)

    def _owners(self, since: int) -> dict[str, str]:
        """By cluster. A shadow is only reused for the same user, so its pid names the owner of its later jobs."""
        started, offered = self.events(SHADOW_STARTED, since), self.events(JOB_OFFERED, since)
        owners = started.column("owner")
        by_pid = dict(zip(started.column("pid"), owners, strict=True))
        by_cluster = dict(
            zip(map(cluster_of, offered.column("job")), map(by_pid.get, offered.column("pid")), strict=True)
        )
        by_cluster.update(zip(map(cluster_of, started.column("job")), owners, strict=True))
        return {cluster: user_name(owner) for cluster, owner in by_cluster.items() if cluster and owner}


def access_points(view: View) -> list[AccessPoint]:
    logs = {(log.host, log.instance, log.daemon): log for log in view.logs("schedd", "shadow")}
    return [
        AccessPoint(
            host, instance, *(logs.get((host, instance, kind)) or Log(host, "", kind) for kind in ("schedd", "shadow"))
        )
        for host, instance in sorted({key[:2] for key in logs})
    ]


def hits_same_user(cause: Finding, effect: Finding) -> bool:
    """For a Consequence: the effect's worst-hit user is among the cause's, as far as both know."""
    users, worst_hit = cause.culprits.get("user"), effect.culprits.get("user", [])[:1]
    return not users or all(user in users for user in worst_hit)


def lost_their_nodes(_cause: Finding, effect: Finding) -> bool:
    """For a Consequence: shadows gave up for want of a connection."""
    return any(word in effect.facts.get("reason", "") for word in ("no longer talk", "onnect"))


def once_per_job(*sources: Series, within: int = 30) -> Series:
    """One row for what several lines tell of one job, with the first value that any gives for each field."""
    merged = Series()
    for source in sources:
        merged.merge(Series(source.times, source.counts, source.fields))
    columns = merged.fields.values()
    kept: list[int] = []
    seen: dict[tuple[str, str], int] = {}
    jobs, pids = merged.column("job"), merged.column("pid")
    for index, (time, job, pid) in enumerate(zip(merged.times, jobs, pids, strict=True)):
        # A job can fail twice in a second, under two shadows. Some lines name only the job, some only the pid.
        first = seen.get((job, pid))
        for partial in (seen.get((job, "")), seen.get(("", pid))):
            if first is None and partial is not None and jobs[partial] in ("", job) and pids[partial] in ("", pid):
                first = partial
        if first is None or time - merged.times[first] > within:
            kept.append(index)
            first = index
        for column in columns:
            column[first] = column[first] or column[index]
        seen[job, pid] = seen[job, ""] = seen["", pid] = first
        seen.pop(("", ""), None)
    unique = merged.pick(kept)
    unique.counts = [1] * len(kept)
    return unique


def commonest_reason(events: Series) -> str:
    """An example of the commonest `reason`, taking those that differ only in digits as one."""
    reasons = list(filter(None, events.column("reason")))
    shapes = [reason.translate(_NO_DIGITS) for reason in reasons]
    return reasons[shapes.index(worst(Counter(shapes))[0])] if any(shapes) else ""

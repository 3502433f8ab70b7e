"""Each run of a job on a node, whether it ended badly soon after its start, and how like work fares elsewhere."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress, count, repeat
from operator import attrgetter, itemgetter
from typing import NamedTuple

from condor_triage.diagnosis.joins.access_points import JOINS, AccessPoint, cluster_of
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.spans.episodes import Episode
from condor_triage.diagnosis.view import View

DAY = 86400
HELD = "were held"
# The more telling of two lines about one run comes later.
ENDINGS = {
    outcomes.SHADOW_FAILED[0]: "could not be run",
    outcomes.JOB_EVICTED: "were evicted",
    outcomes.JOB_FAILED[0]: "failed",
    outcomes.JOB_REFUSED: "were refused",
    outcomes.SHADOW_EXCEPTED: "ended in an exception",
    outcomes.STARTER_VANISHED: "lost their starter",
    outcomes.STARTER_ERROR: "could not be started",
    outcomes.JOB_HELD_BY_SHADOW: HELD,
}
_started = attrgetter("started")


class Run(NamedTuple):
    started: int
    node: str
    job: str
    failed: int | None
    """When, if it was soon after the start."""
    how: str


class Work:
    """The runs of one access point."""

    def __init__(self, point: AccessPoint, view: View) -> None:
        self.point, self._since, self._short = point, view.since, int(view.thresholds["short_run"])

    def nodes_in_trouble(self, since: int, least: float) -> set[str]:
        """Nodes that lately lost a job, and most of those before it. This runs all day, so it is cheap."""
        if not (news := self._ended_jobs(since)):
            return set()
        found, ended = set(), self._ended_jobs(since - self._short)
        for starts in (self.point.log_of(signature)[signature] for signature in JOINS):
            first = bisect_left(starts.times, since - self._short)
            times, nodes, jobs = starts.times[first:], starts.column("node")[first:], starts.column("job")[first:]
            rows: dict[str, list[int]] = {node: [] for node in compress(nodes, map(news.__contains__, jobs))}
            for row in compress(count(), map(rows.__contains__, nodes)):
                rows[nodes[row]].append(row)
            for node, own in rows.items():
                ends = list(map(ended.get, map(jobs.__getitem__, own)))
                if _on_a_losing_streak(ends, round(least)) and not _is_one_wave(ends, [times[row] for row in own]):
                    found.add(node)
        return found

    def _ended_jobs(self, since: int) -> dict[str, int]:
        """When each first did."""
        ended: dict[str, int] = {}
        for signature in ENDINGS:
            if series := self.point.log_of(signature)[signature]:
                first = bisect_left(series.times, since)
                for job, time in zip(series.column("job")[first:], series.times[first:], strict=True):
                    ended[job] = min(time, ended.get(job, time))
        return ended

    def runs_on(self, nodes: set[str]) -> list[Run]:
        return self._runs(nodes, self._since - self._short)

    def elsewhere(self, node: str, job: str, episode: Episode, takes: int) -> tuple[int, bool]:
        """On how many other nodes work like this job's runs well, and whether that work is of its own cluster.

        A run has gone well once it has outlived the seconds that a failure `takes`, twice over.
        """
        settled = (self.point.shadow.through or self.point.through) - 2 * takes - 5
        cluster, owner = cluster_of(job), self.point.owner(job)
        # In a pool full of long jobs nothing starts anywhere else for hours, and the past must do.
        for back in (2, DAY):
            groups = self._all_groups if back == DAY else self._recent_groups
            for group in (cluster, f"@{owner}"):
                runs = _between(groups.get(group, []), episode.started - back, episode.last_seen)
                if (good := self._good_nodes(runs, node, settled)) is not None:
                    return good, group == cluster
        return 0, False

    def is_everywhere(self, node: str, how: str, episode: Episode) -> bool:
        """Most of the other nodes that start jobs lose some in the same way."""
        others = [
            run for run in _between(self._recent_runs, episode.started - 2, episode.last_seen) if run.node != node
        ]
        starts = Counter(run.node for run in others)
        alike = Counter(run.node for run in others if run.failed and run.how == how)
        return sum(lost >= max(starts[name] / 4, 2) for name, lost in alike.items()) > len(starts) / 2

    @staticmethod
    def _good_nodes(runs: Sequence[Run], node: str, settled: int) -> int | None:
        """None if they ran nowhere else; 0 if they fail on too many nodes for this one to be blamed."""
        others = [run for run in runs if run.node != node and (run.failed or run.started < settled)]
        if not others:
            return None
        starts, failures = Counter(run.node for run in others), Counter(run.node for run in others if run.failed)
        bad = sum(lost >= starts[name] / 4 for name, lost in failures.items())
        good = len(starts) - bad
        return good if bad < good and bad <= 1 + 0.15 * good else 0

    @cached_property
    def _recent_runs(self) -> list[Run]:
        return self._runs(None, self._since - self._short)

    @cached_property
    def _recent_groups(self) -> Mapping[str, list[Run]]:
        return self._grouped(self._recent_runs)

    @cached_property
    def _all_groups(self) -> Mapping[str, list[Run]]:
        return self._grouped(self._runs(None, 0))

    def _grouped(self, runs: list[Run]) -> Mapping[str, list[Run]]:
        """By cluster, and by @owner."""
        groups = defaultdict(list)
        for run in runs:
            groups[cluster_of(run.job)].append(run)
            if owner := self.point.owner(run.job):
                groups[f"@{owner}"].append(run)
        return groups

    def _runs(self, wanted: set[str] | None, since: int) -> list[Run]:
        starts: dict[tuple[str, str], tuple[int, str]] = {}
        for signature in JOINS:
            series = self.point.log_of(signature)[signature]
            times, jobs, pids, nodes = series.times, *map(series.column, ("job", "pid", "node"))
            first = bisect_left(times, since)
            chosen = repeat(True) if wanted is None else map(wanted.__contains__, nodes[first:])
            for row in compress(range(first, len(times)), chosen):
                starts[jobs[row], pids[row]] = (times[row], nodes[row])
        failures, runs = self._failures({job for job, _ in starts}, since), []
        for (job, pid), (started, node) in starts.items():
            # Under syslog a shadow's lines have no prefix, and so no pid.
            failed, how = failures.get((job, pid)) or failures.get((job, "")) or (0, "")
            if job:
                runs.append(Run(started, node, job, failed if 0 <= failed - started + 2 <= self._short else None, how))
        return sorted(runs, key=itemgetter(0, 1, 2))

    def _failures(self, jobs: set[str], since: int) -> dict[tuple[str, str], tuple[int, str]]:
        """When and how, by job and shadow."""
        holds = self.point.events(outcomes.JOB_HELD[0], since)
        failures, held = {}, dict(zip(holds.column("job"), holds.times, strict=True))
        for signature, how in ENDINGS.items():
            series = self.point.events(signature, since)
            rows = zip(series.times, *map(series.column, ("job", "pid", "how")), strict=True)
            for time, job, pid, detail in compress(rows, map(jobs.__contains__, series.column("job"))):
                # Newer shadows log a hold as an eviction.
                failures[job, pid] = (time, HELD if abs(held.get(job, 0) - time) <= 5 else detail or how)
        return failures


def _is_one_wave(ends: list[int | None], starts: list[int]) -> bool:
    """A node that worked lost its jobs together, and none that it took afterwards."""
    return not ends[0] and max(compress(starts, ends)) < min(filter(None, ends))


def _on_a_losing_streak(ends: list[int | None], length: int) -> bool:
    """Three quarters of some `length` runs in a row were lost, or of the first few: it may have begun earlier."""
    lost = list(map(bool, ends))
    return any(
        sum(last := lost[max(end - length + 1, 0) : end + 1]) >= 0.75 * len(last) for end in compress(count(), lost)
    )


def _between(runs: list[Run], start: int, end: int) -> list[Run]:
    return runs[bisect_left(runs, start, key=_started) : bisect_right(runs, end, key=_started)]

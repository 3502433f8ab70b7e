"""How like work fares on each node, to tell a bad node from bad jobs."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from condor_triage.diagnosis.joins.access_points import AccessPoint
from condor_triage.diagnosis.timeline.job_runs import Ending, Run, cluster_of
from condor_triage.diagnosis.timeline.series import Series

BAD_SHARE = 0.25
"""A node that loses this share of some work does not run it well."""
STRAY_BAD_NODES = 0.15
"""Work that fails on one more node than this share of the good ones is at fault itself."""
SUSPECTS_PER_GOOD_NODE = 4
"""Work that fails on more nodes than this for each one where it runs is simply hard to please."""
TimesByNode = Mapping[str, Sequence[int]]


@dataclass
class Tally:
    """By node."""

    starts: Counter[str]
    lost: Counter[str]

    def good_nodes(self, node: str, suspects: Set[str]) -> int | None:
        """None if the work ran nowhere else; 0 if it fails on too many nodes for this one to be blamed."""
        others = self.starts.keys() - {node}
        if not others:
            return None
        bad = {name for name in others if self.lost[name] >= BAD_SHARE * self.starts[name]}
        good, stray = len(others) - len(bad), len(bad - suspects)
        convincing = stray < good and stray <= 1 + STRAY_BAD_NODES * good and len(bad) <= SUSPECTS_PER_GOOD_NODE * good
        return good if convincing else 0


class StartTimes:
    """When some runs started on each node. A storm has a suspect for each node, and each is tried in its own window."""

    def __init__(self, runs: Series, owner_of: Callable[[str], str]) -> None:
        self._runs, self._owner_of = runs, owner_of

    @cached_property
    def of_all(self) -> TimesByNode:
        return self.grouped(["all"] * len(self._runs.times))["all"]

    @cached_property
    def by_cluster(self) -> Mapping[str, TimesByNode]:
        return self.grouped(map(cluster_of, self._runs.column("job")))

    @cached_property
    def by_owner(self) -> Mapping[str, TimesByNode]:
        owners = {cluster: self._owner_of(cluster) for cluster in self.by_cluster}
        return self.grouped(map(owners.get, map(cluster_of, self._runs.column("job"))))

    def grouped(self, groups: Iterable[str | None]) -> Mapping[str, TimesByNode]:
        """From the group of each run."""
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for group, node, time in zip(groups, self._runs.column("node"), self._runs.times, strict=True):
            if group and node:
                found[group][node].append(time)
        return found


class LikeWork:
    """The runs that an access point has started since some time, and those of them that it lost."""

    def __init__(self, point: AccessPoint, lost: list[Run], since: int) -> None:
        self._point, self._since = point, since
        self._lost_runs = lost = sorted(lost, key=attrgetter("started"))
        columns = {"job": [run.job for run in lost], "node": [run.node for run in lost]}
        self._lost = StartTimes(Series([run.started or 0 for run in lost], [1] * len(lost), columns), point.owner)
        self._starts: dict[int, StartTimes] = {}

    def tally(self, cluster: str, whole_owner: bool, start: int, end: int, settled: int) -> Tally:
        """Of the cluster's runs, or all of its owner's. One that is younger than `settled` counts only if lost."""
        started, lost = (
            times.by_owner[self._point.owner(cluster)] if whole_owner else times.by_cluster[cluster]
            for times in (self._started(start, end), self._lost)
        )
        tally = Tally(_count(started, start, min(end, settled)), _count(lost, start, end))
        young = _count(lost, max(start, settled + 1), end)
        tally.starts.update({node: young[node] for node in tally.lost})
        return tally

    def is_everywhere(self, run: Run, node: str, start: int, end: int) -> bool:
        """Most of the other nodes that start jobs lose some in the same way."""
        starts = _count(self._started(start, end).of_all, start, end)
        alike = _count(self._lost_by_way[_way(run)], start, end)
        others = starts.keys() - {node}
        return sum(alike[name] >= max(BAD_SHARE * starts[name], 2) for name in others & alike.keys()) > len(others) / 2

    @cached_property
    def _lost_by_way(self) -> Mapping[str, TimesByNode]:
        return self._lost.grouped(map(_way, self._lost_runs))

    def _started(self, start: int, end: int) -> StartTimes:
        series = self._point.fuller_starts(start, end)
        if id(series) not in self._starts:
            self._starts[id(series)] = StartTimes(series.between(self._since), self._point.owner)
        return self._starts[id(series)]


def _way(run: Run) -> str:
    return f"{run.ending} {run.detail}" if run.ending == Ending.FAILED else run.ending


def _count(times: TimesByNode, start: int, end: int) -> Counter[str]:
    return +Counter({node: bisect_right(own, end) - bisect_left(own, start) for node, own in times.items()})

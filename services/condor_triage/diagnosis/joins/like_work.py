"""How like work fares on each node, to tell a bad node from bad jobs."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from condor_triage.diagnosis.joins.access_points import AccessPoint
from condor_triage.diagnosis.timeline.job_runs import Ending, Run, cluster_of

BAD_SHARE = 0.25
"""A node that loses this share of some work does not run it well."""
STRAY_BAD_NODES = 0.15
"""Work that fails on one more node than this share of the good ones is at fault itself."""
SUSPECTS_PER_GOOD_NODE = 4
"""Work that fails on more nodes than this for each one where it runs is simply hard to please."""


@dataclass
class Tally:
    """By node."""

    starts: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)

    def good_nodes(self, node: str, suspects: Set[str]) -> int | None:
        """None if the work ran nowhere else; 0 if it fails on too many nodes for this one to be blamed."""
        others = self.starts.keys() - {node}
        if not others:
            return None
        bad = {name for name in others if self.lost[name] >= BAD_SHARE * self.starts[name]}
        good, stray = len(others) - len(bad), len(bad - suspects)
        convincing = stray < good and stray <= 1 + STRAY_BAD_NODES * good and len(bad) <= SUSPECTS_PER_GOOD_NODE * good
        return good if convincing else 0


class Outcomes:
    """Of the runs that an access point started in some time. One that is younger than `settled` counts only if lost."""

    def __init__(
        self, point: AccessPoint, lost: list[Run], start: int, end: int, settled: int, wanted: Set[str]
    ) -> None:
        """Only the `wanted` clusters, and their owners, can be asked for."""
        self._point, self._settled, self._wanted = point, settled, wanted
        self._lost = [run for run in lost if start <= (run.started or 0) <= end]
        self._starts = point.started(start, end)
        self._clusters = list(map(cluster_of, self._starts.between(start, settled).column("job")))

    @cached_property
    def by_cluster(self) -> dict[str, Tally]:
        return self._tallies({cluster: cluster for cluster in self._wanted})

    @cached_property
    def by_owner(self) -> dict[str, Tally]:
        owners = set(map(self._point.owner, self._wanted)) - {""}
        clusters = {*self._clusters, *(cluster_of(run.job) for run in self._lost)}
        return self._tallies(
            {cluster: owner for cluster in clusters if (owner := self._point.owner(cluster)) in owners}
        )

    def _tallies(self, group_of: dict[str, str]) -> dict[str, Tally]:
        tallies: dict[str, Tally] = defaultdict(Tally)
        groups = list(map(group_of.get, self._clusters))
        for group, node in compress(zip(groups, self._starts.column("node"), strict=False), groups):
            if group and node:
                tallies[group].starts[node] += 1
        for run in self._lost:
            if group := group_of.get(cluster_of(run.job)):
                tallies[group].lost[run.node] += 1
                tallies[group].starts[run.node] += (run.started or 0) > self._settled
        return tallies

    def is_everywhere(self, node: str, ending: Ending, detail: str) -> bool:
        """Most of the other nodes that start jobs lose some in the same way."""
        alike = Counter(
            run.node for run in self._lost if run.ending == ending and (ending != Ending.FAILED or run.detail == detail)
        )
        starts = Counter(self._starts.column("node"))
        others = starts.keys() - {node, ""}
        return sum(alike[name] >= max(BAD_SHARE * starts[name], 2) for name in others & alike.keys()) > len(others) / 2

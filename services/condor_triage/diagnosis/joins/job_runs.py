"""How like work fares on each node, to tell a bad node from bad jobs."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field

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

    def __init__(self, point: AccessPoint, lost: list[Run], start: int, end: int, settled: int) -> None:
        self._lost = [run for run in lost if start <= (run.started or 0) <= end]
        starts = point.started(start, min(end, settled))
        counts = Counter(zip(map(cluster_of, starts.column("job")), starts.column("node"), strict=True))
        counts.update((cluster_of(run.job), run.node) for run in self._lost if (run.started or 0) > settled)
        losses = Counter((cluster_of(run.job), run.node) for run in self._lost)
        self.by_cluster: dict[str, Tally] = defaultdict(Tally)
        self.by_owner: dict[str, Tally] = defaultdict(Tally)
        self._starts = Counter(point.started(start, end).column("node"))
        for (cluster, node), started in (counts | losses).items():
            owner = point.owner(cluster)
            for tally in (self.by_cluster[cluster], self.by_owner[owner] if owner else Tally()):
                tally.starts[node] += started
                tally.lost[node] += losses[cluster, node]

    def is_everywhere(self, node: str, ending: Ending, detail: str) -> bool:
        """Most of the other nodes that start jobs lose some in the same way."""
        alike = Counter(
            run.node for run in self._lost if run.ending == ending and (ending != Ending.FAILED or run.detail == detail)
        )
        others = self._starts.keys() - {node}
        return sum(alike[name] >= max(BAD_SHARE * self._starts[name], 2) for name in others) > len(others) / 2

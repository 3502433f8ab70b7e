"""A schedd's log and its shadows' log, read together: which job ran where, whose it was, and how it ended."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter
from typing import Any

from condor_triage.diagnosis.causes import Component
from condor_triage.diagnosis.evidence import lines, user_name, worst
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.outcomes import JOB_OFFERED
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.spans.storms import HOUR, Bar, storms
from condor_triage.diagnosis.timeline.job_runs import Ending, JobRuns, Run, cluster_of, log_with
from condor_triage.diagnosis.timeline.log import Log, subject_of
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import CulpritType, Evidence

MANY_USERS = 10
"""With this many at work, the trouble of one is not the pool's."""
ONE_USERS_SHARE = 0.7
FEW_NODES_SHARE = 0.8
"""So much of some trouble must fall on one user, or on half the nodes or fewer, to be theirs."""
MAJORITY = 0.51
EXCERPT_SHARE = 0.5
"""Of a storm's count is enough in a few lines that someone picked out."""
SHORTEST_SAMPLE = 600
"""A rate of starts is taken over at least this long, so that one wave does not pass for a busy pool."""
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ALL_ENDINGS = frozenset(Ending)
_ended = attrgetter("ended")


@dataclass(slots=True)
class AccessPoint:
    host: str
    instance: str
    schedd: Log
    shadow: Log
    """Either may be empty."""
    table: JobRuns

    @property
    def runs(self) -> JobRuns:
        self.table.update(self.schedd, self.shadow)
        return self.table

    @property
    def _starts(self) -> tuple[Series, Series]:
        return self.schedd[SHADOW_STARTED], self.shadow[JOB_OFFERED]

    def lost(self, since: int, *endings: Ending) -> list[Run]:
        """The runs that ended badly, or in one of these ways, though nobody here asked for it."""
        wanted = frozenset(endings) or _ALL_ENDINGS
        return [run for run in self.runs.between(since) if run.ending in wanted and run.order is None]

    def subject(self, daemon: str) -> str:
        return subject_of(daemon, self.instance)

    def part(self, name: str, user: str = "") -> Component:
        """The `credentials` or `holds` of one user's jobs here, or of anyone's."""
        return Component(self.host, f"{name}:{user}")

    @property
    def through(self) -> int:
        return max(self.schedd.through, self.shadow.through)

    def log_of(self, signature: Signature) -> Log:
        return log_with(signature, self.schedd, self.shadow)

    def events(self, signature: Signature, start: int, end: int = END_OF_TIME) -> Series:
        return self.log_of(signature)[signature].between(start, end)

    def lines(self, signatures: Iterable[Signature], start: int, end: int) -> list[Evidence]:
        """The first line of each."""
        return [line for kind in signatures for line in lines(self.log_of(kind), self.events(kind, start, end))]

    def lines_of(self, signatures: Iterable[Signature], runs: Sequence[Run]) -> list[Evidence]:
        """For each signature, the first line that is about one of these runs."""
        shadows = defaultdict(set)
        for run in runs:
            shadows[run.job].add(run.pid)

        def is_about_them(text: str) -> bool:
            numbers = {"", *_NUMBER.findall(text)}
            return any(not numbers.isdisjoint(shadows[job]) for job in numbers & shadows.keys())

        found = []
        for signature in signatures:
            events = self.events(signature, runs[0].ended - 1, runs[-1].ended + 1)
            events.lines = [line for line in events.lines if is_about_them(line.sample.text)]
            found += lines(self.log_of(signature), events)
        return found

    def starts(self, start: int, end: int = END_OF_TIME) -> int:
        by_schedd, by_shadow = self._starts
        return max(by_schedd.count_rows(start, end), by_shadow.count_rows(start, end))

    def last_start(self, until: int) -> int:
        return max(series.last_time(until) or 0 for series in self._starts)

    def started(self, start: int, end: int = END_OF_TIME) -> Series:
        """The starts, with `job`, `pid` and `node`."""
        return self.fuller_starts(start, end).between(start, end)

    def fuller_starts(self, start: int, end: int) -> Series:
        """All starts in the log that knows more of this time. Under syslog ShadowLog has no ids."""
        by_schedd, by_shadow = self._starts
        has_ids = any(by_shadow.column("job")[-1:])
        knows_more = has_ids and by_shadow.count_rows(start, end) >= by_schedd.count_rows(start, end)
        return by_shadow if knows_more or not by_schedd else by_schedd

    def starts_per_hour(self, since: int) -> float:
        series = max(self._starts, key=lambda item: len(item.times))
        since = max(since, series.times[0]) if series else since
        return self.starts(since) * HOUR / max(self.through - since, SHORTEST_SAMPLE)

    def nodes_at_work(self, start: int, end: int = END_OF_TIME) -> set[str]:
        by_schedd, by_shadow = (series.only("node").between(start, end).column("node") for series in self._starts)
        return {*by_schedd, *by_shadow} - {""}

    def bar(self, view: View, *signatures: Signature) -> Bar:
        """The thresholds of a rule that counts these events against job starts."""
        if any(is_excerpt_of(view, log, log[kind]) for kind in signatures if (log := self.log_of(kind))[kind]):
            return Bar(EXCERPT_SHARE * view.thresholds["count"], view.thresholds["hourly_count"])
        # The two logs tell of the same events, so the commonest gives the usual rate.
        rates = [self.log_of(signature).usual_per_hour(signature, view.since) for signature in signatures]
        usual = max((rate for rate in rates if rate is not None), default=None)
        return Bar.of(view.thresholds, usual, self.starts_per_hour(view.since))

    def storms(self, runs: list[Run], bar: Bar) -> list[Span[list[Run]]]:
        """From runs in the order of their end."""
        found = storms(Series.of(map(_ended, runs)), bar, self.through)
        return [Span(**storm.times, events=ended_in(runs, storm)) for storm in found]

    def owner(self, job: str) -> str:
        return user_name(self.runs.owners.get(cluster_of(job), ""))

    def owners(self, jobs: Iterable[str]) -> Counter[str]:
        """How many of the jobs each has. A job counts once, however often it is named."""
        owners: Counter[str] = Counter()
        for cluster, count in Counter(map(cluster_of, set(jobs))).items():
            owners[self.owner(cluster)] += count
        return owners

    def users_at_work(self, span: Span[Any]) -> set[str]:
        return set(self.events(SHADOW_STARTED, span.started - HOUR, span.last_seen).column("owner"))

    def nodes_to_blame(self, nodes: Iterable[str], span: Span[Any]) -> list[str]:
        """From the node of each failure: the worst, if the failures happened on a few only."""
        tally = Counter(filter(None, nodes))
        suspects = ranked(tally)[: len(self.nodes_at_work(span.started - HOUR, span.last_seen)) // 2]
        shares = enumerate(accumulate(tally[node] / tally.total() for node in suspects), 1)
        return next((suspects[:few] for few, share in shares if share >= FEW_NODES_SHARE), [])

    def node_of_jobs(self) -> dict[str, str]:
        """Where each last ran."""
        starts = self.started(0)
        return dict(zip(starts.column("job"), starts.column("node"), strict=True))


def access_points(view: View) -> list[AccessPoint]:
    schedds = {(log.host, log.instance): log for log in view.logs("schedd")}
    shadows = {(log.host, log.instance): log for log in view.logs("shadow")}
    return [
        AccessPoint(
            *key,
            schedds.get(key) or Log(key[0], "", "schedd"),
            shadows.get(key) or Log(key[0], "", "shadow"),
            view.timeline.runs.of(*key),
        )
        for key in sorted(schedds | shadows)
    ]


def ended_in(runs: list[Run], span: Span[Any]) -> list[Run]:
    return runs[bisect_left(runs, span.started, key=_ended) : bisect_right(runs, span.last_seen, key=_ended)]


def ranked(tally: Counter[str]) -> list[str]:
    """Like `worst`, but all of them."""
    return sorted(filter(None, +tally), key=lambda name: (-tally[name], name))


def chief_owner(owners: Counter[str], share: float = ONE_USERS_SHARE) -> str:
    """The one user on whom this share of it falls, if there is one."""
    return "".join(worst(owners, share)[:1])


def victims(owners: Counter[str], culprit: str = "") -> dict[CulpritType, list[str]]:
    """For a finding's `affected`."""
    return {"user": [user for user in worst(owners) if user != culprit]}


def commonest_reason(reasons: Iterable[str]) -> str:
    """An example of the commonest, taking those that differ only in digits as one."""
    given = Counter(filter(None, reasons))
    shapes: Counter[str] = Counter()
    for reason, count in given.items():
        shapes[reason.translate(_NO_DIGITS)] += count
    commonest = worst(shapes)[:1]
    return next((reason for reason in given if reason.translate(_NO_DIGITS) in commonest), "")

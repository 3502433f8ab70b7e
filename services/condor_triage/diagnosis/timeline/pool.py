"""Everything that rules can look at, and how each observation adds to it."""

from bisect import bisect_left, insort
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from operator import attrgetter

from condor_triage.diagnosis.hosts.history import HOST_REPORT, Hosts
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.clocks import SourceClock
from condor_triage.diagnosis.timeline.job_runs import RunTables
from condor_triage.diagnosis.timeline.lives import Lives
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.nodes import Nodes
from condor_triage.diagnosis.timeline.queues import QUEUE, QueueHistory
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.messages.log_batch import LINE, LogBatch, LogName
from condor_triage.messages.observations import Gap, Heartbeat
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.snapshot import Snapshot

HORIZON = 9000
"""Seconds of past that are kept: twice the hour that HTCondor takes to notice a hung child, and some more."""
MAX_LAG = 12 * 3600
"""How long evidence waits for a source that is behind."""
FORGET_AFTER = 7 * 86400
PROBE_HORIZON = 1800
MAX_POLLS = 2000
TICK_BREAK = 20
"""Ticks come every 5 s, so a longer pause means that the bus or the correlator was down."""
LEAP = 900
"""Ticks further apart than this may come from a wrong clock as well as after an outage."""
PROBATION = 600
"""For this long after a leap, nothing is forgotten and no offset is measured by the new time."""
PAUSE_AFTER_LEAP = 60
"""After a leap of over MAX_LAG nothing is judged for this long, so that a blink of the clock ends no incident."""
BEHIND = 120
"""A log that is read through less than this long ago is up to date."""

# Triggers that are neither a signature's name nor an ad type.
FAILED_POLL = "failed_poll"
POLL = "poll"
PROBE = "probe"
NODE_LEFT = "node_left"
CLOCK_SET = "clock_set"
_at = attrgetter("at")


@dataclass
class Poll:
    at: int
    error: str
    seconds: float | None
    path: str


@dataclass
class PollHistory:
    daemon: str
    target: str
    host: str
    polls: list[Poll] = field(default_factory=list)

    def since(self, start: int) -> list[Poll]:
        return self.polls[bisect_left(self.polls, start, key=_at) :]


@dataclass
class Source:
    """A sender that promised to be heard from every `interval` seconds."""

    name: str
    host: str
    heard: int
    """By the pool's clock, so that its own may be wrong."""
    interval: int
    stopping: bool = False
    daemons: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    blind_since: int | None = None
    """From when a shipper has named something unreadable, or has vouched for no log."""
    stamp_zone: str = ""


@dataclass
class Timeline:
    now: int = 0
    """The pool's time: the last tick, or without ticks the last record's."""
    ticking: bool = False
    resumed: int = 0
    """When ticks last came again after a break, in which nobody could have been heard."""
    leap: tuple[int, int] | None = None
    """The ticks on either side of the last leap."""
    clocks: dict[str, SourceClock] = field(default_factory=dict)
    logs: dict[str, Log] = field(default_factory=dict)
    ads: dict[str, dict[str, AdHistory]] = field(default_factory=dict)
    """By type, then by name."""
    polls: dict[str, PollHistory] = field(default_factory=dict)
    nodes: Nodes = field(default_factory=Nodes)
    queues: dict[str, QueueHistory] = field(default_factory=dict)
    """By the schedd's name."""
    runs: RunTables = field(default_factory=RunTables)
    own_denials: list[tuple[int, str]] = field(default_factory=list)
    """When a daemon refused our own login, and the collector's address or the schedd's name."""
    probes: dict[str, list[ProbeSample]] = field(default_factory=dict)
    """By host."""
    hosts: Hosts = field(default_factory=Hosts)
    sources: dict[str, Source] = field(default_factory=dict)
    latest: dict[str, int] = field(default_factory=dict)
    """The newest event of each trigger."""
    trimmed: dict[str, int] = field(default_factory=dict)
    """The newest event of each trigger that is no longer here."""
    changed_since: int = END_OF_TIME
    """The earliest time of which something was learned since the engine last looked."""

    @cached_property
    def lives(self) -> Lives:
        return Lives()

    @cached_property
    def logs_by_host(self) -> dict[str, list[Log]]:
        """Made anew when it is next needed after a log has come or gone."""
        by_host: dict[str, list[Log]] = {}
        for log in self.logs.values():
            by_host.setdefault(log.host, []).append(log)
        return by_host

    def tick(self, at: int) -> bool:
        """True if it takes back the last leap forward, which the clock thus made by mistake."""
        before, self.now, was_ticking, self.ticking = self.now, at, self.ticking, True
        if abs(at - before) <= TICK_BREAK:
            return False
        self.resumed = at
        for source in self.sources.values():
            source.heard = min(source.heard, at)  # in case the clock was set back
        for clock in self.clocks.values():
            clock.own.measured = False  # if its offset moves now, it is our clock that was set
        if self.leap and self.leap[0] - TICK_BREAK <= at < min(self.leap[1], before):
            self.leap = None
            return True
        if was_ticking and abs(at - before) > LEAP:
            self.leap = (before, at)
        return False

    @property
    def clock_is_trusted(self) -> bool:
        return self.leap is None or abs(self.now - self.leap[1]) >= PROBATION

    @property
    def is_pausing(self) -> bool:
        before, after = self.leap or (0, 0)
        return abs(after - before) > MAX_LAG and abs(self.now - after) < PAUSE_AFTER_LEAP

    def add_batch(self, batch: LogBatch) -> bool:
        log = self._log(batch.host, batch.log)
        known_through = log.through
        self.lives.expect(log, batch)
        if not log.add(batch):
            return False
        log.grew = self.now
        self.note_change(min(batch.first, batch.through, max(known_through, batch.first - HORIZON) or batch.first))
        earliest = batch.first
        for name, events in batch.events.items():
            if times := sorted(events.times):  # quicker than min and max, as they nearly always are in order
                earliest = min(earliest, times[0])
                self.note_trigger(name, times[-1])
        self.runs.expect(log, batch.events, earliest)
        return True

    def add_heartbeat(self, beat: Heartbeat) -> bool:
        """True if it brings a log that was behind up to date."""
        caught_up = False
        if beat.report:
            self.hosts.add(beat.host, beat.at, beat.report)
            self.note_change(beat.at)
            self.note_trigger(HOST_REPORT, beat.at)
        for name in beat.logs:
            log = self._log(beat.host, name)
            self.lives.expect(log)
            # A repeated heartbeat is older than the last line; one after the clock was set back is not.
            if beat.through > log.through or beat.through >= (log[LINE].times or [END_OF_TIME])[-1]:
                self.note_change(min(log.through or beat.through, beat.through))
                caught_up |= self.ticking and log.through < self.now - BEHIND <= beat.through
                log.through = beat.through
        if beat.interval:
            daemons = sorted({name.daemon for name in beat.logs})
            source = Source(beat.source, beat.host, self.now, beat.interval, beat.stopping, daemons, beat.unreadable)
            source.stamp_zone = beat.stamp_zone
            if beat.source.startswith("shipper@") and (beat.unreadable or not beat.logs):
                source.blind_since = self.sources.get(beat.source, source).blind_since or self.now
            self.sources[beat.source] = source
        return caught_up

    def add_gap(self, gap: Gap) -> None:
        self._log(gap.host, gap.log).lose(gap.since, gap.until)
        self.lives.hosts.pop(gap.host, None)
        self.note_change(gap.since)

    def add_snapshot(self, poll: Snapshot, baselined: Mapping[str, frozenset[str]]) -> None:
        self.note_change(poll.at)
        if poll.queue:
            self.queues.setdefault(poll.queue.schedd, QueueHistory(poll.host)).add(poll.at, poll.queue)
            self.note_trigger(QUEUE, poll.at)
            if not poll.interval:
                return  # saved jobs say nothing of how their schedd answers
        self.note_trigger(FAILED_POLL if poll.error else POLL, poll.at)
        if poll.interval:
            self.sources[poll.source] = Source(poll.source, poll.source.partition("@")[2], self.now, poll.interval)
        key = f"{poll.daemon} {poll.target}"
        history = self.polls.setdefault(key, PollHistory(poll.daemon, poll.target, poll.host))
        history.host = poll.host or history.host
        if not any(known.at == poll.at for known in history.since(poll.at)[:1]):
            insort(history.polls, Poll(poll.at, poll.error, poll.seconds, poll.path), key=_at)
        for ad in poll.ads:
            # One user has a Submitter ad for each schedd.
            key = f"{ad.name} {ad.attributes.get('ScheddName', '')}".strip()
            ads = self.ads.setdefault(ad.type, {}).setdefault(key, AdHistory(ad.type, ad.name, ad.host))
            self.note_change(ads.add(ad, poll, baselined.get(ad.type, frozenset())))
            self.note_trigger(ad.type, poll.at)
        departures = len(self.nodes.departures)
        self.nodes.add(poll)
        if len(self.nodes.departures) > departures:
            self.note_trigger(NODE_LEFT, poll.at)

    def add_own_denial(self, poll: Snapshot) -> None:
        if (denial := (poll.at, poll.target)) not in self.own_denials:
            insort(self.own_denials, denial)
            self.note_change(poll.at)

    def add_probe(self, sample: ProbeSample) -> None:
        samples = self.probes.setdefault(sample.host, [])
        place = bisect_left(samples, sample.at, key=_at)
        if sample not in samples[place : place + 2]:
            samples.insert(place, sample)
            self.note_change(sample.at)
            if sample.notable():
                self.note_trigger(PROBE, sample.at)

    def note_change(self, time: int) -> None:
        if time < self.changed_since:
            self.changed_since = time

    def note_trigger(self, trigger: str, time: int) -> None:
        if time >= self.latest.get(trigger, time):
            self.latest[trigger] = time

    def saw_any(self, triggers: frozenset[str], since: int) -> bool:
        """True without triggers too."""
        return not triggers or max(map(self.latest.get, triggers, repeat(since - 1))) >= since

    def rows_since(self, start: int, names: frozenset[str]) -> int:
        logs = self.logs.values()
        return sum(
            log.series[name].count_rows(start, END_OF_TIME) for log in logs for name in names & log.series.keys()
        )

    def forget(self, host: str) -> None:
        self.sources = {name: source for name, source in self.sources.items() if source.host != host}
        for key in [key for key, log in self.logs.items() if log.host == host]:
            self._remove_log(key)
        self.polls = {key: polls for key, polls in self.polls.items() if polls.host != host}
        self.clocks = {key: clock for key, clock in self.clocks.items() if clock.host != host}
        self.probes.pop(host, None)
        self.hosts.by_name.pop(host, None)
        self.runs.tables.pop(host, None)
        self.queues = {name: queue for name, queue in self.queues.items() if queue.host != host}
        self.lives.hosts.pop(host, None)
        for ad_type, histories in self.ads.items():
            self.ads[ad_type] = {key: history for key, history in histories.items() if history.host != host}

    def trim(self, lasting: frozenset[str]) -> int:
        """Drops what no rule needs any more. Returns the time before which it did."""
        slowest = min((log.through for log in self.logs.values() if log.through), default=self.now)
        floor = min(max(slowest, self.now - MAX_LAG), self.now) - HORIZON
        for key in [key for key, log in self.logs.items() if log.touched <= self.now - FORGET_AFTER]:
            for name, series in self._remove_log(key).series.items():
                self._dropped(name, series.last_time(END_OF_TIME))  # or what they showed would be withdrawn
        self.sources = {name: item for name, item in self.sources.items() if item.heard > self.now - FORGET_AFTER}
        hosts = self.logs_by_host
        self.clocks = {key: item for key, item in self.clocks.items() if item.host in hosts or key in self.sources}
        for log in self.logs.values():
            # A log that is catching up from long ago keeps its own recent past.
            before = min(floor, log.through - HORIZON) if log.touched >= floor else floor
            for name, series in log.series.items():
                last_line = series.times[-1] if name == LINE and series else before
                self._dropped(name, series.trim(0 if name in lasting else min(before, last_line), name == LINE))
        for ad_type, histories in self.ads.items():
            for key, history in list(histories.items()):
                self._dropped(ad_type, history.trim(floor))
                if history.samples[-1].last_served < floor:
                    del histories[key]
        for key, polls in list(self.polls.items()):
            kept = polls.since(floor)[-MAX_POLLS:]
            if dropped := polls.polls[: len(polls.polls) - len(kept)]:
                self._dropped(POLL, dropped[-1].at)
                self._dropped(FAILED_POLL, dropped[-1].at)
            polls.polls = kept
            if not kept:
                del self.polls[key]
        for host, samples in list(self.probes.items()):
            if cut := bisect_left(samples, max(samples[-1].at - PROBE_HORIZON, floor - MAX_LAG), key=_at):
                self._dropped(PROBE, samples[cut - 1].at)
                del samples[:cut]
            if not samples:
                del self.probes[host]
        for name, queue in list(self.queues.items()):
            queue.trim(floor)
            if not (queue.looks or queue.troubles):
                del self.queues[name]
        self._dropped(QUEUE, floor)
        self.nodes.trim(floor)
        del self.own_denials[: bisect_left(self.own_denials, (floor, ""))]
        self._dropped(HOST_REPORT, self.hosts.trim(self.now, floor))
        self.runs.trim(floor, hosts)
        self.lives.hosts.clear()
        self._dropped(NODE_LEFT, floor)
        return floor

    def _log(self, host: str, name: LogName) -> Log:
        title = "StarterLog" if name.daemon == "starter" else name.name
        key = f"{host} {title}"
        if (log := self.logs.get(key)) is None:
            log = self.logs[key] = Log(host, title, name.daemon, name.instance, known_since=self.now)
            vars(self).pop("logs_by_host", None)
        log.touched = self.now
        return log

    def _remove_log(self, key: str) -> Log:
        vars(self).pop("logs_by_host", None)
        return self.logs.pop(key)

    def _dropped(self, trigger: str, time: int | None) -> None:
        if time is not None:
            self.trimmed[trigger] = max(self.trimmed.get(trigger, time), time)

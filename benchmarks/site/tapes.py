"""Recordings of real daemons, played at another time and on other hosts."""

import re
import time
from bisect import bisect_left, bisect_right
from calendar import timegm
from datetime import datetime
from functools import cache, lru_cache

from benchmarks.workload import STAMP
from condor_triage.ads.reading import Dump, read_dump
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.messages.snapshot import Ad, Value
from tests.support import recordings

CATALOGUE = catalogue_for(RuleSettings())
STEADY_POLLS = {"stock_healthy_quiet": (1, -1), "healthy_busy": (2, 12)}
"""The polls between which the daemons are up and the queue ends about as it began."""
_ENTRY = re.compile(r"^(\d\d/\d\d/\d\d \d\d:\d\d:\d\d) ", re.MULTILINE)
_CLUSTER = re.compile(r"(?:(?<=[Jj]ob )|(?<=\()|(?<=tched ))\d+(?=\.\d+\b(?!\.\d))")
_EPOCH_TIMES = range(10**9, 2**32)


@lru_cache(maxsize=20_000)
def stamp(second: int) -> str:
    return time.strftime(STAMP, time.gmtime(second))


class Tape:
    """The part of a recording between two times. Positions are seconds from its start, and go round and round."""

    def __init__(self, name: str, start: int, end: int) -> None:
        self._folder, self._start, self.length = recordings.inputs(name), start, end - start
        self._host = recordings.truth(name)["host"]
        self._logs: dict[str, tuple[list[int], list[str]]] = {}

    def text(self, log: str, origin: int, since: int, until: int, host: str) -> str:
        """What a host wrote from `since` to just before `until`, if the tape started there at `origin`."""
        seconds, entries = self._entries(log)
        pieces = []
        for turn in range((since - origin) // self.length, (until - origin) // self.length + 1):
            zero = origin + turn * self.length
            chosen = range(bisect_left(seconds, since - zero), bisect_left(seconds, until - zero))
            text = "".join(f"{stamp(zero + seconds[index])} {entries[index]}" for index in chosen)
            pieces.append(_CLUSTER.sub(lambda job, turn=turn: str(int(job[0]) + 100 * turn), text))
        return "".join(pieces).replace(self._host, host)

    def ads(self, origin: int, at: int, hosts: dict[str, str]) -> list[Ad]:
        """What the collector served. `hosts` has the machine for each type of ad."""
        turn, second = divmod(at - origin, self.length)
        dumps = _dumps(self._folder)
        following = bisect_right(dumps, self._start + second, key=lambda each: each.at)
        # The recording polled less often than the monitor does, so the next poll may hold what has arrived by now.
        arrived = [ad for ad in dumps[following].ads if ad.attributes.get("LastHeardFrom", 0) <= self._start + second]
        served = {(ad.type, ad.name): ad for ad in dumps[following - 1].ads + arrived}

        return [self._moved(ad, hosts[ad.type], origin, turn) for ad in served.values() if ad.type in hosts]

    def _moved(self, ad: Ad, host: str, origin: int, turn: int) -> Ad:
        # One that was heard before the tape starts is heard at its start, or the clock would seem to jump there.
        later = turn * self.length + max(self._start - ad.attributes.get("LastHeardFrom", self._start), 0)

        def moved(name: str, value: Value) -> Value:
            if isinstance(value, int) and value in _EPOCH_TIMES:
                return value - self._start + origin + (0 if name == "DaemonStartTime" else later)
            return value.replace(self._host, host) if isinstance(value, str) else value

        attributes = {name: moved(name, value) for name, value in ad.attributes.items()}
        return Ad(type=ad.type, name=ad.name.replace(self._host, host), host=host, attributes=attributes)

    def _entries(self, log: str) -> tuple[list[int], list[str]]:
        if log not in self._logs:
            parts = _ENTRY.split((self._folder / "log" / log).read_text(errors="replace"))
            seconds = [_second_of(text) - self._start for text in parts[1::2]]
            kept = [pair for pair in zip(seconds, parts[2::2], strict=True) if 0 <= pair[0] < self.length]
            kept.sort(key=lambda pair: pair[0])
            self._logs[log] = [second for second, _ in kept], [entry for _, entry in kept]
        return self._logs[log]


@cache
def healthy(name: str) -> Tape:
    dumps = _dumps(recordings.inputs(name))
    return Tape(name, *(dumps[poll].at for poll in STEADY_POLLS[name]))


@cache
def faulty(name: str) -> Tape:
    """For as long as its fault lasted."""
    (fault,) = recordings.truth(name)["expect"]
    return Tape(name, *(int(datetime.fromisoformat(fault[end]).timestamp()) for end in ("start", "end")))


@cache
def _second_of(text: str) -> int:
    return timegm(time.strptime(text, STAMP))


@cache
def _dumps(folder) -> list[Dump]:
    dumps = []
    for path in sorted((folder / "ads").glob("*.json")):
        with path.open("rb") as content:
            dumps.append(read_dump(path.name, content, CATALOGUE.attributes))
    return dumps

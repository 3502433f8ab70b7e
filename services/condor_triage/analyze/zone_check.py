"""Compares moments that both the ads and the logs record, which shows whether the logs' zone is right."""

from bisect import bisect_left
from collections import defaultdict, deque
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.snapshot import Snapshot

STEP = 900
"""Every zone is a whole number of quarter hours from UTC."""
MAX_SHIFT = 26 * 3600
MAX_MOMENTS = 20_000

_STARTED = Signature(
    "zone_check_started",
    ") STARTING UP",
    "** condor_schedd (CONDOR_SCHEDD) STARTING UP",
    daemons=("schedd", "negotiator", "master"),
    routine=True,
)
_CYCLE = Signature(
    "zone_check_cycle",
    "- Started Negotiation Cycle -",
    "---------- Started Negotiation Cycle ----------",
    daemons=("negotiator",),
    routine=True,
)
SIGNATURES = (_STARTED, _CYCLE)
# Ad type, attribute, daemon, signature, and by how many seconds the two may differ.
_PAIRS = (
    ("Scheduler", "DaemonStartTime", "schedd", _STARTED.name, 5),
    ("Negotiator", "DaemonStartTime", "negotiator", _STARTED.name, 5),
    ("DaemonMaster", "DaemonStartTime", "master", _STARTED.name, 5),
    ("Negotiator", "LastNegotiationCycleTime0", "negotiator", _CYCLE.name, 1),
)
Place = tuple[str, str, str]
_Pair = tuple[list[int], int, int]
"""The times in a log, the slack, and the time in an ad that should be among them."""


class WrongZone(NamedTuple):
    finding: str
    better: ZoneInfo | None
    """A zone with the right offset, if one fits all hosts."""


class ZoneCheck:
    def __init__(self) -> None:
        self._logged: dict[Place, deque[int]] = defaultdict(lambda: deque(maxlen=MAX_MOMENTS))
        self._published: dict[tuple[Place, int], set[int]] = defaultdict(set)

    def take_from(self, batch: LogBatch) -> None:
        """Removes its own events, which no rule reads."""
        for signature in SIGNATURES:
            if events := batch.events.pop(signature.name, None):
                self._logged[batch.host, batch.log.daemon, signature.name] += events.times

    def add(self, snapshot: Snapshot) -> None:
        for ad in snapshot.ads:
            for ad_type, attribute, daemon, name, slack in _PAIRS:
                if ad.type == ad_type and isinstance(time := ad.attributes.get(attribute), int) and 0 < time < 2**32:
                    moments = self._published[(ad.host, daemon, name), slack]
                    if len(moments) < 50:
                        moments.add(time)

    def verdict(self, zone: tzinfo) -> WrongZone | None:
        """None if the logs were read in the right zone, or if nothing shows."""
        pairs: dict[str, list[_Pair]] = defaultdict(list)
        for (place, slack), times in self._published.items():
            logged = sorted(self._logged.get(place, ()))
            pairs[place[0]] += [(logged, slack, time) for time in times if logged]
        shifts = {host: shift for host in sorted(pairs) if (shift := _shift(pairs[host])) is not None}
        host = next(filter(shifts.__getitem__, shifts), None)
        if host is None:
            return None
        moment = datetime.fromtimestamp(max(time for _, _, time in pairs[host]), UTC)
        offset = (moment.astimezone(zone).utcoffset() or timedelta()) + timedelta(seconds=shifts[host])
        minutes = int(offset.total_seconds()) // 60
        words = f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
        if len(set(shifts.values())) > 1:
            return WrongZone(f"The ads show that hosts differ in zone: {host} stamps in {words}, not in {zone}.", None)
        finding = f"The ads show that the logs are stamped in {words}, not in {zone}."
        return WrongZone(finding, _zone_at(minutes, moment))


def _shift(pairs: list[_Pair]) -> int | None:
    """How many seconds later the logs put things than the ads do, if that shows."""

    def agreeing(shift: int) -> int:
        return sum(
            bisect_left(logged, time + shift - slack) < bisect_left(logged, time + shift + slack + 1)
            for logged, slack, time in pairs
        )

    scores = {shift: agreeing(shift) for shift in range(-MAX_SHIFT, MAX_SHIFT + 1, STEP)}
    best, runner_up = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    if scores[0] and scores[best] <= 2 * scores[0]:
        return 0
    # Cycles come like clockwork, so a few fit any shift by chance.
    return best if scores[best] > scores[runner_up] and 2 * scores[best] > len(pairs) else None


def _zone_at(minutes: int, moment: datetime) -> ZoneInfo | None:
    if minutes % 60 == 0 and -12 <= minutes // 60 <= 14:
        return ZoneInfo(f"Etc/GMT{-minutes // 60:+}" if minutes else "UTC")
    zones = map(ZoneInfo, sorted(available_timezones()))
    return next((other for other in zones if moment.astimezone(other).utcoffset() == timedelta(minutes=minutes)), None)

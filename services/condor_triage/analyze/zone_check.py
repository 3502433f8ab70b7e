"""Compares moments that both the ads and the logs record, which shows whether the logs' zone is right."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from condor_triage.analyze.dumps import Dumps
from condor_triage.analyze.files import CHUNK, DAMAGE
from condor_triage.analyze.survey import Part
from condor_triage.logs.block import QUARTER_HOUR
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.zones import offset_in_words, shifted_zone

MAX_SHIFT = 26 * 3600
MAX_MOMENTS = 20_000
DUMPS_ASKED = 12
DUMP_BYTES = 4 << 20
"""Further dumps are read only while they fit in this."""


class Moment(NamedTuple):
    ad_type: str
    attribute: str
    daemon: str
    words: bytes
    slack: int
    """By how many seconds the two may differ."""


_MOMENTS = (
    Moment("Scheduler", "DaemonStartTime", "schedd", b") STARTING UP", 5),
    Moment("Negotiator", "DaemonStartTime", "negotiator", b") STARTING UP", 5),
    Moment("DaemonMaster", "DaemonStartTime", "master", b") STARTING UP", 5),
    Moment("Negotiator", "LastNegotiationCycleTime0", "negotiator", b"- Started Negotiation Cycle -", 1),
)
_Pair = tuple[list[int], int, int]
"""The times in a log, the slack, and the time in an ad that should be among them."""


class WrongZone(NamedTuple):
    finding: str
    better: ZoneInfo | None
    """A zone with the right offset, if one fits all hosts."""


def check_zone(parts: list[Part], dumps: Dumps, zone: tzinfo) -> WrongZone | None:
    """None if the parts, which are dated in this zone, are stamped in it, or if nothing shows."""
    published, logged = _published(dumps), defaultdict[tuple[str, Moment], list[int]](list)
    for part in parts:
        for moment in _MOMENTS:
            if moment.daemon == part.log.daemon and (part.host, moment) in published:
                logged[part.host, moment] += _times_of(moment.words, part, zone)
    pairs: dict[str, list[_Pair]] = defaultdict(list)
    for (host, moment), times in logged.items():
        times.sort()
        pairs[host] += [(times, moment.slack, time) for time in published[host, moment] if times]
    shifts = {host: shift for host in sorted(pairs) if (shift := _shift(pairs[host])) is not None}
    wrong = next(filter(shifts.__getitem__, shifts), None)
    if wrong is None:
        return None
    at = max(time for _, _, time in pairs[wrong])
    if (better := shifted_zone(zone, shifts[wrong], at)) is None:
        return None
    if len(set(shifts.values())) > 1:
        where = f"{wrong} stamps in {offset_in_words(better, at)}, not in {zone}"
        return WrongZone(f"The ads show that hosts differ in zone: {where}.", None)
    return WrongZone(f"The ads show that the logs are stamped in {offset_in_words(better, at)}, not in {zone}.", better)


def _published(dumps: Dumps) -> dict[tuple[str, Moment], set[int]]:
    found: dict[tuple[str, Moment], set[int]] = defaultdict(set)
    polls, room = [file for file in dumps.files if ".err" not in file.name], DUMP_BYTES
    for file in polls[:: -max(len(polls) // DUMPS_ASKED, 1)]:
        for ad in dumps.read_ahead(file).ads:
            for moment in _MOMENTS:
                time = ad.attributes.get(moment.attribute)
                if ad.type == moment.ad_type and isinstance(time, int) and 0 < time < 2**32:
                    found[ad.host, moment].add(time)
        if (room := room - 2 * file.expected_size) < 0:
            break
    return found


def _times_of(words: bytes, part: Part, zone: tzinfo) -> Iterator[int]:
    lines: deque[bytes] = deque(maxlen=MAX_MOMENTS)
    with suppress(*DAMAGE):  # reported when the file is read
        for chunk in part.file.chunks(CHUNK):
            lines += (before[before.rfind(b"\n") + 1 :][:100] for before in chunk.split(words)[:-1])
    stamps = map(Calendar(zone, part.near, part.day_first).read, (line.decode("latin-1") for line in lines))
    return (stamp.time for stamp in stamps if stamp)


def _shift(pairs: list[_Pair]) -> int | None:
    """How many seconds later the logs put things than the ads do, if that shows."""

    def agreeing(shift: int) -> int:
        return sum(
            bisect_left(logged, time + shift - slack) < bisect_left(logged, time + shift + slack + 1)
            for logged, slack, time in pairs
        )

    scores = {shift: agreeing(shift) for shift in range(-MAX_SHIFT, MAX_SHIFT + 1, QUARTER_HOUR)}
    best, runner_up = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    if scores[0] and scores[best] <= 2 * scores[0]:
        return 0
    # Cycles come like clockwork, so a few fit any shift by chance.
    return best if scores[best] > scores[runner_up] and 2 * scores[best] > len(pairs) else None

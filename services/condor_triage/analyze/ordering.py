"""Dates the files of each log, puts them in order, and marks what one repeats of another."""

import sys
import time
from collections import defaultdict
from contextlib import suppress
from datetime import tzinfo

from condor_triage.analyze.files import CHUNK, DAMAGE
from condor_triage.analyze.survey import END_BYTES, Part, Repeated, last_stamped
from condor_triage.logs.block import Block
from condor_triage.logs.stamps import DAY, Calendar, match_stamp

HALF_YEAR = 180 * DAY
PLAUSIBLE_SINCE = 1_000_000_000  # archives made to be reproducible date their files 1970


def date_parts(parts: list[Part], zone: tzinfo, ad_times: list[int]) -> None:
    """Sets `near`, `day_first` and `first`. A stamp without a year takes it from the ads, other logs or its file."""
    hosts = {part.host for part in parts if _shows_day_first(part, zone, ad_times)}
    for part in parts:
        part.day_first = part.host in hosts
        part.near = part.file.modified if part.file.modified > PLAUSIBLE_SINCE else int(time.time())
        part.first = _start_of(part, zone) or part.near
    with_year = [part.first for part in parts if _has_year(part.first_line)]
    if certain := ad_times or with_year:
        near = max(certain) + HALF_YEAR
        for part in parts:
            if part.first_line and not _has_year(part.first_line):
                part.near = near
                part.first = _start_of(part, zone) or part.first


def logs_of(parts: list[Part], zone: tzinfo) -> list[list[Part]]:
    """The parts of each log, oldest first. Lines out of syslog make a log of their own."""
    logs: dict[tuple[str, str, bool], list[Part]] = defaultdict(list)
    for part in parts:
        part.repeats = []
        logs[part.host, part.log.name, part.places is not None].append(part)
    files_of: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for (host, _, from_syslog), members in logs.items():
        _sort(members)
        _mark_copies(members, zone)
        if not from_syslog:
            files_of[host, members[0].log.daemon] += members
    for part in parts:
        if part.places:  # the daemon's own file says more: syslog has no job ids
            part.repeats += [Repeated(*_span(own, zone)) for own in files_of[part.host, part.log.daemon]]
    return [logs[key] for key in sorted(logs)]


def _sort(members: list[Part]) -> None:
    # Whatever the clock did, SchedLog is newer than the SchedLog.old beside it.
    rotated = {part.file.path.removesuffix(".old"): part.first for part in members if part.file.path.endswith(".old")}
    members.sort(
        key=lambda part: (
            max(part.first, rotated.get(part.file.path, 0)),
            part.file.path in rotated or part.follows_rotation,
            -part.file.size,
        )
    )


def _mark_copies(members: list[Part], zone: tzinfo) -> None:
    """A file is a copy, from its start on, if its first line is in an earlier one that goes on from there."""
    for number, part in enumerate(members):
        for earlier in members[max(0, number - 3) : number]:
            if earlier.first_line == part.first_line:
                same = _opening(earlier).startswith(_opening(part)) or _opening(part).startswith(_opening(earlier))
            else:
                same = not part.follows_rotation and _span(earlier, zone)[1] > part.first and _holds(earlier, part)
            if same:
                part.repeats.append(Repeated(*_span(earlier, zone), _lines_in_last_second(earlier, zone)))


def _opening(part: Part) -> bytes:
    head = next(part.file.chunks(END_BYTES), b"").replace(b"\r", b"")
    return head[head.find(part.first_line.encode("latin-1")) :][:4096].rstrip()


def _holds(earlier: Part, part: Part) -> bool:
    line, carried = part.first_line.encode("latin-1"), b""
    with suppress(*DAMAGE):  # reported when the file is read
        for chunk in earlier.file.chunks(CHUNK):
            if line in carried + chunk:
                return True
            carried = chunk[-len(line) :]
    return False


def _span(part: Part, zone: tzinfo) -> tuple[int, int]:
    if part.last_line is None:
        part.last_line = last_stamped(_end_of(part).decode("latin-1")) or part.first_line
    return part.first, _time_of(part, part.last_line, zone, part.first) or part.first


def _lines_in_last_second(part: Part, zone: tzinfo) -> int:
    end = Block(_end_of(part), Calendar(zone, part.near, part.day_first), None)
    return end.run_lines[-1] - end.run_lines[-2] if len(end.run_times) > 1 or end.size < END_BYTES else sys.maxsize


def _end_of(part: Part) -> bytes:
    file, end = part.file, b""
    with suppress(*DAMAGE):  # reported when the file is read
        for chunk in file.chunks(CHUNK) if file.compressed else [file.stored(max(file.size - END_BYTES, 0), END_BYTES)]:
            end = (end + chunk)[-END_BYTES:]
    return end


def _start_of(part: Part, zone: tzinfo) -> int | None:
    return min(filter(None, (_time_of(part, line, zone) for line in (part.first_line, part.second_line))), default=None)


def _time_of(part: Part, line: str, zone: tzinfo, previous: int | None = None) -> int | None:
    stamp = Calendar(zone, part.near, part.day_first).read(f"{line} ", previous)
    return stamp and stamp.time


def _has_year(line: str) -> bool:
    parts = stamp.groupdict() if (stamp := match_stamp(f"{line} ")) else {}
    return any(map(parts.get, ("year", "last_year", "epoch")))


def _shows_day_first(part: Part, zone: tzinfo, ad_times: list[int]) -> bool:
    """By a date that is possible only so, or that meets the ads only so."""
    stamps = [stamp for line in (part.first_line, part.last_line or "") if (stamp := match_stamp(line))]
    dates = [(int(stamp["either"]), int(stamp["other"])) for stamp in stamps if "either" in stamp.groupdict()]
    if not dates or any(second > 12 for _, second in dates):
        return False
    if any(first > 12 for first, _ in dates):
        return True

    def meets_ads(day_first: bool) -> bool:
        calendar = Calendar(zone, ad_times[-1] + HALF_YEAR, day_first)
        times = [read.time for stamp in stamps if (read := calendar.read(stamp.string))]
        return any(ad_times[0] - 2 * DAY <= time <= ad_times[-1] + 2 * DAY for time in times)

    return bool(ad_times) and meets_ads(day_first=True) and not meets_ads(day_first=False)

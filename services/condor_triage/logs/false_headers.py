"""Follows a user's text past its line: a user can write a line break, and after it what looks like a new message."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

from condor_triage.logs import user_text
from condor_triage.logs.block import Block
from condor_triage.logs.lines import Lines
from condor_triage.logs.stamps import STEP_BACK, match_stamp
from condor_triage.messages.base import Model

DOUBT_SECONDS = 5
"""A user who stamps a false header later than this is given away by the clock, or by the daemon's next line."""
JUST_WRITTEN = 15
"""Text that is read so soon after its time came in one piece with whatever the user added to it."""
BACK_WITHIN = 60
"""A log that strays after a user's text, and comes back to within this of it, did not stray by its clock."""
MAX_STRAY_RUNS = 300
MAX_MESSAGE = 1 << 16
_CRASH = re.compile(r"Caught signal \d|Stack dump for process \d|\S+ ?\[0x[\da-f]+\]\r?$")
"""The daemon's own lines that have no header."""
_SAME_MINUTE = len("01/02/27 06:16")
Continued = Literal["", "text", "command"]


class Doubt(Model):
    """What one block leaves to the next."""

    until: int = 0
    """Lines stamped up to this time may be a user's."""
    continued: Continued = ""
    """What a first line without a header would be part of."""

    def serves_for(self, true: "Doubt", time: int) -> bool:
        """For the lines from this time on. Either may have begun anew at a text that the other had within it."""
        over = max(self.until, true.until) < time - STEP_BACK
        return self.continued == true.continued and (over or abs(self.until - true.until) <= DOUBT_SECONDS)


@dataclass
class UsersLines:
    """As ranges of positions in a block, ascending."""

    certain: list[range] = field(default_factory=list)
    commands: list[range] = field(default_factory=list)
    """The lines that continue a job's arguments or environment."""
    possible: list[range] = field(default_factory=list)
    after: Doubt = field(default_factory=Doubt)


def users_lines(block: Block, leads: Lines, before: Doubt, now: int | None) -> UsersLines:
    """`leads` are the lines in which a user's text begins. Takes stamps that a user wrote out of the block."""
    found = UsersLines(after=Doubt(until=before.until))
    _find_certain(block, leads, before.continued, found)
    _find_possible(block, leads.starts, now, found)
    found.possible.sort(key=lambda lines: lines.start)
    return found


def _find_certain(block: Block, leads: Lines, continued: Continued, found: UsersLines) -> None:
    data, reached = block.data, 0
    with_headers: list[range] = []

    def take(start: int, end: int, kind: Continued) -> int:
        begun = start
        while end < block.end and not match_stamp(own := block.text_of(end)):
            if _CRASH.match(own):
                found.certain += [range(begun, end)] * (end > begun)
                begun = block.line_after(end)
            end = block.line_after(end)
        found.certain += [range(begun, end)] * (end > begun)
        found.commands += [range(start, end)] * (kind == "command" and not _CRASH.match(block.text_of(start)))
        found.after.continued = kind if end == block.end else ""
        return end

    if continued:
        reached = take(0, 0, continued)
    lines, closings = leads.starts, leads.each(user_text.awaited_closing)
    following = [*lines[1:], block.end]
    for line, start, closing, next_lead in zip(lines, block.lines_after(lines), closings, following, strict=False):
        closed = closing and closing.search(block.as_written, start, min(next_lead, start + MAX_MESSAGE))
        end = block.line_after(closed.start()) if closed else start
        if line < reached or (end == start and data[line : line + _SAME_MINUTE] == data[start : start + _SAME_MINUTE]):
            continue  # nearly all
        if match_stamp(own := block.as_written[line:start]):  # in a dumped ad, line breaks are escaped
            if end > start and _could_be_real(block, line, end):
                found.possible.append(range(start, end))
                end = start
            reached = take(start, end, "command" if user_text.shows_command(own) else "text")
            with_headers += [range(start, end)] * (end > start)
    if with_headers:
        block.read_stamps(without=with_headers)


def _find_possible(block: Block, leads: list[int], now: int | None, found: UsersLines) -> None:
    """Text within the doubt does not prolong it, or a user who never paused would have every line doubted."""
    doubt, row = found.after, 0
    if block.run_times[0] in _doubted_times(doubt):
        found.possible.append(carried := range(_doubt_ends(block, 0, doubt)))
        if leads and not _is_just_written(block, leads[0], now):
            row = bisect_left(leads, carried.stop)
    while row < len(leads):
        line, end = leads[row], 0
        if match_stamp(block.text_of(line)):
            time = block.time_of(line)
            fresh = _is_just_written(block, line, now)
            end, latest = (block.end, now or time) if fresh else (_strays_until(block, line), time)
            block.ignore_stamps(line, end, unless=range(time - STEP_BACK, latest + DOUBT_SECONDS + 1))
            if time not in _doubted_times(doubt):
                doubt.until = time + DOUBT_SECONDS
            end = max(end, _doubt_ends(block, line, doubt))
            found.possible.append(range(block.line_after(line), end))
        row = bisect_left(leads, end, row + 1)


def _could_be_real(block: Block, line: int, end: int) -> bool:
    """Whether time passes in good order after the line. A user could then have added closing words to a real log."""
    times = block.run_times[block.run_of(line) : block.run_of(end - 1) + 1]
    return len(times) > 2 and times == sorted(times) and (end == block.end or block.time_of(end) >= times[-1])


def _doubted_times(doubt: Doubt) -> range:
    return range(doubt.until - DOUBT_SECONDS - STEP_BACK, doubt.until + 1)


def _is_just_written(block: Block, line: int, now: int | None) -> bool:
    return now is not None and abs(now - block.time_of(line)) <= JUST_WRITTEN


def _doubt_ends(block: Block, line: int, doubt: Doubt) -> int:
    run, times = block.run_of(line) + 1, block.run_times
    while run < len(times) and times[run] in _doubted_times(doubt):
        run += 1
    return block.run_starts[run]


def _strays_until(block: Block, line: int) -> int:
    """Where the log is back at the time of this line, after stamps out of order."""
    first, end = block.run_of(line), line
    if not block.in_order:
        time = low = high = block.run_times[first]
        for run in range(first + 1, min(first + MAX_STRAY_RUNS, len(block.run_times))):
            stamp = block.run_times[run]
            if time - STEP_BACK <= stamp <= time + BACK_WITHIN and (stamp < high - STEP_BACK or low < time - STEP_BACK):
                end, low, high = block.run_starts[run], stamp, stamp
            low, high = min(low, stamp), max(high, stamp)
    return end

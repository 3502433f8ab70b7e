"""Finds headers in the middle of lines, where a message before them lacked its line break."""

import re

from condor_triage.logs.block import MAX_LINE, Block
from condor_triage.logs.stamps import Calendar, match_stamp
from condor_triage.logs.user_text import lead_of, users_part

SECOND_CLOCK = r"[^\n]{24}:\d\d:\d\d[ .]"
SECOND_STAMP = rf"{SECOND_CLOCK}|[^\n]{{11}}1\d{{9}}[ .]"
"""Is in every line that `missing_breaks` would split. Without epoch times, the first finds them twice as fast."""
MAX_PAUSE = 60

_HOLE = re.compile(rb"\0\0*+")
_HEADER = re.compile(rb"[\w ,/.-]{3,30}+:\d\d:\d\d|\d{10}")
_CLOCK = re.compile(r"(?<=:\d\d:)\d\d[ .]|(?<=1\d{7})\d\d[ .]", re.ASCII)
_REST_OF_HEADER = re.compile(r"(?:\.\d{3})? (?:\((?:fd|pid):\d|\(D_|\([\d?]+\.[\d?]+\) \()")


def after_holes(data: bytes) -> list[int]:
    """A crash or a truncation leaves zero bytes in front of the next line."""
    ends = map(re.Match.end, _HOLE.finditer(data)) if b"\0" in data else ()
    return [end for end in ends if _HEADER.match(data, end)]


def missing_breaks(block: Block, lines: list[int], calendar: Calendar) -> list[int]:
    """Messages quote times too. A header has the form of the one above it, and a time that fits in."""
    breaks = []
    for line in lines:
        text, run = block.as_written[line : min(block.line_after(line), line + MAX_LINE)], block.run_of(line)
        model = match_stamp(text) or match_stamp(block.line(block.run_starts[run]).decode("latin-1"))
        if model is None:
            continue
        earliest, *later = block.run_times[run : run + 2]
        for clock in _CLOCK.finditer(text):
            start = clock.start() - model.start("second")
            stamp = calendar.read(text[start:], earliest) if start > 0 else None
            if stamp is None or stamp.seconds_at != model.start("second") or _is_quoted(text, start):
                continue
            certain = _REST_OF_HEADER.match(text, start + stamp.end)
            latest = later[0] if later else stamp.time if certain else earliest + MAX_PAUSE
            if (certain or text[start - 1] not in " \t'\"(=") and earliest - 2 <= stamp.time <= latest + 2:
                breaks.append(block.bytes_before(line + start))
    return breaks


def _is_quoted(line: str, position: int) -> bool:
    """A path alone does not count: many a line that a full disk cut short has one."""
    users = users_part(line)
    return position in users and (line[users.start] != "/" or bool(lead_of(line)))

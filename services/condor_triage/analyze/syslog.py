"""Takes each daemon's lines out of a syslog file, which mixes hosts and programs."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from condor_triage.analyze.files import CHUNK, DAMAGE, MAX_FILLER, NO_LOG_LINES, File, describe_damage, filler_in
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch
from condor_triage.logs.stamps import match_stamp

MAX_SENDERS = 20_000
MAX_REPEATED_BYTES = 64 << 20
"""Written for a file's `message repeated N times` lines, with which any user of `logger` could fill the disk."""
_PLACE = struct.Struct("<QQ")
_SENDER = re.compile(r" (?P<host>[A-Za-z\d][\w.:-]*) (?P<program>[A-Za-z(/][\w.()/@-]*)(?P<pid>\[\d+\])?: ")
_CONDOR_LINE = re.compile(
    rb"(?P<stamp>.{12,40}?\d) (?P<host>[A-Za-z\d][\w.:-]{0,252}) (?:ht)?condor(?:_(?P<daemon>[a-z_]{1,30}))?"
    rb"(?P<pid>\[\d+\])?: (?:message repeated (?P<times>\d{1,4}) times: \[ (?P<repeated>.*)\])?"
)


@dataclass
class Extract:
    """One daemon's lines in a file of their own, and where each came from."""

    host: str
    daemon: str
    """Empty if the program's name does not say."""
    lines: Path
    places: Path
    held: list[tuple[bytes, bytes]] = field(default_factory=list)

    def flush(self) -> None:
        for column, path in enumerate((self.lines, self.places)):
            with path.open("ab") as stream:
                stream.writelines(row[column] for row in self.held)
        self.held = []


def is_syslog(head: str) -> bool:
    """Whether most stamps are followed by a host and a program."""
    stamps = [stamp for line in head.split("\n", 200)[:200] if (stamp := match_stamp(line))]
    senders = [sender for stamp in stamps if (sender := _SENDER.match(stamp.string, stamp.end()))]
    # "WARNING foo: " has the same shape, but neither a pid nor a program that syslog is known for.
    return 2 * len(senders) > len(stamps) and any(
        sender["pid"] or sender["program"].startswith(("condor", "kernel")) for sender in senders
    )


def split(file: File, scratch: Scratch, notes: Notes) -> list[Extract]:
    extracts: dict[tuple[bytes, bytes], Extract] = {}
    number = offset = left_out = repeats_left_out = 0
    room = MAX_REPEATED_BYTES
    for lines in _lines(file, notes):
        for line in lines:
            number += 1
            if b"condor" in line and (match := _CONDOR_LINE.match(line)):
                host, daemon = key = match["host"], match["daemon"] or b""
                if key not in extracts and len(extracts) < MAX_SENDERS:
                    extracts[key] = Extract(host.decode(), daemon.decode(), scratch.new_path(), scratch.new_path())
                if key in extracts:
                    row = (_as_logged(line, match), _PLACE.pack(number, offset))
                    wanted = max(int(match["times"] or 1) - 1, 0)
                    repeats = min(wanted, room // len(line))
                    room, repeats_left_out = room - repeats * len(line), repeats_left_out + wanted - repeats
                    extracts[key].held += [row] * (1 + repeats)
                else:
                    left_out += 1
            offset += len(line) + 1
        scratch.check_room(file.path)
        for extract in extracts.values():
            if extract.held:
                extract.flush()
    if left_out:
        notes.warn(file.path, f"has over {MAX_SENDERS:,} daemons; {left_out:,} lines of further ones were left out")
    if repeats_left_out:
        limit = f"{MAX_REPEATED_BYTES >> 20} MiB"
        notes.warn(file.path, f"its repeated messages stand for over {limit}; {repeats_left_out:,} were not counted")
    return list(extracts.values())


def place_of(places: Path, line: int) -> tuple[int, int]:
    """The line number and offset in the syslog file of a line of an extract."""
    with places.open("rb") as stream:
        stream.seek((line - 1) * _PLACE.size)
        number, offset = _PLACE.unpack(stream.read(_PLACE.size))
    return number, offset


def _as_logged(line: bytes, match: re.Match[bytes]) -> bytes:
    if match["times"]:
        line = line[: match.start("times") - len(b"message repeated ")] + match["repeated"]
    return line.removesuffix(b"#012") + b"\n"


def _lines(file: File, notes: Notes) -> Iterator[list[bytes]]:
    unfinished, filler = b"", 0
    try:
        for chunk in file.chunks(CHUNK):
            *lines, unfinished = (unfinished[:CHUNK] + chunk).split(b"\n")
            yield lines
            if (filler := filler + filler_in(len(chunk), len(lines))) > MAX_FILLER:
                notes.warn(file.path, NO_LOG_LINES)
                return
    except DAMAGE as error:
        notes.warn(file.path, describe_damage(error))
    yield [unfinished]

"""Logs of any size, shaped like those of the recording `healthy_busy`.

The recording is played over and over. Each round goes on in time from the last, with new jobs, pids and nodes.
To keep a copy: python -m benchmarks.workload FOLDER MEGABYTES
"""

import re
import sys
import time
from calendar import timegm
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from tests.support import recordings

LOGS = ("SchedLog", "ShadowLog", "NegotiatorLog", "CollectorLog")
HOST = "ap5.example.org"
START = timegm((2026, 3, 2, 0, 0, 0))
"""Stamps are in UTC."""
ROUND_SECONDS = 500
STAMP = "%m/%d/%y %H:%M:%S"

_WARM_UP = 15  # seconds in which the daemons print their banners, which only the first round has
_VARIABLE = re.compile(
    r"(?P<stamp>^\d\d/\d\d/\d\d \d\d:\d\d:\d\d)"
    r"|(?P<cluster>(?:(?<=[Jj]ob )|(?<=\()|(?<=ected )|(?<=tched )|(?<=, )|(?<=Request ))\d+(?=\.\d+\b(?!\.\d)))"
    r"|(?P<pid>(?:(?<=pid )|(?<=pid = )|(?<=PID = )|(?<=\) \()|(?<=with id ))\d+)"
    r"|(?P<node>(?<=\d@)ap5)",
    re.MULTILINE,
)
Variable = tuple[str, str]


@dataclass
class Written:
    lines: int = 0
    size: int = 0
    seconds: int = 0


class Template:
    def __init__(self, text: str, since: int) -> None:
        """`since` is the recorded time at which a round begins."""
        self._since = since
        matches = list(_VARIABLE.finditer(text))
        self._pieces = [""] * (2 * len(matches) + 1)
        starts, ends = [*(match.start() for match in matches), len(text)], [0, *(match.end() for match in matches)]
        self._pieces[::2] = [text[start:end] for start, end in zip(ends, starts, strict=True)]
        self._variables = [(match.lastgroup or "", match[0]) for match in matches]

    def play(self, number: int, start: int) -> bytes:
        """`start` is the time at which this round begins."""
        values = {variable: _value(variable, number, start - self._since) for variable in set(self._variables)}
        self._pieces[1::2] = map(values.__getitem__, self._variables)
        return "".join(self._pieces).encode()


def rounds(logs: Iterable[str] = LOGS, start: int = START) -> Iterator[dict[str, bytes]]:
    """Without end: the text of each log for the next ROUND_SECONDS. The four usual logs make about 1 MB."""
    texts = {name: (recordings.inputs("healthy_busy") / "log" / name).read_text() for name in logs}
    since = _time_of((recordings.inputs("healthy_busy") / "log" / "MasterLog").read_text()[:17])
    yield {name: Template(text, since).play(0, start) for name, text in texts.items()}
    templates = {name: Template(_from(since + _WARM_UP, text), since) for name, text in texts.items()}
    for number in range(1, sys.maxsize):
        yield {name: template.play(number, start + number * ROUND_SECONDS) for name, template in templates.items()}


def write(folder: Path, size: int, logs: Iterable[str] = LOGS, start: int = START) -> Written:
    """Writes whole rounds until the files together have `size` bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    written = Written()
    for texts in rounds(logs, start):
        for name, text in texts.items():
            with (folder / name).open("ab" if written.seconds else "wb") as file:
                file.write(text)
            written.lines += text.count(b"\n")
            written.size += len(text)
        written.seconds += ROUND_SECONDS
        if written.size >= size:
            break
    return written


def write_storm(recording: str, log: str, folder: Path, size: int) -> int:
    """Plays the middle half of a recorded log, which its fault fills, over and over. Returns how many lines."""
    text = next(recordings.inputs(recording).rglob(log)).read_text()
    stamps = [match for match in _VARIABLE.finditer(text) if match.lastgroup == "stamp"]
    first, last = stamps[len(stamps) // 4], stamps[-len(stamps) // 4]
    since, seconds = _time_of(first[0]), _time_of(last[0]) - _time_of(first[0]) + 1
    template, lines = Template(text[first.start() : last.start()], since), 0
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / log).open("wb") as file:
        for number in count():
            file.write(played := template.play(number, START + number * seconds))
            lines += played.count(b"\n")
            if file.tell() >= size:
                break
    return lines


def _value(variable: Variable, number: int, shift: int) -> str:
    kind, recorded = variable
    if kind == "stamp":
        return time.strftime(STAMP, time.gmtime(_time_of(recorded) + shift))
    if kind == "cluster":
        return str(int(recorded) + 40 * number).zfill(len(recorded))
    if kind == "pid":
        return str((int(recorded) + 1500 * number) % 4_000_000)
    return f"ep{number % 400}"


@cache
def _time_of(stamp: str) -> int:
    return timegm(time.strptime(stamp, STAMP))


def _from(since: int, text: str) -> str:
    stamps = (match for match in _VARIABLE.finditer(text) if match.lastgroup == "stamp")
    return text[next((stamp.start() for stamp in stamps if _time_of(stamp[0]) >= since), len(text)) :]


if __name__ == "__main__":
    print(write(Path(sys.argv[1]), int(sys.argv[2]) * 10**6))

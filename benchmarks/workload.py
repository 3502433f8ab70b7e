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
    def __init__(self, text: str) -> None:
        matches = list(_VARIABLE.finditer(text))
        self._pieces = [""] * (2 * len(matches) + 1)
        starts, ends = [*(match.start() for match in matches), len(text)], [0, *(match.end() for match in matches)]
        self._pieces[::2] = [text[start:end] for start, end in zip(ends, starts, strict=True)]
        self._variables = [(match.lastgroup or "", match[0]) for match in matches]

    def play(self, number: int, start: int) -> bytes:
        values = {variable: _value(variable, number, start) for variable in set(self._variables)}
        self._pieces[1::2] = map(values.__getitem__, self._variables)
        return "".join(self._pieces).encode()


def rounds(logs: Iterable[str] = LOGS, start: int = START) -> Iterator[dict[str, bytes]]:
    """Without end: the text of each log for the next ROUND_SECONDS. The four usual logs make about 1 MB."""
    texts = {name: (recordings.inputs("healthy_busy") / "log" / name).read_text() for name in logs}
    yield {name: Template(text).play(0, start) for name, text in texts.items()}
    templates = {name: Template(_after_warm_up(text)) for name, text in texts.items()}
    for number in range(1, sys.maxsize):
        yield {name: template.play(number, start) for name, template in templates.items()}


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


def _value(variable: Variable, number: int, start: int) -> str:
    kind, recorded = variable
    if kind == "stamp":
        return time.strftime(STAMP, time.gmtime(start + number * ROUND_SECONDS + _second_of(recorded)))
    if kind == "cluster":
        return str(int(recorded) + 40 * number).zfill(len(recorded))
    if kind == "pid":
        return str((int(recorded) + 1500 * number) % 4_000_000)
    return f"ep{number % 400}"


@cache
def _second_of(stamp: str) -> int:
    return timegm(time.strptime(stamp, STAMP)) - _recording_start()


@cache
def _recording_start() -> int:
    return timegm(time.strptime((recordings.inputs("healthy_busy") / "log" / "MasterLog").read_text()[:17], STAMP))


def _after_warm_up(text: str) -> str:
    stamps = (match for match in _VARIABLE.finditer(text) if match.lastgroup == "stamp")
    return text[next((stamp.start() for stamp in stamps if _second_of(stamp[0]) >= _WARM_UP), len(text)) :]


if __name__ == "__main__":
    print(write(Path(sys.argv[1]), int(sys.argv[2]) * 10**6))

"""A recording's logs, written again line by line as its daemons wrote them."""

from collections import deque
from pathlib import Path

from condor_triage.logs.stamps import Calendar

FORGED_AHEAD = 12 * 3600
"""No recording pauses this long, so such a stamp does not say when its line was written."""


class Replayed:
    """One log. It is rotated as HTCondor does with MAX_NUM_<SUBSYS>_LOG above 1."""

    def __init__(self, data: bytes, path: Path, zone, near: int, rotate_at: int):
        calendar, self.lines, time = Calendar(zone, near), deque(), near
        for line in data.splitlines(keepends=True):
            stamp = calendar.read(line.decode("latin-1"), time or None)
            if stamp and stamp.time - time < FORGED_AHEAD:
                time = max(time, stamp.time)
            self.lines.append((time, line))
        self.path, self._rotate_at, self._rotations = path, rotate_at, 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def write_until(self, time):
        due = []
        while self.lines and self.lines[0][0] <= time:
            due.append(self.lines.popleft()[1])
        if due:
            if self.path.exists() and self.path.stat().st_size > self._rotate_at:
                self._rotations += 1
                self.path.rename(f"{self.path}.20260302T{self._rotations:06}")
            with self.path.open("ab") as file:
                file.writelines(due)


def differences(expected, found, slack=120):
    """Between two lists of incidents, by kind, place, worst culprits and about the same start. Notes may differ."""

    def essence(incidents):
        return [
            (
                (each.kind, each.host, each.subject, sorted((role, names[0]) for role, names in each.culprits.items())),
                each,
            )
            for each in incidents
            if each.severity != "info" and not each.withdrawn and each.kind != "unexplained_errors"
        ]

    rest, missed = essence(found), []
    for key, incident in essence(expected):
        alike = (pair for pair in rest if pair[0] == key)
        if match := next(
            (pair for pair in alike if abs(pair[1].started_at - incident.started_at).total_seconds() <= slack), None
        ):
            rest.remove(match)
        else:
            missed.append(f"missed {key} from {incident.started_at}")
    return missed + [f"extra {key} from {incident.started_at}" for key, incident in rest]

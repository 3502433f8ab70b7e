"""Measures the zone that the daemons stamp their lines in: a log's last line is as old as the file's last change."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable
from datetime import tzinfo
from itertools import islice

from condor_triage.logs.block import QUARTER_HOUR
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.zones import shifted_zone
from condor_triage.shipper.rotation import open_log

TAIL_BYTES = 2**14
SLACK = 3
LOGS_ASKED = 3


def measured_zone(assumed: tzinfo, paths: Iterable[str]) -> tzinfo | None:
    """`paths` begin with the log that was last written. None if the first few do not agree."""
    readings = list(islice(filter(None, (_stamp_ahead(assumed, path) for path in paths)), LOGS_ASKED))
    shifts = Counter(shift for ahead, _ in readings if abs(ahead - (shift := _nearest_shift(ahead))) <= SLACK)
    for shift, votes in shifts.most_common(1):
        if 2 * votes > len(readings):
            return shifted_zone(assumed, shift, readings[0][1]) if shift else assumed
    return None


def _nearest_shift(seconds: int) -> int:
    return round(seconds / QUARTER_HOUR) * QUARTER_HOUR


def _stamp_ahead(zone: tzinfo, path: str) -> tuple[int, int] | None:
    """By how many seconds the last stamp is later than the file's last change, and the time of that."""
    with contextlib.suppress(OSError), open(open_log(path), "rb") as file:  # whoever reads the log reports the error
        stat = os.fstat(file.fileno())
        tail, changed = os.pread(file.fileno(), TAIL_BYTES, max(0, stat.st_size - TAIL_BYTES)), int(stat.st_mtime)
        stamps = map(Calendar(zone, changed).read, reversed(tail.decode("latin-1").split("\n")))
        return next(((stamp.time - changed, changed) for stamp in stamps if stamp), None)
    return None

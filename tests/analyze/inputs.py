"""Reads saved input, and reduces the result to what must not depend on how it was saved."""

import re
import shutil
from collections import Counter
from datetime import UTC, datetime

from condor_triage.analyze.run import analyze, observations
from condor_triage.config.settings import Settings
from condor_triage.messages.log_batch import LogBatch
from tests.support import recordings

RECORDING = "daemon_crash_loop"
STAMP = re.compile(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d", re.MULTILINE)


def copy(folder, name=RECORDING):
    shutil.copytree(recordings.inputs(name), folder)
    return folder


def analysis(*paths, timezone="UTC"):
    return analyze(paths, Settings(timezone=timezone))


def observed(*paths, kind=LogBatch):
    return [item for item in observations(paths, Settings(timezone="UTC")) if isinstance(item, kind)]


def events(*paths):
    found = Counter()
    for batch in observed(*paths):
        for name, rows in batch.events.items():
            for time, count in zip(rows.times, rows.counts, strict=True):
                found[batch.host, batch.log.daemon, name, time] += count
    assert found
    return found


def hosts(*paths):
    return {(batch.log.name, batch.host) for batch in observed(*paths)}


def restamped(text, form, zone=UTC):
    def stamp(match):
        return datetime.strptime(match[0], "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC).astimezone(zone).strftime(form)

    return STAMP.sub(stamp, text)


def restamp(folder, form, zone=UTC):
    for path in (folder / "log").iterdir():
        path.write_text(restamped(path.read_text(), form, zone))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path

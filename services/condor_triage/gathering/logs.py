"""Copies the recent part of this host's logs."""

import contextlib
import os
import shutil
from pathlib import Path

from condor_triage.config.settings import Settings
from condor_triage.shipper.listing import lister_for

MAX_PER_LOG = 24 << 20
"""A log and its one rotated file, at HTCondor's default size."""
MAX_OF_STARTERS = 16 << 20


def copy_logs(settings: Settings, folder: Path, since: int, warnings: list[str]) -> None:
    """To the same paths under `folder`."""
    lister = lister_for(settings)
    room: dict[str, int] = {}
    files = []
    for path, listed in lister.logs().items():
        for name in listed.files:
            with contextlib.suppress(FileNotFoundError):
                files.append((os.stat(name), name, path, listed.name.daemon))
    warnings += [f"{directory}: {problem}" for directory, problem in lister.problems.items()]
    for status, name, path, daemon in sorted(files, key=lambda file: -file[0].st_mtime):
        shared = daemon == "starter"
        left = room.setdefault(daemon if shared else path, MAX_OF_STARTERS if shared else MAX_PER_LOG)
        if left > 0 and (status.st_mtime >= since or (name == path and not shared)):
            room[daemon if shared else path] -= status.st_size
            try:
                _copy_end(name, folder / name.lstrip("/"), max(status.st_size - left, 0), status.st_mtime)
            except OSError as error:
                warnings.append(f"{name}: {error.strerror}")


def _copy_end(source: str, target: Path, start: int, modified: float) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(source, "rb") as log, target.open("wb") as copy:
        if log.seek(start):
            log.readline()
        shutil.copyfileobj(log, copy)
    os.utime(target, (modified, modified))  # stamps without a year take it from here

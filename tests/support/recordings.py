"""Logs and ads of real daemons with injected faults, each with its answer in truth.json.

To add one: python -m tests.support.recordings FOLDER...
"""

import atexit
import json
import shutil
import sys
import tarfile
import tempfile
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "recordings"
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
MAY_BE_INFO = {"mass_job_state_change", "running_job_limit", "transfer_queue_backlog", "hold_storm"}
MAY_BE_INFO |= {"jobs_restart_in_loop", "claims_fail", "jobs_never_match", "nodes_refuse_jobs", "limit_starves_jobs"}
MAY_BE_INFO |= {"dag_stalled", "dag_failed", "bad_configuration", "disk_filling"}
MARGIN = timedelta(seconds=120)
ROUNDING = timedelta(seconds=10)


@cache
def unpacked(name):
    """A folder with input/ and truth.json, under a name that gives nothing away. Do not change it."""
    folder = Path(tempfile.mkdtemp(prefix="recording-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none
        archive.extractall(folder)
    return folder


def inputs(name):
    return unpacked(name) / "input"


def truth(name):
    return json.loads((unpacked(name) / "truth.json").read_text())


def mistakes(answer, incidents):
    """How a list of Incident differs from a truth.json: each fault once, on time, with its culprit, and no other."""
    rest, found = [incident for incident in incidents if not incident.withdrawn], []
    for fault in answer["expect"]:
        kind, just_as_right = fault["kind"], fault.get("also", [])
        may_be_info = kind in MAY_BE_INFO and not fault.get("notifies")
        named = [
            incident
            for incident in rest
            if incident.kind in (kind, *fault.get("or", []), *just_as_right)
            and (incident.severity != "info" or may_be_info)
        ]
        if not named:
            found.append(f"missed {kind}")
            continue
        match = max(named, key=lambda incident: _closeness(incident, fault))
        rest.remove(match)
        if not _on_time(match, fault):
            found.append(f"{kind} at the wrong time")
        if kind not in (match.kind, *match.alternatives) and match.kind not in just_as_right:
            found.append(f"alternatives are {match.alternatives}")
        for role in fault.keys() & {"user", "path", "daemon", "node", "peer"}:
            worst = (match.culprits.get(role) or [""])[0]
            if not _same_culprit(role, worst, fault[role]):
                found.append(f"{role} is {worst!r}, not {fault[role]!r}")
    absent = answer.get("absent", [])
    return found + [f"extra {each.kind}" for each in rest if each.severity != "info" or each.kind in absent]


def _closeness(incident, fault):
    by_user = incident.culprits.get("user", [])[:1] == [fault.get("user")]
    return _on_time(incident, fault), incident.host == fault.get("node"), by_user


def _on_time(incident, fault):
    if "start" not in fault or fault["kind"] == "clock_jump":
        return True
    start, end = datetime.fromisoformat(fault["start"]), datetime.fromisoformat(fault["end"])
    began, detected = incident.started_at, incident.detected_at
    return start - MARGIN <= began <= end and max(began, start - ROUNDING) <= detected <= end + MARGIN


def _same_culprit(role, named, true):
    return Path(named).is_relative_to(true) if role == "path" else named.partition("@")[0].lower() == true.lower()


def pack(folder):
    def anonymous(member):
        if Path(member.name).name.startswith("ProcLog"):  # large, and no daemon log
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", mode=0o755 if member.isdir() else 0o644, deep=False)

    with tarfile.open(FOLDER / f"{folder.name}.tar.xz", "w:xz") as archive:
        for name in ("truth.json", "input"):
            archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        pack(Path(argument))

"""What is said of a resource that has run out or soon will, whether logs, the probe or a forecast show it."""

import shlex

from condor_triage.diagnosis.causes import Component
from condor_triage.messages.host_report import Resource


def supply(host: str, subject: str, resource: Resource) -> Component:
    """A daemon's memory or descriptors: what a forecast needs, and only the fault that it foresees breaks."""
    return Component(host, f"{resource}:{subject}")


def make_room(host: str, path: str, daemons_died: bool = False, inodes: bool = False) -> list[str]:
    """Without a path, it is whichever of HTCondor's directories."""
    where = shlex.quote(path) if path else "$(condor_config_val LOG SPOOL)"
    unit = "--inodes " if inodes else ""
    steps = [
        f"On {host}, see what takes the room, and remove or move it: "
        f"`df {'-i' if inodes else '-h'} {where}; du -xah {unit}--max-depth=2 {where} | sort -h | tail`."
    ]
    if daemons_died:
        steps.append(f"Then `condor_on {shlex.quote(host)}` starts the daemons without waiting for the master's delay.")
    return steps


def free_descriptors(host: str, subject: str) -> list[str]:
    daemon = subject.partition("@")[0]
    return [
        f"On {host}, `ss -tnp | grep condor_{daemon[:8]}` shows who holds the {subject}'s connections. Many from one "
        "peer are a leak in that client: stop it. "
        f"If the load is legitimate, raise {daemon.upper()}_MAX_FILE_DESCRIPTORS and restart the {subject}.",
    ]


_LESS_MEMORY = {
    "schedd": "lower MAX_JOBS_RUNNING and SCHEDD_QUERY_WORKERS, and bound the queue with MAX_JOBS_PER_OWNER",
    "collector": "lower COLLECTOR_QUERY_WORKERS, since each worker may copy much of the collector",
}


def free_memory(host: str, subject: str) -> list[str]:
    cure = _LESS_MEMORY.get(subject.partition("@")[0], "restart it at a quiet moment")
    return [
        f"On {host}, compare `ps -eo rss,comm --sort=-rss | head` with `free -m` and "
        "`systemctl show condor -p MemoryMax -p LimitAS`.",
        f"If the {subject} is what has grown, {cure}.",
    ]

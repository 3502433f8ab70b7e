"""How near each daemon is to its limits of memory and descriptors."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from condor_triage.messages.host_report import Headroom
from condor_triage.shipper.probe.process_table import DaemonProcess
from condor_triage.shipper.probe.procfs import Proc

WORTH_REPORTING = 0.05
"""The share of a limit that must be in use."""
CGROUPS = Path("/sys/fs/cgroup")


def headroom_of(proc: Proc, process: DaemonProcess) -> list[Headroom]:
    subject = f"{process.daemon}@{process.instance}" if process.instance else process.daemon
    status = proc.text(process.pid, "status")
    held = _bytes(status, "VmRSS") + _bytes(status, "VmSwap")
    free, bound = min(_free_memory(proc, process.pid, status))
    found = [Headroom(resource="memory", of=subject, limit=held + max(free, 0), free=max(free, 0), bound=bound)]
    with contextlib.suppress(PermissionError):
        used, limit = proc.descriptors(process.pid)
        if limit:
            found.append(Headroom(resource="descriptors", of=subject, limit=limit, free=max(limit - used, 0)))
    return [item for item in found if item.free < (1 - WORTH_REPORTING) * item.limit]


def _free_memory(proc: Proc, pid: int, status: str) -> Iterator[tuple[int, str]]:
    host = Path(proc.root, "meminfo").read_text()
    yield _bytes(host, "MemAvailable") + _bytes(host, "SwapFree"), "the host's memory"
    if limit := re.search(r"^Max address space +(\d+)", proc.text(pid, "limits"), re.MULTILINE):
        yield int(limit[1]) - _bytes(status, "VmSize"), "its address space (LimitAS)"
    own = re.search(r"^0::/(.*)", proc.text(pid, "cgroup"), re.MULTILINE)
    for group in (Path(own[1]), *Path(own[1]).parents) if own else ():
        with contextlib.suppress(OSError, ValueError):  # most have no limit, which reads "max"
            most = int((CGROUPS / group / "memory.max").read_text())
            anonymous = (CGROUPS / group / "memory.stat").read_text().split()
            yield most - int(anonymous[anonymous.index("anon") + 1]), f"MemoryMax of the cgroup /{group}"


def _bytes(text: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+) kB", text, re.MULTILINE)
    return int(found[1]) * 1024 if found else 0

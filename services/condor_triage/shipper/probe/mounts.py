"""The mount that holds a path, and the NFS client's statistics for it."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from condor_triage.messages.probe import Mount
from condor_triage.runtime.disk import NETWORK_FILESYSTEM

MAX_LINKS = 16
# //server/share, [2001:db8::1]:/export, 192.0.2.1@tcp:/lustre, user@server:dir, server:/export, mon1,mon2:/
_SERVER = re.compile(r"//([^/]+)|\[([^\]]+)\]:|([\d.]+)@|(?:[^/@:]+@)?([^/:,]+)[:,]")
_OPERATION = re.compile(r"^\s+\w+: (\d+) (\d+) \d+ \d+ \d+ \d+ \d+ (\d+)", re.MULTILINE)


class NfsCounters(NamedTuple):
    operations: int
    transmissions: int
    milliseconds: int


def parse_mounts(mountinfo: str) -> list[Mount]:
    """In the kernel's order, in which a later mount hides an earlier one."""
    mounts = []
    for line in mountinfo.split("\n")[:-1]:
        place, _, filesystem = line.partition(" - ")
        kind, source, *_ = map(_unescaped, filesystem.split(" "))
        remote = kind == "autofs" or bool(NETWORK_FILESYSTEM.fullmatch(kind))
        server = _SERVER.match(source) if remote else None
        mounts.append(
            Mount(
                point=_unescaped(place.split(" ")[4]),
                type=kind,
                source=source,
                server=server[server.lastindex or 0] if server else "",
                remote=remote,
            )
        )
    return mounts


def is_within(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory.rstrip('/')}/")


def mount_of(path: str, mounts: Sequence[Mount]) -> Mount | None:
    holding = (mount for mount in reversed(mounts) if is_within(path, mount.point))
    return max(holding, key=lambda mount: len(mount.point), default=None)


def resolved(path: str, mounts: Sequence[Mount], read_link: Callable[[str], str]) -> str:
    """Follows symbolic links, such as /home to /nfs/home, but never looks inside a remote mount."""
    done, parts, links = "/", path.split("/")[::-1], 0
    while parts:
        done = posixpath.normpath(posixpath.join(done, parts.pop()))
        if links < MAX_LINKS and (mount := mount_of(done, mounts)) and not mount.remote:
            try:
                target = read_link(done)
            except OSError:
                continue
            done, links = "/" if target.startswith("/") else posixpath.dirname(done), links + 1
            parts += target.split("/")[::-1]
    return done


def parse_nfs_counters(mountstats: str) -> dict[str, NfsCounters]:
    """By mount point, summed over all operations."""
    counters = {}
    for section in f"\n{mountstats}".split("\ndevice ")[1:]:
        head = re.match(r"\S+ mounted on (\S+) with fstype nfs4? ", section)
        if head and (rows := _OPERATION.findall(section.partition("per-op statistics")[2])):
            counters[_unescaped(head[1])] = NfsCounters(*(sum(map(int, column)) for column in zip(*rows, strict=True)))
    return counters


def _unescaped(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), text)

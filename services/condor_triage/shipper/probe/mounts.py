"""The mount that holds a path."""

import posixpath
import re
from collections.abc import Callable, Sequence

from condor_triage.messages.probe import Mount
from condor_triage.runtime.disk import NETWORK_FILESYSTEM, unescaped

MAX_LINKS = 16
# //server/share, [2001:db8::1]:/export, 192.0.2.1@tcp:/lustre, user@server:dir, server:/export, mon1,mon2:/
_SERVER = re.compile(r"//([^/]+)|\[([^\]]+)\]:|([\d.]+)@|(?:[^/@:]+@)?([^/:,]+)[:,]")


def parse_mounts(mountinfo: str) -> list[Mount]:
    """In the kernel's order, in which a later mount hides an earlier one."""
    mounts = []
    for line in mountinfo.split("\n")[:-1]:
        place, _, filesystem = line.partition(" - ")
        kind, source, *_ = map(unescaped, filesystem.split(" "))
        mounts.append(described(unescaped(place.split(" ")[4]), kind, source))
    return mounts


def described(point: str, kind: str, source: str) -> Mount:
    remote = kind == "autofs" or bool(NETWORK_FILESYSTEM.fullmatch(kind))
    named = _SERVER.match(source) if remote and kind != "autofs" else None
    server = named[named.lastindex or 0] if named else ""
    return Mount(point=point, type=kind, source=source, server=server, remote=remote)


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

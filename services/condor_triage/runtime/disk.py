"""The state directory: private, local, within its budget and above the free-space floor."""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError

MOUNTS = Path("/proc/self/mounts")
NETWORK_FILESYSTEM = re.compile(
    r"nfs4?|cifs|smb3|smbfs|afs|ceph|lustre|gpfs|beegfs|glusterfs|panfs|9p|gfs2|ocfs2|wekafs|fuse|fuse\.(?!.*overlay).*"
)


def archive_budget(settings: Settings) -> int:
    return settings.budget // 2


def bus_budget(settings: Settings) -> int:
    """For the embedded bus or, with Kafka, the shipper's spool."""
    return settings.budget // 4


def state_dir(settings: Settings, name: str) -> Path:
    """Makes `name` under the state directory, for its owner only. Raises UserError if it cannot, or is not local."""
    state = settings.state
    refuse_network_filesystem(state)
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A directory that holds other things, such as a home, keeps its mode.
        if state.stat().st_uid == os.geteuid() and not any(state.iterdir()):
            state.chmod(0o700)
        directory = state / name
        directory.mkdir(mode=0o700, exist_ok=True)
        if directory.lstat().st_uid not in (os.geteuid(), state.stat().st_uid):
            raise UserError(f"{directory} belongs to another user; remove it, or give --state another directory")
        if directory.stat().st_mode & 0o077:
            directory.chmod(0o700)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}; give --state a directory that you can write") from None
    return directory


def refuse_network_filesystem(state: Path) -> None:
    if NETWORK_FILESYSTEM.fullmatch(kind := filesystem_type(state)):
        raise UserError(
            f"{state} is on a network filesystem ({kind}), where the monitor would hang with the file server"
            " that it should report; give --state a local directory"
        )


def filesystem_type(path: Path) -> str:
    """As the kernel's mount table has it; empty where there is none."""
    path = Path(os.path.realpath(path))
    found, depth = "", 0
    for line in os.fsdecode(MOUNTS.read_bytes()).split("\n")[:-1] if MOUNTS.exists() else ():
        _, point, kind, *_ = line.split(" ")
        mount = Path(unescaped(point))
        if path.is_relative_to(mount) and len(mount.parts) >= depth:
            found, depth = kind, len(mount.parts)
    return found


def unescaped(text: str) -> str:
    """A name in one of the kernel's tables of mounts."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), text)


def has_room(directory: Path, min_free: int, more: int = 0) -> bool:
    """Whether `more` bytes can be stored there without passing the free-space floor."""
    return shutil.disk_usage(directory).free - more >= min_free


def size_of(directory: Path) -> int:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def create_whole(path: Path, content: bytes) -> None:
    """For its owner only. A crash leaves all of it or no file, and of two processes that race the first wins."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it is closed or its process dies; None if another holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextlib.contextmanager
def exclusively(settings: Settings, name: str) -> Iterator[None]:
    """Raises UserError if something of this name already runs on the state directory."""
    descriptor = try_lock(state_dir(settings, "locks") / name)
    if descriptor is None:
        raise UserError(f"{name} is already running on {settings.state}; stop it, or give --state another directory")
    try:
        yield
    finally:
        os.close(descriptor)

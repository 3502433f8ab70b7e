"""The file that a blocked process's system call names. A call that is not listed only leaves the file unknown."""

import platform
import posixpath
from typing import NamedTuple

from condor_triage.shipper.probe.procfs import Proc

AT_FDCWD = 0xFFFFFF9C
MAX_PATH = 1024
# A call's file is its first argument: a descriptor, a path, or a directory's descriptor followed by a path.
DESCRIPTOR, PATH, PATH_AT, NO_FILE = range(4)
# Name: (how it names its file, its number on x86-64, its number in the generic table that ARM64 uses).
CALLS: dict[str, tuple[int, int, int | None]] = {
    "read": (DESCRIPTOR, 0, 63),
    "write": (DESCRIPTOR, 1, 64),
    "close": (NO_FILE, 3, 57),
    "fstat": (DESCRIPTOR, 5, 80),
    "lseek": (DESCRIPTOR, 8, 62),
    "pread": (DESCRIPTOR, 17, 67),
    "pwrite": (DESCRIPTOR, 18, 68),
    "readv": (DESCRIPTOR, 19, 65),
    "writev": (DESCRIPTOR, 20, 66),
    "fcntl": (DESCRIPTOR, 72, 25),
    "flock": (DESCRIPTOR, 73, 32),
    "fsync": (DESCRIPTOR, 74, 82),
    "fdatasync": (DESCRIPTOR, 75, 83),
    "ftruncate": (DESCRIPTOR, 77, 46),
    "fchmod": (DESCRIPTOR, 91, 52),
    "fchown": (DESCRIPTOR, 93, 55),
    "fstatfs": (DESCRIPTOR, 138, 44),
    "getdents": (DESCRIPTOR, 217, 61),
    "fchdir": (DESCRIPTOR, 81, 50),
    "fallocate": (DESCRIPTOR, 285, 47),
    "exit": (NO_FILE, 231, 94),
    "execve": (PATH, 59, 221),
    "getxattr": (PATH, 191, 8),
    "open": (PATH, 2, None),
    "stat": (PATH, 4, None),
    "lstat": (PATH, 6, None),
    "access": (PATH, 21, None),
    "truncate": (PATH, 76, 45),
    "chdir": (PATH, 80, 49),
    "rename": (PATH, 82, None),
    "mkdir": (PATH, 83, None),
    "rmdir": (PATH, 84, None),
    "link": (PATH, 86, None),
    "unlink": (PATH, 87, None),
    "readlink": (PATH, 89, None),
    "chmod": (PATH, 90, None),
    "chown": (PATH, 92, None),
    "lchown": (PATH, 94, None),
    "statfs": (PATH, 137, 43),
    "openat": (PATH_AT, 257, 56),
    "mkdirat": (PATH_AT, 258, 34),
    "fchownat": (PATH_AT, 260, 54),
    "fstatat": (PATH_AT, 262, 79),
    "unlinkat": (PATH_AT, 263, 35),
    "renameat": (PATH_AT, 264, 38),
    "linkat": (PATH_AT, 265, 37),
    "readlinkat": (PATH_AT, 267, 78),
    "fchmodat": (PATH_AT, 268, 53),
    "faccessat": (PATH_AT, 269, 48),
    "utimensat": (PATH_AT, 280, 88),
    "renameat2": (PATH_AT, 316, 276),
    "statx": (PATH_AT, 332, 291),
    "faccessat2": (PATH_AT, 439, 439),
}
NUMBERS = {
    "x86_64": {str(number): name for name, (_, number, _) in CALLS.items()},
    "aarch64": {str(number): name for name, (_, _, number) in CALLS.items() if number is not None},
}
MACHINE = platform.machine()


class FileCall(NamedTuple):
    name: str
    path: str
    """Empty where it cannot be told, as in `close` and `exit`, which let go of the descriptor before they wait."""


def file_call(proc: Proc, pid: int) -> FileCall | None:
    """None for any other call, and for one on a socket or pipe. Raises PermissionError without privileges."""
    number, *arguments = proc.read(pid, "syscall").decode().split() or [""]
    name = NUMBERS.get(MACHINE, {}).get(number)
    if name is None:
        return None
    first, second = (int(argument, 16) for argument in arguments[:2])
    form, descriptor = CALLS[name][0], first & 0xFFFFFFFF
    if form == NO_FILE:
        return FileCall(name, "")
    try:
        if form == DESCRIPTOR:
            path = proc.link(pid, f"fd/{descriptor}")
        else:
            path = _string_at(proc, pid, first if form == PATH else second)
            if not path.startswith("/"):
                base = proc.link(pid, "cwd" if form == PATH or descriptor == AT_FDCWD else f"fd/{descriptor}")
                path = posixpath.join(base, path)
    except (OSError, OverflowError):
        return FileCall(name, "")
    return FileCall(name, path.removesuffix(" (deleted)")) if path.startswith("/") else None


def _string_at(proc: Proc, pid: int, address: int) -> str:
    return proc.read(pid, "mem", MAX_PATH, address).partition(b"\0")[0].decode(errors="replace") if address else ""

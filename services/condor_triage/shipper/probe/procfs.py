"""Reads the files of /proc, as proc(5) lays them out. Each raises OSError for a process that is gone."""

import contextlib
import os
import re
from typing import NamedTuple

CLOCK_TICKS = os.sysconf("SC_CLK_TCK")
PAGE = 4096
MAX_OPEN_FILES = 64


class Stat(NamedTuple):
    command: str
    state: str
    parent: int
    cpu_ticks: int
    """With children that have ended."""
    started: int
    blocks_signals: bool


class Status(NamedTuple):
    real_uid: int
    acting_uid: int
    switches: int
    """How often it has gone to sleep."""
    nested: bool
    """It runs in a container of its own."""
    groups: tuple[int, ...]
    """A daemon keeps those of the last user as whom it acted."""


class Proc:
    def __init__(self, root: str = "/proc") -> None:
        self.root = root

    def pids(self) -> set[int]:
        return set(map(int, filter(str.isdigit, os.listdir(self.root))))

    def read(self, pid: int, name: str, size: int = PAGE, offset: int = 0) -> bytes:
        descriptor = os.open(f"{self.root}/{pid}/{name}", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, offset)
        finally:
            os.close(descriptor)

    def text(self, pid: int | str, name: str) -> str:
        with open(f"{self.root}/{pid}/{name}", "rb") as file:
            return file.read().decode(errors="replace")

    def link(self, pid: int, name: str) -> str:
        return os.readlink(f"{self.root}/{pid}/{name}".encode(errors="replace")).decode(errors="replace")

    def arguments(self, pid: int) -> list[str]:
        return self.read(pid, "cmdline").decode(errors="replace").split("\0")

    def stat(self, pid: int) -> Stat:
        head, _, rest = self.read(pid, "stat").rpartition(b") ")  # the command may hold anything
        if len(fields := rest.split(b" ", 30)) < 30:
            raise ProcessLookupError
        return Stat(
            head.partition(b"(")[2].decode(errors="replace"),
            fields[0].decode(),
            int(fields[1]),
            int(fields[11]) + int(fields[12]) + int(fields[13]) + int(fields[14]),
            int(fields[19]),
            fields[29] != b"0",
        )

    def status(self, pid: int) -> Status:
        text = self.text(pid, "status")
        uids = re.search(r"^Uid:\t(\d+)\t(\d+)", text, re.MULTILINE)
        switches = re.search(r"^voluntary_ctxt_switches:\t(\d+)", text, re.MULTILINE)
        if not (uids and switches):
            raise ProcessLookupError
        nested = re.search(r"^NSpid:\t\d+\t", text, re.MULTILINE)
        groups = tuple(map(int, "".join(re.findall(r"^Groups:(.*)", text, re.MULTILINE)).split()))
        return Status(int(uids[1]), int(uids[2]), int(switches[1]), bool(nested), groups)

    def channel(self, pid: int) -> str:
        """The kernel function in which it sleeps; empty if it runs, and without privileges."""
        with contextlib.suppress(PermissionError, FileNotFoundError):
            return self.read(pid, "wchan").decode().removeprefix("0")
        return ""

    def bytes_moved(self, pid: int) -> int:
        """Read and written so far; 0 without privileges."""
        with contextlib.suppress(PermissionError, FileNotFoundError):
            return sum(map(int, re.findall(rb"[rw]char: (\d+)", self.read(pid, "io"))))
        return 0

    def cpu_wait(self, pid: int) -> float:
        """Seconds so far in which it was ready to run and had no core."""
        return int(self.read(pid, "schedstat").split()[1]) / 1e9

    def open_files(self, pid: int) -> list[str]:
        """Their paths, which the kernel knows without asking the filesystem."""
        paths = []
        for descriptor in os.listdir(f"{self.root}/{pid}/fd")[:MAX_OPEN_FILES]:
            with contextlib.suppress(FileNotFoundError):
                paths.append(self.link(pid, f"fd/{descriptor}").removesuffix(" (deleted)"))
        return [path for path in paths if path.startswith("/")]

    def descriptors(self, pid: int) -> tuple[int, int | None]:
        """How many are open, and the limit."""
        limit = re.search(r"^Max open files +(\d+)", self.text(pid, "limits"), re.MULTILINE)
        directory = f"{self.root}/{pid}/fd"
        # From Linux 6.2 the directory's size is the count, which anyone may read.
        return os.stat(directory).st_size or len(os.listdir(directory)), int(limit[1]) if limit else None

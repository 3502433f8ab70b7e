"""The systemd unit that runs this installation, and running a command as that unit would."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

ACCOUNT = "condor-triage"
UNITS = ("condor-triage-watch.service", "condor-triage-ship.service")
SYSTEMD_RUNS = Path("/run/systemd/system")
_OF_A_LONG_RUN = re.compile(r"Exec|Type|Restart|Kill|Timeout|Watchdog|Standard|RuntimeDirectory")


@dataclass(frozen=True)
class Unit:
    name: str
    settings: list[tuple[str, str]]
    """Those of its [Service] sections, drop-ins included, in order."""

    @property
    def command(self) -> list[str]:
        return shlex.split(dict(self.settings).get("ExecStart", ""))

    @property
    def user(self) -> str:
        return dict(self.settings).get("User") or "root"

    def options(self, known: Collection[str]) -> list[str]:
        """Those that a drop-in has added to its command, each with its value."""
        words = [part for word in self.command for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        return [word for pair in pairwise(words) if pair[0] in known for word in pair]

    def run(self, arguments: Sequence[str]) -> int:
        """With its user, environment, capabilities and sandbox. Returns the exit status."""
        kept = [f"--property={name}={value}" for name, value in self.settings if not _OF_A_LONG_RUN.match(name)]
        connection = "--pty" if sys.stdout.isatty() else "--pipe"
        start = ["systemd-run", "--quiet", "--wait", "--collect", "--same-dir", connection, *kept]
        return subprocess.run([*start, "--", self.command[0], *arguments]).returncode


def own_unit() -> Unit | None:
    """The one that is enabled, or else that of `watch`; None unless we are root and it runs this very installation."""
    if os.geteuid() != 0 or not SYSTEMD_RUNS.exists():
        return None
    name = next((name for name in UNITS if _systemctl("is-enabled", name).startswith("enabled")), UNITS[0])
    unit = Unit(name, service_settings(_systemctl("cat", name)))
    return unit if unit.command and Path(unit.command[0]).resolve().is_relative_to(Path(sys.prefix).resolve()) else None


def service_settings(text: str) -> list[tuple[str, str]]:
    sections = re.findall(r"^\[Service\]\s*$(.*?)(?=^\[|\Z)", text.replace("\\\n", " "), re.MULTILINE | re.DOTALL)
    return re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)\s*$", "\n".join(sections), re.MULTILINE)


def restart_if_running() -> None:
    if SYSTEMD_RUNS.exists():
        _systemctl("try-restart", UNITS[0])


def _systemctl(*arguments: str) -> str:
    return subprocess.run(["systemctl", *arguments], capture_output=True, text=True, errors="replace").stdout

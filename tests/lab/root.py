"""Installs HTCondor's daemons from Debian into a root directory of their own."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import TOOLS

PACKAGES = "condor procps iproute2 bindfs fuse3 python3 tzdata faketime strace util-linux"
INSTALL = f"""
if ! command -v debootstrap || [ ! -e /usr/share/keyrings/debian-archive-keyring.gpg ]; then
    apt-get update && apt-get install -y debootstrap debian-archive-keyring
fi
debootstrap --variant=minbase trixie "$0"
printf '#!/bin/sh\\nexit 101\\n' >"$0/usr/sbin/policy-rc.d"  # installing starts no daemon
chmod +x "$0/usr/sbin/policy-rc.d"
chroot "$0" apt-get install -y --no-install-recommends {PACKAGES}
chroot "$0" apt-get clean
mkdir "$0/lab" "$0/out"
touch "$0/scenario.py"
"""
UPGRADE = """
cp -a "$1" "$0"
sed -i 's/ trixie / testing /' "$0/etc/apt/sources.list"
apt-config dump | grep -E '^Acquire::Check-(Valid-Until|Date) ' >"$0/etc/apt/apt.conf.d/99dates" || true
mount -t proc proc "$0/proc"
chroot "$0" apt-get update
chroot "$0" apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confnew condor
chroot "$0" apt-get clean
"""
SUITES = {"23": "trixie", "25": "testing"}
"""The Debian suite that has each series of HTCondor."""
DEFAULT_SERIES = os.environ.get("TRIAGE_TEST_CONDOR", "23")


class LabUnavailable(Exception):
    """This machine cannot run the daemons; the message says why."""


def condor_root(series: str = DEFAULT_SERIES) -> Path:
    """Takes a minute or two the first time."""
    _check_machine()
    stable = debian_root("trixie", INSTALL)
    return stable if SUITES[series] == "trixie" else debian_root(SUITES[series], UPGRADE, stable)


def debian_root(name: str, script: str, *arguments: Path) -> Path:
    """Made once by `script`, which has the new root as $0. An interrupted installation is begun again."""
    root, finished, log = TOOLS / name, TOOLS / f"{name}.packages", TOOLS / f"{name}.log"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if root.exists() and finished.exists() and finished.read_text() == PACKAGES:
            return root
        finished.unlink(missing_ok=True)
        shutil.rmtree(root, ignore_errors=True)
        with log.open("w") as output:
            # In a mount namespace, so that nothing stays mounted under the root if it is interrupted.
            done = subprocess.run(
                ["unshare", "--mount", "sh", "-ec", script, root, *arguments],
                env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        if done.returncode:
            raise LabUnavailable(f"installing the Debian root {name} failed; see {log}")
        finished.write_text(PACKAGES)
    return root


def _check_machine() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise LabUnavailable("real HTCondor daemons need root on Linux")
    if not Path("/dev/fuse").exists():
        raise LabUnavailable("the mount to stall needs /dev/fuse")
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        raise LabUnavailable("the private pool needs unshare and nsenter from util-linux")
    trial = subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True, text=True)
    if trial.returncode:
        raise LabUnavailable(f"the private pool needs namespaces: {trial.stderr.strip()}")

"""The guest's files, before it boots."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from tests.lab.root import DEFAULT_SERIES, LabUnavailable, condor_root
from tests.support.needs import TOOLS, unavailable

HERE = Path(__file__).parent
PROJECT = HERE.parents[1]
SETUP = (HERE / "setup.sh").read_text()
INSTALL_PRODUCT = """
cd /src
python3 -m venv /opt/condor-triage
/opt/condor-triage/bin/pip install -q --no-cache-dir -c constraints.txt '.[live]'
install -m 644 deploy/systemd/*.service /etc/systemd/system/
install -D -m 644 deploy/systemd/sysusers.conf /etc/sysusers.d/condor-triage.conf && systemd-sysusers
install -D -m 600 /dev/null /etc/condor-triage/environment
"""


def new_root(folder, series=DEFAULT_SERIES):
    """Makes `folder`/root: Debian with HTCondor, and without condor-triage."""
    if not (shutil.which("qemu-system-x86_64") and shutil.which("mkfs.ext4")):
        unavailable("the guest needs qemu-system-x86 and e2fsprogs")
    try:
        lab = condor_root(series)
    except LabUnavailable as error:
        unavailable(str(error))
    base, finished = TOOLS / f"guest-{lab.name}", TOOLS / f"guest-{lab.name}.setup"
    with (TOOLS / f"guest-{lab.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and finished.read_text() == SETUP):
            finished.unlink(missing_ok=True)
            shutil.rmtree(base, ignore_errors=True)
            subprocess.run(["cp", "-a", lab, base], check=True)
            in_root(base, SETUP)
            finished.write_text(SETUP)
        subprocess.run(["cp", "-a", base, folder / "root"], check=True)
    return folder / "root"


def in_root(root, script):
    """Runs a shell script there, with this machine's network and the certificates that its pip trusts."""
    shutil.copy(os.environ.get("PIP_CERT", "/etc/ssl/certs/ca-certificates.crt"), root / "tmp/ca.crt")
    variables = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "DEBIAN_FRONTEND": "noninteractive",
        "PIP_CERT": "/tmp/ca.crt",
    }
    enter = 'mount -t proc proc "$0/proc"; exec chroot "$0" sh -ec "$1"'
    command = ["unshare", "--mount", "sh", "-ec", enter, root, script]
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def install_product(root):
    """From this working tree, with the shipped units, which are not started."""
    (root / "src").mkdir()
    sources = ["pyproject.toml", "constraints.txt", "README.md", "LICENSE", "services", "deploy"]
    subprocess.run(["cp", "-r", *sources, root / "src"], cwd=PROJECT, check=True)
    in_root(root, INSTALL_PRODUCT)

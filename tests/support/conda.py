"""Programs from conda-forge, installed once under TOOLS."""

import fcntl
import shutil
import subprocess

from tests.support.needs import TOOLS, unavailable


def program(name, package):
    """`package` is NAME=VERSION."""
    prefix = TOOLS / package.replace("=", "-")
    finished = prefix / "installed"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            if not shutil.which("micromamba"):
                unavailable(f"{name} is installed with micromamba, which is not on the PATH")
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                unavailable(f"micromamba could not install {package}: {done.stderr[-500:]}")
            finished.touch()
    return str(prefix / "bin" / name)

"""The first command, on a host whose default Python is too old."""

import shutil
import subprocess
import sys

import pytest

from tests.deploy.manifests import ROOT

TOO_OLD = "#!/bin/sh\nexit 1\n"


@pytest.fixture
def make(tmp_path):
    """As after an attempt with Python 3.9, which is the only one on the PATH."""
    for path in (tmp_path / "bin/python3", tmp_path / ".venv/bin/python", tmp_path / ".venv/bin/pip"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TOO_OLD)
        path.chmod(0o755)
    (tmp_path / "bin/touch").symlink_to(shutil.which("touch"))
    command = [shutil.which("make"), "-f", ROOT / "Makefile", ".venv/.python"]
    return lambda: subprocess.run(
        command, cwd=tmp_path, env={"PATH": f"{tmp_path}/bin"}, capture_output=True, text=True
    )


def test_it_says_what_to_install_and_then_finds_it_and_replaces_the_old_environment(make, tmp_path):
    assert "dnf install python3.11" in make().stderr.splitlines()[0]
    (tmp_path / "bin/python3.11").symlink_to(sys.executable)
    assert make().returncode == 0
    assert subprocess.run([tmp_path / ".venv/bin/python", "-c", "import pip, tomllib"]).returncode == 0

import shutil
import subprocess
import sys

import pytest

from tests.deploy.manifests import ROOT
from tests.support.needs import unavailable

UNITS = sorted((ROOT / "deploy/systemd").glob("*.service"))


def analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        unavailable("systemd-analyze is not installed")
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_finds_no_fault(unit, tmp_path):
    (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/condor-triage", sys.prefix))
    done = analyze("verify", tmp_path / unit.name)
    assert (done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]) == (0, [])


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_the_exposure_is_at_most_3_of_10(unit):
    done = analyze("security", "--offline=true", "--threshold=30", unit)
    assert done.returncode == 0, done.stdout

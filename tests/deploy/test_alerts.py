import re
import shutil
import subprocess
from pathlib import Path

from tests.deploy.manifests import ROOT
from tests.support.needs import unavailable

RULES, CASES = ROOT / "deploy/prometheus/alerts.yml", Path(__file__).with_name("alert-cases.yml")


def test_alerts_fire_when_they_should_and_only_then():
    if not shutil.which("promtool"):
        unavailable("promtool is not installed")
    for arguments in (("check", "rules", RULES), ("test", "rules", CASES)):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case_and_is_documented():
    for text in (CASES.read_text(), (ROOT / "docs/monitoring.md").read_text()):
        assert set(re.findall(r"CondorTriage\w+", text)) == set(re.findall(r"alert: (\w+)", RULES.read_text()))


def test_alerts_use_only_metrics_that_a_service_has():
    rules = RULES.read_text()
    used = {name.removesuffix("_total") for name in re.findall(r"condor_triage_(\w+)", rules)}
    used |= set(re.findall(r"(?<=[(|])[a-z_]+(?=[|)])", re.search(r'__name__=~"(.*)"', rules)[1]))
    source = "".join(path.read_text() for path in (ROOT / "services").rglob("*.py"))
    assert {"gaps", "bus_dropped", "lag"} < used
    assert [name for name in used if f'"{name}"' not in source] == []

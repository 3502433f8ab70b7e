"""Reading the unit that `check` imitates. tests/guest runs it under a live systemd."""

from condor_triage.cli.service_unit import Unit, service_settings
from tests.deploy.manifests import ROOT

DROP_IN = """
# /etc/systemd/system/condor-triage-watch.service.d/override.conf
[Service]
AmbientCapabilities=
ExecStart=
ExecStart=/opt/condor-triage/bin/condor-triage watch --unknown 1 \\
    --config=/etc/a.toml --logs "/var/log/my condor"
User = monitor
[Install]
User=nobody
"""


def test_a_drop_in_follows_the_unit_and_only_known_options_are_taken_over():
    text = (ROOT / "deploy/systemd/condor-triage-watch.service").read_text() + DROP_IN
    unit = Unit("watch", service_settings(text))
    capabilities = [value for name, value in unit.settings if name == "AmbientCapabilities"]
    assert (unit.user, capabilities) == ("monitor", ["CAP_SYS_PTRACE CAP_DAC_READ_SEARCH", ""])
    assert unit.options(["--config", "--logs"]) == ["--config", "/etc/a.toml", "--logs", "/var/log/my condor"]

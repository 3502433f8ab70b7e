"""Against a real Alertmanager."""

import json
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from condor_triage.notifier import sender, service
from condor_triage.notifier.checks import checks
from tests.notifier.incidents import ended, incident, publish, revised
from tests.support.buses import until
from tests.support.needs import unavailable
from tests.support.ports import free_port
from tests.support.stages import serving


@contextmanager
def alertmanager(folder, port, receiver):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        unavailable("needs Debian's prometheus-alertmanager")
    config = {
        "route": {"receiver": "pager", "group_by": ["incident"], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "pager", "webhook_configs": [{"url": receiver}]}],
    }
    (folder / "alertmanager.yml").write_text(json.dumps(config))
    options = [f"--config.file={folder}/alertmanager.yml", f"--storage.path={folder}/data", "--log.level=error"]
    process = subprocess.Popen(
        [program, *options, f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    )
    try:
        until(lambda: firing(port) is not None)
        yield
    finally:
        process.kill()
        process.wait()


def firing(port):
    with suppress(httpx.TransportError):
        alerts = httpx.get(f"http://127.0.0.1:{port}/api/v2/alerts", verify=False).json()
        return sorted((alert["labels"]["incident"], alert["labels"]["severity"]) for alert in alerts)


def test_alerts_fire_change_and_resolve_though_another_replica_is_down(tmp_path, slack, bus, settings_with):
    def paged():
        return [alert for _, _, body in slack.others for alert in json.loads(body)["alerts"]]

    port = free_port()
    urls = [f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"]
    own = settings_with(alertmanager={"urls": urls}, console={"url": "https://triage.example.org"})
    with alertmanager(tmp_path, port, slack.url + "/pager"), serving(service.run, own, bus):
        assert sorted(check.status for check in checks(own)) == ["failed", "ok"]
        publish(bus, first := incident())
        (alert,) = until(paged)
        publish(bus, worse := revised(first, severity="critical"))
        until(lambda: firing(port) == [("a1", "critical")])
        publish(bus, ended(worse), ended(incident("brief")))
        until(lambda: firing(port) == [("brief", "warning")])
        until(lambda: any(alert["status"] == "resolved" for alert in paged()))
    assert alert["labels"]["alertname"] == "shadows_hung_on_filesystem"
    assert alert["annotations"]["culprit"] == "user alice; path /nfs/home"
    assert alert["generatorURL"] == "https://triage.example.org/incidents/a1"


def test_an_alertmanager_that_restarts_gets_every_open_incident_again(tmp_path, slack, bus, settings_with, monkeypatch):
    monkeypatch.setattr(sender, "RENEW_EVERY", 0.2)
    port, many = free_port(), [incident(f"i{number}") for number in range(20)]
    publish(bus, *many)
    with serving(service.run, settings_with(alertmanager={"urls": f"http://127.0.0.1:{port}"}), bus):
        for _ in range(2):
            with alertmanager(tmp_path, port, slack.url + "/pager"):
                until(lambda: len(firing(port)) == len(many))

"""The pools' metrics, and the dashboard's queries, in a real Prometheus."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from condor_triage.messages.host_report import Forecast
from condor_triage.messages.probe import BlockedProcesses
from condor_triage.messages.waiting import WaitingJobs
from condor_triage.runtime.health import serving_health
from condor_triage.runtime.metrics import exposition
from tests.support.buses import until
from tests.support.console import coverage, incident
from tests.support.needs import unavailable
from tests.support.ports import free_port

DASHBOARD = json.loads((Path(__file__).parents[2] / "deploy/grafana/condor-triage.json").read_text())


def show_a_bad_day(console):
    now = int(time.time())
    stalled = {"host": "ap1", "daemon": "shadow", "server": "nfs1", "count": 3}
    troubled = coverage(
        waiting=[
            WaitingJobs(schedd=name, at=now, verdict="never_matches", jobs=20, reasons=["alice"]) for name in "ab"
        ],
        blocked=[BlockedProcesses(mount=f"/nfs/{user}", users=[user], **stalled) for user in ("alice", "bob")],
        forecasts=[Forecast(host="ap1", resource="space", of="/var", free=1, limit=9, exhausted_at=now + 3600)],
    )
    troubled.sources[0].clock_offset = -1200
    instant = dict.fromkeys(("started_at", "ended_at"), datetime.now(UTC))
    incidents = [incident(), incident("w", severity="warning", **instant), incident("i", severity="info")]
    console.show(*incidents, coverage("chemistry"), troubled)
    until(lambda: b"waiting_jobs" in exposition([console.stage]))


def test_every_query_of_the_dashboard_gives_the_right_answer_and_no_label_names_a_user(console, tmp_path):
    program, port = shutil.which("prometheus") or unavailable("prometheus is not installed"), free_port()
    show_a_bad_day(console)
    assert not any(user in exposition([console.stage]) for user in (b"alice", b"bob"))

    def ask(query):
        with suppress(httpx.TransportError, json.JSONDecodeError):  # it is still starting
            wanted = {"query": query.replace("$pool", ".*")}
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params=wanted, trust_env=False, timeout=60)
            return {" ".join(it["metric"].values()): float(it["value"][1]) for it in answer.json()["data"]["result"]}

    with serving_health("127.0.0.1:0", [console.stage]) as scraped:
        replicas = [{"targets": [f"127.0.0.1:{scraped}"], "labels": {"replica": name}} for name in "ab"]
        job = {"job_name": "condor-triage", "scrape_interval": "1s", "static_configs": replicas}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
        with subprocess.Popen([program, *flags, f"--web.listen-address=127.0.0.1:{port}"]) as prometheus:
            try:
                until(lambda: ask("sum(up)") == {"": 2})
                panels = {panel["title"]: ask(panel["targets"][0]["expr"]) for panel in DASHBOARD["panels"]}
                annotations = [ask(annotation["expr"]) for annotation in DASHBOARD["annotations"]["list"]]
            finally:
                prometheus.terminate()
    critical, warning, info = ({f"{incident().kind} physics {how}": 1} for how in ("critical", "warning", "info"))
    assert annotations == [critical, warning, info]
    assert 3000 < panels.pop("Time until full")["ap1 /var physics space"] <= 3600
    assert panels == {
        "State of each pool": {"physics": 5, "chemistry": 1},
        "Open incidents": critical | info,
        "Incidents of the last day": critical | warning | info,
        "Waiting jobs by verdict": {"never_matches": 40},
        "Blocked shadows by mount": {"ap1 /nfs/USER physics nfs1": 6},
        "Clocks that are off": {"ap1.example.org physics": -1200},
    }


def test_figures_of_a_pool_that_nobody_watches_are_not_exported(console):
    show_a_bad_day(console)
    console.show(coverage(age=600, waiting=[WaitingJobs(schedd="a", at=0, verdict="held", jobs=1)]))
    until(lambda: b"waiting_jobs" not in exposition([console.stage]))
    assert b'pool_state{pool="physics",stage="console",state="unheard"} 1.0' in exposition([console.stage])

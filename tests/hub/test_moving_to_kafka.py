"""A site that outgrows its hub keeps its archive, and its shippers go on where they were."""

import json

from tests.support.buses import until
from tests.support.kafka import env
from tests.support.ports import free_port
from tests.support.processes import Service, append, triage


def test_the_archive_holds_each_line_once_from_before_and_after(tmp_path, kafka_settings):
    logs, state = tmp_path / "log", ["--state", tmp_path / "state"]
    logs.mkdir()
    archive = {"CONDOR_TRIAGE_ARCHIVE_FLUSH_SECONDS": "0"}
    hub = archive | {"CONDOR_TRIAGE_HUB_LISTEN": f"127.0.0.1:{free_port()}"}
    (tmp_path / "hub.toml").write_text(triage("enroll", "ap1.example.org", *state, env=hub).stdout)
    ship = [tmp_path / "ship.log", "ship", "--logs", logs, "--state", tmp_path / "shipper"]

    def archived():
        found = triage("search", "marker", "--archive", tmp_path / "state/archive", "--format", "json").stdout
        return [json.loads(line)["text"].split()[-1] for line in found.splitlines()]

    append(logs / "SchedLog", "marker before")
    with (
        Service(tmp_path / "watch.log", "watch", *state, env=hub) as watch,
        Service(*ship, "--config", tmp_path / "hub.toml") as shipper,
    ):
        until(archived)
        assert (shipper.stop(), watch.stop()) == (0, 0)
    append(logs / "SchedLog", "marker after")
    kafka = env(kafka_settings) | archive | {"CONDOR_TRIAGE_ARCHIVE_URL": str(tmp_path / "state/archive")}
    with Service(tmp_path / "archive.log", "archive", *state, env=kafka), Service(*ship, env=kafka):
        until(lambda: "after" in archived())
    assert archived() == ["before", "after"]

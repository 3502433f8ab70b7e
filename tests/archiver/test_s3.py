"""The archive on a real S3 server: SeaweedFS, on loopback."""

import json
import subprocess
import time
from contextlib import closing

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from condor_triage.archiver.checks import checks
from condor_triage.archiver.layout import Stream, TimeRange
from condor_triage.archiver.opening import open_for_writing
from condor_triage.archiver.upkeep import Upkeep
from condor_triage.bus.opening import open_bus
from tests.archiver import rig
from tests.support import recordings
from tests.support.buses import until
from tests.support.conda import program
from tests.support.ports import free_ports

KEY, SECRET = "archiver", "not-a-real-secret"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        program("weed", "seaweedfs=4.18"),
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += [f"-dir={folder}", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-volume.max=30"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.minFreeSpace=0"]
    command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        pytest.MonkeyPatch.context() as patch,
        open(folder / "log", "w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        once = Config(retries={"total_max_attempts": 1})
        client = boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=KEY, aws_secret_access_key=SECRET, config=once
        )

        def make_bucket():
            assert process.poll() is None, (folder / "log").read_text()[-2000:]
            try:
                return client.create_bucket(Bucket="logs")
            except (BotoCoreError, ClientError):
                return None

        try:
            until(make_bucket, seconds=120)
            yield {"s3_endpoint": endpoint, "s3_region": "us-east-1", "s3_access_key": KEY, "s3_secret_key": SECRET}
        finally:
            process.kill()


def test_archive_replay_compact_and_expire(server, tmp_path):
    settings = rig.settings_in(tmp_path, archive={**server, "url": "s3://logs/site one/"})
    variables = {f"CONDOR_TRIAGE_ARCHIVE_{name.upper()}": value for name, value in server.items()}
    timed = rig.as_live(recordings.inputs("daemon_crash_loop"), "Zürich/1")
    archive = open_for_writing(settings)

    def files():
        return list(archive.segments_in(Stream.OBSERVATIONS, archive.pools()[0], TimeRange()))

    with closing(open_bus(settings)) as bus:
        for part in timed[: len(timed) // 3], timed[len(timed) // 3 :]:
            rig.go_live(bus, settings, part)
            rig.archive_all(bus, settings)
        assert len(files()) > 1
        upkeep, later = Upkeep(archive, 1, 2**30, lambda: None), time.time() + 3600
        upkeep.survey(later)
        upkeep.compact({segment.run for segment in files()}, later)
        assert len(files()) == 1
        rig.assert_holds_each_record_once(archive, bus)
        for more in [], ["--pool", "Zürich/1"]:
            result = rig.replayed("--archive", settings.archive.url, *more, env=variables)
            assert result["incidents"] == rig.live_incidents(bus) != []

    upkeep.expire(later + 10_000 * 86400)
    assert len(files()) == 1, "the clock alone expires nothing"
    upkeep = Upkeep(archive, 1, 1, lambda: None)
    upkeep.survey(later)
    upkeep.expire(later)
    assert rig.count_in(archive) == 0


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({}, "holds 0 of 102,400 MiB"),
        ({"s3_secret_key": "wrong-secret"}, "SignatureDoesNotMatch"),
        ({"s3_endpoint": "no URL"}, "Invalid endpoint"),
    ],
)
def test_check(server, tmp_path, change, detail):
    [check] = checks(rig.settings_in(tmp_path, archive={**server, "url": "s3://logs", **change}))
    assert detail in check.detail
    assert "secret" not in check.detail

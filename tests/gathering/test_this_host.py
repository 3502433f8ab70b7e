"""`analyze` with no path, on real daemons."""

import datetime
import json
import stat
import tarfile
import time
from pathlib import Path

import pytest
import trustme
from click.testing import CliRunner

from condor_triage.cli.main import main
from tests.lab import start_lab, wait_for

SECRETS = "DB_PASSWORD = hunter2\nCREDD_ARGS = --token hunter2\nAUTH_SSL_SERVER_CERTFILE = /srv/host.pem\n"
JOBS = "executable=/bin/sleep\narguments=600\nenvironment=KEY=hunter2\nrequest_memory=2000GB\nqueue 2\n"


def timed(lab, *arguments):
    began = time.monotonic()
    done = lab.triage("analyze", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    print(f"analyze took {time.monotonic() - began:.1f} s")
    return json.loads(done.stdout), time.monotonic() - began


def told(answer):
    return [(each["id"], each["kind"], each["summary"], each["advice"]) for each in answer["incidents"]]


def elsewhere(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--format", "json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def expiring_certificate(path):
    tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)
    trustme.CA().issue_cert("ap1.example.org", not_after=tomorrow).cert_chain_pems[0].write_to_path(path)


def test_what_is_saved_gives_the_same_answer_elsewhere_and_holds_no_secret(tmp_path):
    saved = tmp_path / "ap1.tar.gz"
    (tmp_path / "pool.py").write_text(f"CONFIG, TZ = {SECRETS!r}, 'Asia/Tokyo'\n")
    with start_lab(tmp_path, scenario=tmp_path / "pool.py") as lab:
        expiring_certificate(lab.path("/srv/host.pem"))
        lab.submit("alice", JOBS)
        wait_for(
            lambda: len(set(lab.sh("condor_status -any -af MyType").split()) & {"Scheduler", "Machine"}) == 2, "ads"
        )
        here, _ = timed(lab, "--save", saved)
    assert ([kind for _, kind, *_ in told(here)][:1], here["warnings"]) == (["credential_expiring"], [])
    assert "/srv/condor/log/SchedLog" in [each["path"] for each in here["inputs"]]
    there = elsewhere("analyze", saved)
    assert (told(there), there["timezone"], there["warnings"]) == (told(here), "Asia/Tokyo", [])
    assert [answer["verdict"] for answer in elsewhere("why", "alice", "--from", saved)["answers"]] == ["never_matches"]
    assert elsewhere("review", saved)["findings"]
    with tarfile.open(saved) as archive:
        assert not [member.name for member in archive if b"hunter2" in archive.extractfile(member).read()]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_an_archive_of_format_1_still_opens():
    answer = elsewhere("analyze", Path(__file__).with_name("format-1.tar.gz"))
    assert (told(answer)[0][1], answer["timezone"], answer["warnings"]) == ("credential_expiring", "Asia/Tokyo", [])


def test_without_htcondor_it_asks_for_a_path(monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    result = CliRunner().invoke(main, ["analyze"])
    assert (result.exit_code, "give the PATH" in result.output) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("series", ["23", "25"])
def test_a_healthy_host_takes_five_seconds_and_a_stalled_mount_is_named_in_thirty(series, tmp_path):
    with start_lab(tmp_path, stock_timers=True, series=series) as lab:
        server = lab.shared_mount("/srv/nfs/home")
        lab.submit("alice", "executable=/bin/sleep\narguments=600\nlog=/srv/nfs/home/jobs.log\nqueue 2\n")
        wait_for(lambda: lab.sh("condor_q -all -af JobStatus").split() == ["2", "2"], "the jobs", 180, every=2)
        healthy, when_healthy = timed(lab)
        assert (healthy["incidents"], healthy["warnings"]) == ([], [])
        with lab.stalled(server):
            unused, seconds = timed(lab)
            assert (any("/srv/nfs/home" in warning for warning in unused["warnings"]), seconds <= 30) == (True, True)
            lab.spawn("condor_rm -all")
            stalled, seconds = timed(lab)
    print(told(stalled), stalled["warnings"])
    assert stalled["incidents"][0]["culprits"]["path"][0].startswith("/srv/nfs/home")
    assert seconds <= 30
    assert when_healthy <= 5


@pytest.mark.slow
def test_it_answers_with_its_own_log_directory_stalled(tmp_path):
    (tmp_path / "pool.py").write_text(
        "CONFIG = 'LOG = /srv/nfs/log'\n"
        "def prepare(pool):\n    pool.shared_mount('/srv/nfs')\n    pool.sh('install -d -o condor /srv/nfs/log')\n"
    )
    with start_lab(tmp_path, scenario=tmp_path / "pool.py") as lab, lab.stalled(int(lab.sh("pgrep -x bindfs"))):
        answer, seconds = timed(lab)
    print(told(answer), answer["warnings"])
    assert "/srv/nfs" in json.dumps(answer["incidents"])
    assert seconds <= 30

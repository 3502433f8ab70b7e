"""load, search and export."""

import json
import os
import shlex

import pytest
import zstandard
from click.testing import CliRunner

from condor_triage.analyze.run import analyze
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.messages.probe import Mount, ProbeSample, Wait
from tests.archiver import rig
from tests.support import recordings
from tests.support.story import HOST, START

CLAIM = "<192.0.2.1:9618>#1700000000#12#[Encryption=YES;]0123456789abcdef"


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


def found(archive, *arguments):
    return rig.triage("search", "--archive", archive, *arguments).stdout.splitlines()


def gist(incidents):
    return [[item[key] for key in ("kind", "host", "started_at", "culprits")] for item in incidents]


@pytest.mark.parametrize("name", ["stock_shadows_hung", "execute_nodes_lost", "collector_unreachable"])
def test_a_recording_gives_the_same_loaded_reparsed_and_exported(name, archive, tmp_path):
    zone = recordings.truth(name)["timezone"]
    direct = json.loads(analyze([recordings.inputs(name)], Settings(timezone=zone)).model_dump_json())["incidents"]
    rig.triage("load", recordings.inputs(name), "--archive", archive, "--timezone", zone)
    assert rig.replayed("--archive", archive)["incidents"] == direct != []
    assert gist(rig.replayed("--archive", archive, "--reparse")["incidents"]) == gist(direct)

    said = rig.triage("export", direct[0]["id"][:6], "--archive", archive, "--output", tmp_path / "case").stdout
    again = json.loads(rig.triage(*shlex.split(said.splitlines()[-1])[1:], "--format", "json").stdout)
    assert (gist(again["incidents"]), again["warnings"]) == (gist(direct), [])


def test_search_by_host_log_time_and_pattern_in_order_of_time(story, archive):
    story.every(1000, 0, 9000, "SchedLog", "schedd says {n}")
    story.every(1000, 500, 9000, "MasterLog", "master says {n}", host="cm.example.org")
    story.line(1000, "SchedLog", "a message of\n\ttwo lines (ü) \x1b[2J")
    rig.triage("load", story.write(), "--archive", archive)

    assert [line.split(" ", 4)[4] for line in found(archive, "says")] == [
        f"{who} says {n}" for n in range(9) for who in ("schedd", "master")
    ]
    assert found(archive, "--host", "CM*", "--limit", "1") == [
        "cm.example.org MasterLog: 03/02/26 09:08:20 master says 0"
    ]
    assert len(found(archive, "--log", "SchedLog", "-i", r"SAYS [2-4]$")) == 3
    assert found(archive, "-F", "(ü)") == [r"ap1.example.org SchedLog:  two lines (ü) \x1b[2J"]
    hour = ["--since", "2026-03-02 04:00", "--until", "2026-03-02 04:15", "--timezone", "America/Chicago"]
    assert [json.loads(line)["time"] for line in found(archive, *hour, "--format", "json")] == [
        "2026-03-02T04:06:40-06:00",
        "2026-03-02T04:15:00-06:00",
    ]
    assert "-F" in rig.triage("search", "--archive", archive, "(", status=2).stderr


def test_root_loads_nothing_into_the_state_of_a_service_that_could_not_read_it(story, tmp_path, monkeypatch):
    state = tmp_path / "of-the-service"
    state.mkdir()
    if os.geteuid() == 0:
        os.chown(state, 4242, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    story.line(0, "SchedLog", "all is well")
    done = CliRunner().invoke(main, ["load", str(story.write()), "--state", str(state)])
    assert (done.exit_code, "sudo -u" in done.stderr, list(state.iterdir())) == (2, True, [])


def test_loading_again_shows_no_line_twice_and_a_wrong_zone_is_mended(story, archive):
    story.every(100, 0, 5000, "SchedLog", "line {n}")
    rig.triage("load", story.write(), "--archive", archive, "--timezone", "Asia/Tokyo")
    rig.triage("load", story.folder, "--archive", archive)
    assert len(found(archive)) == len(found(archive, "--since", "2026-03-02T09:00Z")) == 50

    story.every(100, 5000, 6000, "SchedLog", "later {n}")
    rig.triage("load", story.write(), "--archive", archive)
    assert len(found(archive)) == len(set(found(archive))) == 60


def test_secrets_do_not_reach_the_archive(story, archive):
    story.line(0, "SchedLog", f"Match record {CLAIM} deleted")
    story.ad(0, "Scheduler", MyAddress=CLAIM, ClaimId=CLAIM)
    story.poll(0)
    story.poll(20, error=f"Error: bad session {CLAIM}")
    rig.triage("load", story.write(), "--archive", archive)
    text = b"".join(zstandard.decompress(path.read_bytes()) for path in archive.rglob("*.zst"))
    assert text.count(b"#12#") >= 3
    assert b"0123456789abcdef" not in text


def test_load_says_when_it_has_passed_the_limit(story, archive):
    story.line(0, "SchedLog", "a line")
    result = rig.triage("load", story.write(), "--archive", archive, env={"CONDOR_TRIAGE_ARCHIVE_MAX_SIZE": "1KB"})
    assert "Raise archive.max_size" in result.stderr


def test_export_overwrites_nothing_and_names_what_is_missing(story, archive, tmp_path):
    story.line(0, "SchedLog", "a line")
    rig.triage("load", story.write(), "--archive", archive)

    def refusal(*arguments, output=tmp_path / "case"):
        return rig.triage("export", "--archive", archive, "--output", output, *arguments, status=2).stderr

    assert "is not empty" in refusal("--since", "2026-03-01", output=story.folder)
    assert "no incident 'beef'" in refusal("beef")
    assert "--since" in refusal()
    assert "no log text and no ads" in refusal("--since", "2026-04-01")


def test_a_backtest_of_a_new_signature_reads_the_text_again(story, archive, tmp_path):
    story.every(10, 0, 100, "SchedLog", "the scratch pool is melting")
    rig.triage("load", story.write(), "--archive", archive)
    (tmp_path / "new.toml").write_text('[rules.signatures.melting]\nmatch = "pool is melting"')
    result = rig.replayed("--archive", archive, "--compare", tmp_path / "new.toml")
    assert [item["kind"] for item in result["appeared"]] == ["melting"]


def test_an_exported_case_keeps_the_mount_and_user_that_only_the_probe_saw(story, bus, settings, tmp_path):
    story.every(10, 0, 300, "SchedLog", "all is well")
    mount = Mount(point="/home", type="nfs4", source="nfs1:/home", server="nfs1", remote=True, unanswered=20)
    place = {"daemon": "shadow", "state": "file", "pid": 7, "paths": ["/home/carol/job.log"], "mount": mount}
    timed = rig.as_live(story.write())
    for at in range(START + 120, START + 200, 5):
        waited = at - START - 100
        wait = Wait(**place, since=START + 100, last=at, seconds=min(waited, 60), longest=waited, processes=6)
        wait.owners = {"carol": 6}
        sample = ProbeSample(pool="pool", source=f"shipper@{HOST}", host=HOST, at=at, waits=[wait])
        timed.append((at, Outgoing(Topic.OBSERVATIONS, "pool", sample.encode())))
    rig.go_live(bus, settings, sorted(timed, key=lambda pair: pair[0]))
    rig.archive_all(bus, settings)
    [live] = rig.live_incidents(bus)
    assert (live["culprits"]["user"], live["culprits"]["path"][0][:5]) == (["carol"], "/home")

    said = rig.triage("export", live["id"], "--state", settings.state, "--output", tmp_path / "case").stdout
    again = json.loads(rig.triage(*shlex.split(said.splitlines()[-1])[1:], "--format", "json").stdout)
    assert (gist(again["incidents"]), again["warnings"]) == (gist([live]), [])

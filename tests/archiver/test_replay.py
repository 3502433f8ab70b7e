"""Three days of one pool, with a slow resolver across the second midnight."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from condor_triage.bus.opening import open_bus
from condor_triage.diagnosis.catalogue import Catalogue, built_in
from tests.archiver import rig
from tests.support.story import START, Story

MIDNIGHT = 15 * 3600
DAY = 86400
SECOND_MIDNIGHT = MIDNIGHT + DAY
PINNED = Path(__file__).parent / "format-1"


def tell(story):
    for start, end in (MIDNIGHT - 7200, MIDNIGHT - 6000), (SECOND_MIDNIGHT - 3600, SECOND_MIDNIGHT + 7200):
        story.every(30, start, end, "MasterLog", rig.SLOW)
    story.every(600, MIDNIGHT - 9000, SECOND_MIDNIGHT + 14400, "MasterLog", "All is well")
    return story.write()


def live_run(folder, rules=None):
    settings = rig.settings_in(folder, rules=rules or {})
    timed = rig.as_live(tell(Story(folder / "input")), rules=rules, tick_every=300)
    with closing(open_bus(settings)) as bus:
        done = 0
        for end in MIDNIGHT - 8000, MIDNIGHT + 300, SECOND_MIDNIGHT + 300, 9 * DAY:
            part = [pair for pair in timed[done:] if pair[0] <= START + end]
            done += len(part)
            if part:
                rig.go_live(bus, settings, part)
                rig.archive_all(bus, settings)
        return SimpleNamespace(archive=settings.state / "archive", incidents=rig.live_incidents(bus))


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    run = live_run(tmp_path_factory.mktemp("live"))
    assert [incident["kind"] for incident in run.incidents] == ["slow_dns", "slow_dns"]
    return run


@pytest.fixture
def copy(live, tmp_path):
    return shutil.copytree(live.archive, tmp_path / "archive")


def expire_two_days(archive):
    for folder in archive.glob("v1/*/*/day=2026-03-0[23]"):
        shutil.rmtree(folder)


def test_all_of_it_changes_nothing(live):
    def contents():
        return {path: path.stat().st_mtime_ns for path in live.archive.parent.rglob("*")}

    before = contents()
    assert rig.replayed("--archive", live.archive)["incidents"] == live.incidents
    assert contents() == before


@pytest.mark.parametrize("since", [[], ["--since", "2026-03-04"], ["--since", "2026-03-04 01:00"]])
def test_mid_incident_after_its_beginning_has_expired(live, copy, since):
    expire_two_days(copy)
    assert rig.replayed("--archive", copy, *since)["incidents"] == live.incidents[1:]


def test_a_replay_diagnoses_anew_and_does_not_just_read_checkpoints(live, monkeypatch):
    changed = Catalogue(tuple(rule for rule in built_in().rules if rule.name != "slow_dns"))
    monkeypatch.setattr("condor_triage.diagnosis.catalogue.built_in", lambda: changed)
    assert live.incidents[1]["id"] not in triage_text(live)


def test_until_shows_what_was_known_then(live):
    [then] = rig.replayed("--archive", live.archive, "--since", "2026-03-03", "--until", "2026-03-03")["incidents"]
    assert (then["id"], then["ended_at"]) == (live.incidents[1]["id"], None)
    quiet = ["--since", "2026-03-03T10:00", "--until", "2026-03-03T05:00-06:00"]
    assert triage_text(live, *quiet).startswith("No incident in pool")


def triage_text(live, *arguments):
    return rig.triage("replay", "--archive", live.archive, *arguments).stdout


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:40] + b"?" + data[41:]]
)
def test_a_damaged_file_is_named_and_the_rest_replays(live, copy, damage):
    victim = min(copy.glob("v1/observations/*/day=2026-03-03/20260303T12*"))
    victim.write_bytes(damage(victim.read_bytes()))
    result = rig.triage("replay", "--archive", copy, "--format", "json")
    assert json.loads(result.stdout)["incidents"] == live.incidents
    assert f"{victim} is damaged" in result.stderr


def test_a_damaged_checkpoint_gives_way_to_the_one_before(live, copy):
    [victim] = copy.glob("v1/checkpoints/*/day=2026-03-04/*")
    victim.write_bytes(b"rot")
    result = rig.replayed("--archive", copy, "--since", "2026-03-04 01:00")
    assert result["incidents"] == live.incidents[1:]
    assert victim.name in result["warnings"][0]


def test_the_settings_of_the_time_hold_unless_asked_otherwise(tmp_path):
    strict = live_run(tmp_path, rig.STRICT)
    shutil.rmtree(strict.archive / "v1/checkpoints")
    assert rig.replayed("--archive", strict.archive)["incidents"] == strict.incidents == []
    assert len(rig.replayed("--archive", strict.archive, "--current-rules")["incidents"]) == 2


def test_backtest(live, tmp_path):
    def rules(name, count):
        limits = f"lookups_in_5_minutes = 500\nlookups_in_40_minutes = {count}\n"
        (tmp_path / name).write_text(f"[rules.thresholds.slow_dns]\n{limits}")
        return tmp_path / name

    result = rig.replayed("--archive", live.archive, "--compare", rules("patient.toml", 60))
    assert [incident["id"] for incident in result["vanished"]] == [live.incidents[0]["id"]]
    assert [(moved["before"]["id"], moved["changed"][0]) for moved in result["moved"]] == [
        (live.incidents[1]["id"], "detected_at")
    ]
    assert result["messages_before"] > result["messages_after"] > 0

    shown = triage_text(live, "--config", rules("deaf.toml", 500), "--compare", tmp_path / "patient.toml")
    assert shown.startswith("Incidents: 1 appear, 0 vanish, 0 move, 0 stay the same\nMessages: 0 before")


def test_reparsing_lets_a_new_signature_find_old_faults(live, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        older = Catalogue(tuple(rule for rule in built_in().rules if rule.name != "slow_dns"))
        patch.setattr("condor_triage.diagnosis.catalogue.built_in", lambda: older)
        blind = live_run(tmp_path)
    assert rig.replayed("--archive", blind.archive)["incidents"] == blind.incidents == []

    def gist(incidents):
        return [[item[key] for key in ("id", "started_at", "detected_at", "ended_at", "summary")] for item in incidents]

    found = rig.replayed("--archive", blind.archive, "--reparse")
    assert (gist(found["incidents"]), found["warnings"]) == (gist(live.incidents), [])
    found = rig.replayed("--archive", blind.archive, "--reparse", "--since", "2026-03-04 01:00")
    assert gist(found["incidents"]) == gist(live.incidents[1:])


def test_reparsing_without_the_text_says_so_and_keeps_the_old_events(live, copy):
    shutil.rmtree(copy / "v1/raw")
    result = rig.replayed("--archive", copy, "--reparse")
    assert result["incidents"] == live.incidents
    assert "had no raw text" in result["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pool", "other"], "no pool 'other'; it has pool"),
        (["--since", "03/04/26"], "is not a time"),
        (["--since", "1h"], "its days go from 2026-03-02 to 2026-03-04"),
        (["--since", "2026-03-04", "--until", "2026-03-03"], "later than"),
        (["--archive", "/nowhere"], "nothing is archived there"),
        (["--archive", "https://example.org/x"], "a directory or s3://"),
    ],
)
def test_mistakes_are_named(live, arguments, message):
    assert message in rig.triage("replay", "--archive", live.archive, *arguments, status=2).stderr


def test_the_pinned_archive_of_format_1_still_opens():
    """Never write it anew: it stands for what sites have on their disks."""
    for more in [], ["--since", "2026-03-03 00:10"], ["--reparse"]:
        result = rig.replayed("--archive", PINNED, *more)
        assert [(item["kind"], item["started_at"]) for item in result["incidents"]] == [
            ("slow_dns", "2026-03-02T23:49:57Z")
        ]
        assert result["warnings"] == []
    assert rig.triage("search", "--archive", PINNED, "slow DNS").stdout.count("\n") == 60

"""`report`, `incidents`, `mark` and `acknowledge`, on a night whose figures can be worked out by hand."""

import json
import tomllib
from contextlib import closing
from datetime import timedelta

import pytest
from click.testing import CliRunner

from condor_triage.archiver import service as archiver
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.messages.control import Acknowledgement, Match, Silence, Watched
from condor_triage.messages.incident import Evidence, Occurrence
from condor_triage.notifier.routing import router_for
from condor_triage.oncall.watched import WatchedTimes
from condor_triage.report.analysis import analysis_of
from tests.support.buses import until
from tests.support.console import BEGAN, HOSTILE, coverage, incident, record
from tests.support.stages import counted, serving

EVENING = BEGAN.replace(year=2026, hour=0, minute=0)
NIGHT = ("--since", "2026-01-02 00:00", "--until", "2026-01-02 10:00")


def at(minutes):
    return EVENING + timedelta(minutes=minutes)


def fault(id, start, end, **changes):
    return incident(id, started_at=at(start), ended_at=at(end), updated_at=at(end), **changes)


def control(key, message):
    return Outgoing(Topic.CONTROL, key, message.encode())


@pytest.fixture
def bus(tmp_path):
    with closing(open_bus(Settings(state=tmp_path, min_free=0))) as bus:
        yield bus


@pytest.fixture
def run(tmp_path, bus):
    def run(*arguments, status=0):
        variables = {"CONDOR_TRIAGE_STATE": str(tmp_path), "CONDOR_TRIAGE_TIMEZONE": "UTC"}
        done = CliRunner().invoke(main, list(map(str, arguments)), env=variables, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.stderr if status else done.stdout

    return run


@pytest.fixture
def night(bus, run):
    """Observed for 500 of its 600 minutes."""
    twice = [Occurrence(started_at=at(100), ended_at=at(105)), Occurrence(started_at=at(125), ended_at=at(130))]
    incidents = [
        fault("before", -60, -50),
        fault("over-the-start", -20, 10, jobs_lost=99),
        fault("twice", 100, 130, occurrences=2, occurrence_times=twice, seconds_between=1200, jobs_lost=12),
        fault("meanwhile", 100, 103, kind="slow_dns", title="DNS is slow", culprits={}, core_hours_lost=1.5),
        fault("overran", 200, 240, host="ap2.example.org", culprits={}),
        fault("wrong", 300, 330, kind="query_storm", culprits={"user": ["bob"]}),
        fault("unseen", 510, 520, culprits={}),
        fault("minor", 400, 450, kind="hold_storm", title="Holds", severity="info", summary=HOSTILE, culprits={}),
    ]
    window = Silence(id="s", match=Match(host="ap2"), starts_at=at(190), expires_at=at(230))
    watched = Watched(pool="physics", since=int(at(-99).timestamp()), until=int(at(500).timestamp()) - 40)
    taken = Acknowledgement(incident_id="twice", at=at(126), first_at=at(104))
    bus.publish([*map(record, incidents), record(coverage("chemistry"))])
    bus.publish([control("silence/s", window), control("watched/physics/0", watched), control("ack/twice", taken)])
    run("mark", "wro", "false-alarm", "--note", "A load test.")


def test_the_figures_of_a_night(night, run):
    report = json.loads(run("report", *NIGHT, "--format", "json"))
    unseen, physics = report["pools"]
    assert (unseen["pool"], unseen["availability"], unseen["not_observed_seconds"]) == ("chemistry", None, 600 * 60)
    minutes = [physics[f"{name}_seconds"] / 60 for name in ("observed", "not_observed", "down", "planned")]
    assert (minutes, physics["availability"]) == ([500, 100, 10 + 10 + 10, 30], pytest.approx(1 - 30 / 470))
    causes = [(it["kind"], it["incidents"], it["seconds"] / 60, it["jobs_lost"]) for it in report["causes"]]
    assert causes == [("shadows_hung_on_filesystem", 4, 70, 12), ("slow_dns", 1, 3, None), ("hold_storm", 1, 50, None)]
    assert [(it["name"], it["incidents"]) for it in report["repeat_offenders"]] == [("/nfs/home", 2), ("alice", 2)]
    responses = report["responses"]
    assert (responses["median_seconds_to_acknowledge"], responses["false_alarm_share"]) == (240, pytest.approx(1 / 6))
    assert [note["note"] for note in report["notes"]] == ["A load test."]


def test_every_format_tells_the_same_and_keeps_text_as_text(night, run, tmp_path):
    text = run("report", *NIGHT, "--html", tmp_path / "night.html")
    pages = [run("report", *NIGHT, "--format", "markdown"), (tmp_path / "night.html").read_text()]
    for page in (text, *pages):
        for words in ("7 incidents: 6 critical, 1 info.", "93.61%", "A load test.", "Holds in physics", "1.5"):
            assert words in page
    assert not any(" <img id=hit" in page or "><img" in page for page in pages)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("--since 2999-01-01", "before it ends"), ("--since soon", "not a time"), ("--since 1d --pool x", "physics")],
)
def test_a_report_that_cannot_be_is_refused(arguments, words, night, run):
    assert words in run("report", *arguments.split(), status=2)


def test_incidents_of_a_time_are_those_that_were_open_in_it(night, run):
    listed = json.loads(run("incidents", "--since", at(5), "--until", at(100), "--format", "json"))["incidents"]
    assert [item["id"] for item in listed] == ["over-the-start", "meanwhile", "twice"]
    assert ", 10 min" in next(line for line in run("incidents").splitlines() if "twice" in line)


def test_one_incident_is_written_whole_in_every_format(bus, run, tmp_path):
    found = [Evidence(type="measurement", time=BEGAN, text=f"The probe found thing {n}.") for n in range(12)]
    more = {"affected": {"user": ["bob"]}, "external_cause": "fileserver:nfs1", "do_not": "Do not restart it."}
    bus.publish([record(incident(evidence=found, **more))])
    run("acknowledge", "a1")
    run("mark", "a1", "real", "--note", "It was rebooted.")
    text = run("incidents", "a1", "--html", tmp_path / "one.html")
    for page in (text, run("incidents", "a1", "--format", "markdown"), (tmp_path / "one.html").read_text()):
        for words in ("thing 11", "bob", "fileserver:nfs1", "Do not restart it.", "It was rebooted."):
            assert words in page
    assert "acknowledged" in run("incidents")
    run("acknowledge", "a1", "--undo")
    assert "acknowledged" not in run("incidents")


def test_the_setting_printed_for_a_false_alarm_quiets_that_and_nothing_else(bus, run):
    wrong = incident(severity="warning", subject="shadow", culprits={"path": ['/nfs/"a" [1]']})
    bus.publish([record(wrong)])
    _, _, setting, _, export = run("mark", "a1", "false-alarm").split("\n\n")
    router = router_for(Settings(slack={"webhook": "http://127.0.0.1:1"}, **tomllib.loads(setting)))
    others = [{"severity": "critical"}, {"host": "ap2.example.org"}, {"culprits": {"path": ["/nfs/b"]}}]
    assert [bool(router.route(wrong.model_copy(update=it))) for it in ({}, *others)] == [False, True, True, True]
    assert export.split() == ["condor-triage", "export", "a1", "--output", "false-alarm-a1"]


def test_incidents_and_notes_outlive_what_the_bus_keeps(night, bus, run, tmp_path):
    before = json.loads(run("report", *NIGHT, "--format", "json"))
    with serving(archiver.run, Settings(state=tmp_path, min_free=0, archive={"keep_days": 9999}), bus) as stage:
        until(lambda: stage.gauges.get(("lag", ())) == 0)
    assert counted(stage, "archived_bytes")
    with bus._database.writing() as database:  # as a full bus does
        database.execute("DELETE FROM records WHERE topic = 'incidents' AND key != 'unseen'")
    after = json.loads(run("report", *NIGHT, "--format", "json"))
    assert [after[part] for part in ("pools", "causes", "notes")] == [before[p] for p in ("pools", "causes", "notes")]


def test_watched_time_breaks_where_reports_or_sources_stop():
    times, records = WatchedTimes(), {}
    for age, silence in ((900, 0), (870, 0), (600, 0), (570, 500), (540, 0), (510, 0)):
        records |= {key: value for _, key, value in times.extend(coverage(age=age, silences=(silence,)))}
    spans = map(Watched.model_validate_json, records.values())
    assert [span.until - span.since for span in spans] == pytest.approx([30, 0, 30], abs=5)


@pytest.mark.parametrize("count", [0, 450])
def test_json_that_is_written_in_parts_is_the_whole_analysis(bus, run, count):
    kinds, severities = ("query_storm", "unexplained_errors", "hold_storm"), ("info", "critical")
    incidents = [fault(f"{n:03}", n, n + 1, kind=kinds[n % 3], severity=severities[n % 2]) for n in range(count)]
    bus.publish(list(map(record, incidents)))
    printed, expected = run("incidents", "--format", "json"), analysis_of(incidents, "UTC")
    expected.warnings = json.loads(printed)["warnings"]
    assert printed == expected.model_dump_json(indent=2, ensure_ascii=True) + "\n"

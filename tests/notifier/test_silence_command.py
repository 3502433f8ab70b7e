import json
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.cli.main import main
from condor_triage.messages.control import COVERAGE_PREFIX
from condor_triage.messages.coverage import Coverage, SourceCoverage
from condor_triage.notifier import service
from tests.notifier.incidents import incident, publish
from tests.support.buses import until
from tests.support.stages import serving


@pytest.fixture
def silence(bus, settings_with):
    variables = {"CONDOR_TRIAGE_STATE": str(settings_with().state), "CONDOR_TRIAGE_TIMEZONE": "Europe/Rome"}
    return lambda *arguments: CliRunner().invoke(main, ["silence", *arguments], env=variables)


def test_a_silence_holds_an_incident_back_until_it_is_ended(silence, slack, bus, settings_with):
    assert silence().stdout == "No silences.\n"
    made = silence("--host", "ap1.*", "--for", "2h", "--comment", "new disks\x1b[2J")
    assert "host=ap1.*" in made.stdout
    assert "\x1b" not in made.stdout
    assert silence().stdout == made.stdout
    with serving(service.run, settings_with(slack={"webhook": slack.webhook}), bus):
        publish(bus, incident("i1"), incident("i2", host="ap2.example.org"))
        assert until(lambda: slack.posts) == slack.about("incident i2")
        assert silence("--end", made.stdout.split()[0]).exit_code == 0
        until(lambda: slack.about("incident i1"))
    assert silence().stdout == "No silences.\n"


@pytest.mark.parametrize("length", [["--for", "1h30m"], ["--for", "1.5 Hours"], ["--until", "2090-07-01T11:30Z"]])
def test_times_are_in_the_sites_zone_unless_they_name_one(length, silence):
    result = silence("--pool", "a,b", "--from", "2090-07-01 12:00", *length, "--format", "json")
    (made,) = json.loads(result.stdout)["silences"]
    assert (made["starts_at"], made["match"]["pool"]) == ("2090-07-01T10:00:00Z", ["a", "b"])
    assert datetime.fromisoformat(made["expires_at"]) - datetime.fromisoformat(made["starts_at"]) == timedelta(
        hours=1.5
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--for 2h", "say what to silence"),
        ("--host , --for 2h", "host is blank"),
        ("--host ep[1-999999999] --for 2h", "over 5,000 names"),
        ("--host ap1", "say how long"),
        ("--host ap1 --for 2", "no length of time"),
        ("--host ap1 --for 999w", "within 366 days"),
        ("--host ap1 --until 01/02/2090", "no time such as"),
        ("--host ap1 --until 2001-01-01", "ended already"),
        ("--severity grave --for 1h", "not a severity"),
        ("--end nothing", "no silence has the id"),
    ],
)
def test_a_mistake_is_refused(arguments, words, silence):
    result = silence(*arguments.split())
    assert (result.exit_code, silence().stdout) == (2, "No silences.\n")
    assert words in result.stderr


def watch(bus, pool, host):
    coverage = Coverage(pool=pool, at=0, sources=[SourceCoverage(name="shipper", host=host, heard=0, interval=10)])
    bus.publish([Outgoing(Topic.CONTROL, COVERAGE_PREFIX + pool, coverage.encode())])


def test_a_misspelt_kind_or_pool_is_refused_and_a_short_name_is_taken(silence, bus):
    watch(bus, "cms.example.org", "ap1.example.org")
    publish(bus, incident(pool="cms.example.org"))
    assert "did you mean slow_dns?" in silence("--kind", "slow-dns", "--for", "1h").stderr
    assert "there are: cms.example.org" in silence("--pool", "csm", "--for", "1h").stderr
    tried = silence("--host", "AP1", "--pool", "CMS", "--for", "1h", "--dry-run")
    assert tried.stderr == "It fits 1 open incident, and 1 known host: ap1.example.org. Nothing was saved.\n"
    assert "did you mean ap1.example.org?" in silence("--host", "ap1.exmaple.org", "--for", "1h", "--dry-run").stderr
    assert silence().stdout == "No silences.\n"


@pytest.mark.parametrize(
    ("typed", "hosts"),
    [
        ("ep1, ep2 ep3;ep4\nep5,", "ep1 ep2 ep3 ep4 ep5"),
        ("ep[08-10,12].example.org.", "ep08.example.org ep09.example.org ep10.example.org ep12.example.org"),
        ("r{a,b}{1..2}", "ra1 ra2 rb1 rb2"),
        ("slot1_2@ep7 cm:9618 ep[12] 2001:db8::7", "ep7 cm ep[12] 2001:db8::7"),
    ],
)
def test_hosts_are_taken_as_people_list_them(typed, hosts, silence):
    (made,) = json.loads(silence("--host", typed, "--for", "1h", "--format", "json").stdout)["silences"]
    assert made["match"]["host"] == hosts.split()


def test_a_window_over_midnight_is_given_by_times_of_day(silence):
    result = silence("--host", "ap1", "--from", "2090-07-01 22:00", "--until", "06:00")
    assert "from 2090-07-01 22:00 until 2090-07-02 06:00" in result.stdout


def test_from_an_incident_it_silences_that_fault_only_unless_widened(silence, bus):
    crash = {"kind": "daemon_crash_loop", "subject": "startd", "culprits": {"daemon": ["startd"]}}
    publish(
        bus,
        incident("startd", **crash),
        incident("negotiator", **crash | {"subject": "negotiator"}),
        incident("graver", severity="critical", **crash),
        incident("mount", culprits={"path": ["/nfs/a [b], c"]}),
        incident("other-mount"),
    )
    for arguments, fits in (("startd", 1), ("mount", 1), ("startd --subject *", 2)):
        assert f"It fits {fits} open" in silence("--incident", *arguments.split(), "--for", "1h").stderr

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


def test_a_misspelt_kind_is_pointed_out(silence):
    assert "did you mean slow_dns?" in silence("--kind", "slow-dns", "--for", "1h").stderr


def test_a_short_host_name_and_an_unknown_pool_are_pointed_out(silence, bus):
    source = SourceCoverage(name="shipper", host="ap1.example.org", heard=0, interval=10)
    bus.publish(
        [Outgoing(Topic.CONTROL, f"{COVERAGE_PREFIX}cms", Coverage(pool="cms", at=0, sources=[source]).encode())]
    )
    assert "ap1 does not fit ap1.example.org" in silence("--host", "ap1", "--for", "1h").stderr
    assert "there are: cms" in silence("--pool", "csm", "--for", "1h").stderr
    assert "Warning" not in silence("--host", "ap1.*,ep7", "--pool", "CMS", "--for", "1h").stderr

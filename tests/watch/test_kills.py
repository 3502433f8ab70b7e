"""Real processes, killed at random moments while logs grow and rotate, beside a `watch` that is left alone."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from condor_triage.bus import checkpoints
from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import open_bus
from condor_triage.bus.results import current_incidents
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import decode_observation
from tests.support.buses import read_all, until
from tests.support.kafka import env
from tests.support.processes import DECISIVE_LINES, Service, append, listed_incidents
from tests.support.slack import HOOK_PATH, Slack

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


def write_and_kill(logs, services, seconds, rng):
    """Returns the lines written to each log."""
    written, faults = Counter(), list(DECISIVE_LINES)
    started = time.monotonic()
    kills = {service: started + rng.uniform(0, seconds / 3) for service in services}
    while (share := (time.monotonic() - started) / seconds) < 1 or faults:
        append(logs / "ShadowLog", *["(7.0) (99): Initializing a VANILLA shadow for job 7.0"] * 20)
        written["ShadowLog"] += 20
        if faults and share > 1 - len(faults) / len(DECISIVE_LINES):
            name, line = faults.pop()
            append(logs / name, line)
            written[name] += 1
        if share > 0.5 and not (logs / "ShadowLog.old").exists():
            (logs / "ShadowLog").rename(logs / "ShadowLog.old")
        for service, due in kills.items():
            if time.monotonic() > due:
                service.kill()
                service.start()
                kills[service] = time.monotonic() + rng.uniform(0.5, seconds / 2)
        time.sleep(0.1)
    return written


def essence(incidents):
    return sorted((item.kind, item.subject, item.started_at, str(item.culprits)) for item in incidents)


def compare(tmp_path, seed, seconds, settings, services_for):
    logs = tmp_path / "log"
    logs.mkdir()
    append(logs / "MasterLog", "Started")
    with ExitStack() as stack:
        calm = stack.enter_context(
            Service(tmp_path / "calm.log", "watch", "--logs", logs, "--state", tmp_path / "calm")
        )
        slack, services = stack.enter_context(Slack()), services_for(logs)
        for service in services.values():
            service.env["CONDOR_TRIAGE_SLACK_WEBHOOK"] = slack.url + HOOK_PATH
            stack.enter_context(service)
        correlator = services.get("watch") or services["correlate"]
        until(lambda: calm.said("now watching") and correlator.said("now watching"))
        written = write_and_kill(logs, services.values(), seconds, random.Random(seed))

        written["MasterLog"] += 1
        bus = stack.enter_context(closing(open_bus(settings)))
        until(lambda: len(bus.latest(Topic.INCIDENTS)) >= len(DECISIVE_LINES))
        until(lambda: calm.said('"incident ') >= len(DECISIVE_LINES))
        until(lambda: lines_known(bus) == written)

        published = [Incident.model_validate_json(record.value) for record in read_all(bus, Topic.INCIDENTS)]
        for incident_id in {incident.id for incident in published}:
            revisions = [incident.revision for incident in published if incident.id == incident_id]
            assert revisions == list(range(1, len(revisions) + 1))
        found = listed_incidents("--state", settings.state, env=correlator.env)
        assert essence(found) == essence(listed_incidents("--state", tmp_path / "calm"))
        assert len(found) == len(DECISIVE_LINES)
        until(lambda: all(item.severity == "info" or slack.about(item.title) for item in current_incidents(bus)))
        assert calm.stop() == 0


def lines_known(bus):
    return (engine := engine_of(bus)) and {log.name: log.lines for log in engine.coverage().logs}


def engine_of(bus):
    """The one that a successor would have: the checkpoint, and the observations since."""
    if checkpoint := checkpoints.load(bus, "campus"):
        engine = Engine.restore(checkpoint.engine)
        for record in read_all(bus, Topic.OBSERVATIONS):
            if record.offset >= checkpoint.next_offset:
                engine.feed(decode_observation(record.value))
        return engine
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_a_watch_that_is_killed_finds_what_an_undisturbed_one_finds(tmp_path, seed):
    settings = Settings(state=tmp_path / "killed", min_free=0)

    def services(logs):
        return {"watch": Service(tmp_path / "killed.log", "watch", "--logs", logs, "--state", settings.state)}

    compare(tmp_path, seed, 12, settings, services)


@pytest.mark.parametrize("seed", SEEDS)
def test_services_on_kafka_that_are_killed_find_what_an_undisturbed_watch_finds(tmp_path, seed, kafka_settings):
    settings = Settings(state=tmp_path / "killed", kafka=kafka_settings)

    def services(logs):
        commands = {"ship": ["--logs", logs], "correlate": [], "notify": [], "archive": []}
        return {
            name: Service(tmp_path / f"{name}.log", name, *flags, "--state", settings.state, env=env(kafka_settings))
            for name, flags in commands.items()
        }

    compare(tmp_path, seed, 40 if seed else 18, settings, services)

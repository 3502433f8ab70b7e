"""A live `why` names the incidents that `watch` has found, where they may have hit the job."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from condor_triage.bus.opening import open_bus
from condor_triage.cli import why
from condor_triage.config.settings import Settings
from condor_triage.messages.queue import Answer, Answers
from tests.support.console import incident, record
from tests.support.queues import ask


def test_only_an_incident_of_the_jobs_user_and_time_is_named(tmp_path, monkeypatch):
    held = datetime.now(UTC) - timedelta(days=30)
    answer = Answer(job="1.0", user="alice", verdict="held", summary="Held.", since=int(held.timestamp()))
    monkeypatch.setattr(why, "_from_pool", lambda *_: Answers(answers=[answer]))

    def found(name, user, days_later):
        began = held + timedelta(days=days_later)
        return record(incident(name, subject="", culprits={"user": [user]}, started_at=began, ended_at=began))

    with closing(open_bus(Settings(state=tmp_path, min_free=0))) as bus:
        bus.publish([found("hers", "alice", 0), found("later", "alice", 1), found("his", "bob", 0)])
    shown = ask("1.0", "--state", tmp_path).stdout
    assert "Incident hers" in shown and shown.count("Incident") == 1

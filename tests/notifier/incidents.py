"""Incidents to tell of."""

import time
from datetime import UTC, datetime

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.messages.incident import Evidence, Incident

HUNG = "01/02/27 07:06:01 ERROR: Child pid {} appears hung! Killing it hard."


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def incident(id="a1", at=None, **changes):
    began = moment(time.time() if at is None else at)
    place = {"type": "line", "time": began, "host": "ap1.example.org", "file": "/var/log/condor/SchedLog"}
    fields = {
        "id": id,
        "kind": "shadows_hung_on_filesystem",
        "title": "Shadows hang on a filesystem",
        "pool": "physics",
        "host": "ap1.example.org",
        "subject": "schedd",
        "severity": "warning",
        "confidence": "high",
        "summary": "12 shadows of alice were killed as hung.",
        **dict.fromkeys(("started_at", "detected_at", "updated_at"), began),
        "culprits": {"user": ["alice"], "path": ["/nfs/home"]},
        "evidence": [Evidence(**place, text=HUNG.format(70 + number), line=810 + number) for number in range(5)],
        "advice": ["Run `stat /nfs/home` on the access point.", "Then hold the jobs."],
    }
    return Incident(**fields | changes)


def revised(old, at=None, **changes):
    updated = moment(time.time() if at is None else at)
    return old.model_copy(update={"revision": old.revision + 1, "updated_at": updated, **changes})


def ended(old, at=None, **changes):
    return revised(old, at, ended_at=moment(time.time() if at is None else at), **changes)


def publish(bus, *incidents):
    bus.publish([Outgoing(Topic.INCIDENTS, item.id, item.encode()) for item in incidents])

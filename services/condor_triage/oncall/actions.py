"""What people change. Each change is one record, so a crash makes it or not. The view shows it at once."""

import threading
from datetime import UTC, datetime, timedelta

from condor_triage.bus.interface import Bus, Outgoing, Topic
from condor_triage.errors import UserError
from condor_triage.messages.base import Message
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    MARK_PREFIX,
    SIGNED_OUT_PREFIX,
    SILENCE_PREFIX,
    Acknowledgement,
    Judgement,
    Mark,
    SignedOut,
    Silence,
)
from condor_triage.oncall.incident_index import NotFound, Outline
from condor_triage.oncall.planning import MAX_COMMENT, encodable
from condor_triage.oncall.view import View

SAME_SILENCE_WITHIN = timedelta(minutes=1)


class Actions:
    def __init__(self, bus: Bus, view: View) -> None:
        self._bus, self._view = bus, view
        self._adding = threading.Lock()

    def acknowledge(self, incident: Outline, by: str) -> Acknowledgement:
        old = self._view.acknowledgements.get(incident.id)
        first_at = old and (old.first_at or old.at)
        new = Acknowledgement(incident_id=incident.id, at=datetime.now(UTC), by=encodable(by), first_at=first_at)
        self._store(ACKNOWLEDGEMENT_PREFIX + incident.id, new)
        return new

    def unacknowledge(self, incident_id: str) -> None:
        if incident_id in self._view.acknowledgements:
            self._store(ACKNOWLEDGEMENT_PREFIX + incident_id, None)

    def mark(self, incident: Outline, verdict: Judgement, note: str | None, by: str) -> Mark:
        """Without a note, an earlier one stays."""
        if note is None:
            note = old.note if (old := self._view.marks.get(incident.id)) else ""
        if len(note) > MAX_COMMENT:
            raise UserError(f"a note holds at most {MAX_COMMENT:,} characters")
        mark = Mark(
            incident_id=incident.id,
            verdict=verdict,
            note=encodable(note).strip(),
            at=datetime.now(UTC),
            by=encodable(by),
            pool=incident.pool,
            host=incident.host,
            kind=incident.kind,
            started_at=incident.started_at,
        )
        self._store(MARK_PREFIX + incident.id, mark)
        return mark

    def add_silence(self, silence: Silence) -> Silence:
        """A double click, or a script that tries again, gets the one that it has just made."""
        with self._adding:
            for other in self._view.current_silences():
                apart = max(abs(other.starts_at - silence.starts_at), abs(other.expires_at - silence.expires_at))
                if (other.match, other.comment) == (silence.match, silence.comment) and apart < SAME_SILENCE_WITHIN:
                    return other
            self._store(SILENCE_PREFIX + silence.id, silence)
            return silence

    def end_silence(self, silence_id: str) -> None:
        """One that has begun stays on record, for what happened under it."""
        silence, now = self._view.silences.get(silence_id), datetime.now(UTC)
        if silence is None:
            raise NotFound(f"no silence has the id {silence_id!r}; `condor-triage silence` lists them")
        if silence.expires_at > now:
            ended = silence.model_copy(update={"expires_at": now}) if silence.in_force(now) else None
            self._store(SILENCE_PREFIX + silence_id, ended)

    def sign_out(self, session: str, expires: int) -> None:
        self._view.signed_out[session] = SignedOut(expires=expires)  # here at least, should the bus fail
        self._store(SIGNED_OUT_PREFIX + session, SignedOut(expires=expires))

    def _store(self, key: str, message: Message | None) -> None:
        value = message.encode() if message else None
        self._bus.publish([Outgoing(Topic.CONTROL, key, value)])
        self._view.apply_control(key, value)

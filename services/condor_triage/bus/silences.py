"""Creates, lists and ends silences and acknowledgements. Each change is one record, so a crash makes it or not."""

import secrets
from datetime import datetime, timedelta

from condor_triage.bus.interface import Bus, Outgoing, Topic
from condor_triage.bus.results import table
from condor_triage.errors import UserError
from condor_triage.messages.control import ACKNOWLEDGEMENT_PREFIX, SILENCE_PREFIX, Acknowledgement, Match, Silence

LONGEST_SILENCE = timedelta(days=366)
MAX_SILENCE_BYTES = 20_000


def add_silence(
    bus: Bus, match: Match, starts_at: datetime, expires_at: datetime, by: str = "", comment: str = ""
) -> Silence:
    """Raises UserError for one that is probably a mistake."""
    if match == Match():
        raise UserError("say what to silence: a pool, host, kind, severity or culprit ('*' as the pool is everything)")
    try:
        match.check()
    except ValueError as error:
        raise UserError(str(error)) from None
    if not timedelta(0) < expires_at - starts_at <= LONGEST_SILENCE:
        raise UserError(f"a silence must end after it starts, and within {LONGEST_SILENCE.days} days")
    silence = Silence(
        id=secrets.token_hex(4), match=match, starts_at=starts_at, expires_at=expires_at, by=by, comment=comment
    )
    if len(silence.encode()) > MAX_SILENCE_BYTES:
        raise UserError(f"a silence holds at most {MAX_SILENCE_BYTES:,} bytes: shorten the comment or use patterns")
    bus.publish([Outgoing(Topic.CONTROL, SILENCE_PREFIX + silence.id, silence.encode())])
    return silence


def list_silences(bus: Bus, now: datetime) -> list[Silence]:
    """Those in force or still to come, the first to expire first."""
    silences = table(bus, Topic.CONTROL, SILENCE_PREFIX, Silence)
    return sorted((item for item in silences if item.expires_at > now), key=lambda item: (item.expires_at, item.id))


def end_silence(bus: Bus, silence_id: str) -> None:
    """Raises UserError if there is none with this id."""
    key = SILENCE_PREFIX + silence_id
    if key not in bus.latest(Topic.CONTROL, key):
        raise UserError(f"no silence has the id {silence_id!r}; `condor-triage silence` lists them")
    bus.publish([Outgoing(Topic.CONTROL, key, None)])


def acknowledge(bus: Bus, incident_id: str, now: datetime, by: str = "") -> Acknowledgement:
    acknowledgement = Acknowledgement(incident_id=incident_id, at=now, by=by)
    bus.publish([Outgoing(Topic.CONTROL, ACKNOWLEDGEMENT_PREFIX + incident_id, acknowledgement.encode())])
    return acknowledgement


def unacknowledge(bus: Bus, incident_id: str) -> None:
    bus.publish([Outgoing(Topic.CONTROL, ACKNOWLEDGEMENT_PREFIX + incident_id, None)])

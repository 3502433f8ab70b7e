"""Keeps the notifier's memory and the control topic from growing."""

from condor_triage.messages.control import ACKNOWLEDGEMENT_PREFIX, OWN_INCIDENT_PREFIX, OWN_KIND_PREFIX
from condor_triage.notifier.board import HORIZON_PREFIX, Board
from condor_triage.notifier.courier import LOOK_BACK

GIVE_UP_AFTER = 30 * 86400
"""A destination that is down for longer than this loses what ended before."""


def tidy(board: Board, destinations: set[str], now: float) -> list[str]:
    """Returns the destinations that were given up on.

    A delivery record goes only once a horizon past it is safely stored, so a crash half way repeats no message.
    """
    with board.changed:
        situation = board.situation
        floor = min([now - LOOK_BACK, *(board.horizons.get(name, 0) for name in destinations)])
        if not board.in_charge:
            floor = now - GIVE_UP_AFTER
        elif any(key.startswith(HORIZON_PREFIX) for key in board.unsaved):
            return []
        for key, seen in list(situation.incidents.items()):
            if seen.incident.ended_at and seen.incident.updated_at.timestamp() < floor:
                del situation.incidents[key]
                if board.in_charge:
                    _forget(board, key, own=seen.incident.kind.startswith(OWN_KIND_PREFIX))
        if not board.in_charge:
            return []
        # The bus's own retention can take an incident away, and a destination can leave the settings.
        marks = [(key, record.at) for told in board.told.values() for key, record in told.items()]
        for key, at in [*marks, *((key, at.timestamp()) for key, at in situation.acknowledged.items())]:
            if key not in situation.incidents and at < now - GIVE_UP_AFTER:
                _forget(board, key, own=False)
        for key, silence in situation.silences.items():
            if silence.expires_at.timestamp() < floor:
                board.store(key, None)
        for name in board.horizons.keys() - destinations:
            del board.horizons[name]
            board.store(HORIZON_PREFIX + name, None)
        given_up = [name for name, at in board.horizons.items() if at < now - GIVE_UP_AFTER - LOOK_BACK]
        for name in given_up:
            board.set_horizon(name, now - GIVE_UP_AFTER)
        return given_up


def _forget(board: Board, incident_id: str, own: bool) -> None:
    for destination, told in board.told.items():
        if incident_id in told:
            board.record(destination, {incident_id: None})
    if board.situation.acknowledged.pop(incident_id, None):
        board.store(ACKNOWLEDGEMENT_PREFIX + incident_id, None)
    if own:
        board.store(OWN_INCIDENT_PREFIX + incident_id, None)

"""Keeps the notifier's memory and the control topic from growing."""

from condor_triage.messages.control import OWN_INCIDENT_PREFIX, OWN_KIND_PREFIX
from condor_triage.notifier.sender import LOOK_BACK
from condor_triage.notifier.shared_state import HORIZON_PREFIX, SharedState

GIVE_UP_AFTER = 30 * 86400
"""A destination that is down for longer than this loses what ended before."""
KEEP_SILENCES = 2 * 366 * 86400
"""Reports tell planned maintenance from outages by them."""


def tidy(shared: SharedState, destinations: set[str], now: float) -> list[str]:
    """Returns the destinations that were given up on.

    A delivery record goes only once a horizon past it is safely stored, so a crash half way repeats no message.
    """
    with shared.changed:
        situation = shared.situation
        floor = min([now - LOOK_BACK, *(shared.horizons.get(name, 0) for name in destinations)])
        if not shared.in_charge:
            floor = now - GIVE_UP_AFTER
        elif any(key.startswith(HORIZON_PREFIX) for key in shared.unsaved):
            return []
        for key, routed in list(situation.incidents.items()):
            if routed.incident.ended_at and routed.incident.updated_at.timestamp() < floor:
                del situation.incidents[key]
                if shared.in_charge:
                    _forget(shared, key, own=routed.incident.kind.startswith(OWN_KIND_PREFIX))
        if not shared.in_charge:
            return []
        # The bus's own retention can take an incident away, and a destination can leave the settings.
        marks = [(key, record.at) for told in shared.told.values() for key, record in told.items()]
        for key, at in marks:
            if key not in situation.incidents and at < now - GIVE_UP_AFTER:
                _forget(shared, key, own=False)
        for key, silence in situation.silences.items():
            if silence.expires_at.timestamp() < now - KEEP_SILENCES:
                shared.store(key, None)
        for name in shared.horizons.keys() - destinations:
            del shared.horizons[name]
            shared.store(HORIZON_PREFIX + name, None)
        given_up = [name for name, at in shared.horizons.items() if at < now - GIVE_UP_AFTER - LOOK_BACK]
        for name in given_up:
            shared.set_horizon(name, now - GIVE_UP_AFTER)
        return given_up


def _forget(shared: SharedState, incident_id: str, own: bool) -> None:
    for destination, told in shared.told.items():
        if incident_id in told:
            shared.record(destination, {incident_id: None})
    if own:
        shared.store(OWN_INCIDENT_PREFIX + incident_id, None)

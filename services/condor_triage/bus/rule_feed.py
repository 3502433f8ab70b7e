"""Follows the rule settings that the correlator publishes, so that a site's signatures need no restart."""

import logging

from pydantic import ValidationError

from condor_triage.bus.interface import Bus, BusError, Reader, Topic
from condor_triage.messages.control import RULE_SETTINGS_KEY
from condor_triage.messages.rule_settings import RuleSettings

POLL_SECONDS = 0.1
log = logging.getLogger(__name__)


def published_rules(bus: Bus) -> RuleSettings | None:
    """Asks the bus anew, so it raises BusError if that is away. Raises ValidationError for unreadable ones."""
    stored = bus.latest(Topic.CONTROL, RULE_SETTINGS_KEY).get(RULE_SETTINGS_KEY)
    return RuleSettings.model_validate_json(stored) if stored else None


class RuleFeed:
    """For one thread. A call can take as long as a failing bus does."""

    def __init__(self, bus: Bus, fallback: RuleSettings) -> None:
        self._bus, self._settings = bus, fallback
        self._reader: Reader | None = None

    def current(self) -> RuleSettings:
        """The newest that could be read; the fallback until there is one."""
        newest = None
        try:
            self._reader = self._reader or self._bus.reader([Topic.CONTROL], RULE_SETTINGS_KEY)
            while (records := self._reader.poll(POLL_SECONDS)) or not self._reader.caught_up():
                newest = next((record.value for record in records[::-1] if record.key == RULE_SETTINGS_KEY), newest)
        except BusError:
            self.close()
            return self._settings
        try:
            self._settings = RuleSettings.model_validate_json(newest) if newest else self._settings
        except ValidationError:
            log.warning("the rule settings on the control topic are unreadable; keeping the last ones")
        return self._settings

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

"""User names, from a directory service that may itself be slow."""

import pwd

from condor_triage.shipper.probe.watchdog import Watchdog


class Users:
    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._watchdog: Watchdog[int] = Watchdog()

    def name(self, uid: int) -> str:
        """The number, if there is no name or no answer yet."""
        if uid not in self._names and not self._watchdog.running:
            self._watchdog.map(self._look_up, [uid])
        return self._names.get(uid, str(uid))

    def _look_up(self, uid: int) -> None:
        try:
            self._names[uid] = pwd.getpwuid(uid).pw_name
        except KeyError:
            self._names[uid] = str(uid)

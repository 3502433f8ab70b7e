"""User names, from a directory service that may itself be slow."""

import contextlib
import grp
import pwd

from condor_triage.shipper.probe.hang_guard import HangGuard


class Users:
    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._guard: HangGuard[int] = HangGuard()
        self._groups: HangGuard[int] = HangGuard()

    def name(self, uid: int) -> str:
        """The number, if there is no name or no answer yet."""
        if uid not in self._names and not self._guard.running:
            self._guard.map(self._look_up, [uid])
        return self._names.get(uid, str(uid))

    def with_own_group(self, groups: tuple[int, ...]) -> str:
        """The one user who has a group of their own name among these; empty where users share their groups."""
        names = set() if self._groups.running else set(self._groups.map(_own_group_of, groups).values()) - {""}
        return names.pop() if len(names) == 1 else ""

    def _look_up(self, uid: int) -> None:
        try:
            self._names[uid] = pwd.getpwuid(uid).pw_name
        except KeyError:
            self._names[uid] = str(uid)


def _own_group_of(gid: int) -> str:
    with contextlib.suppress(KeyError):
        if (user := pwd.getpwnam(grp.getgrgid(gid).gr_name)).pw_gid == gid:
            return user.pw_name
    return ""

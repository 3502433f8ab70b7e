"""Gives each log its host, spelled as the ads spell it, so that the rules can join the two."""

import re
import socket
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePath

from condor_triage.analyze.dumps import Machines
from condor_triage.analyze.files import File
from condor_triage.analyze.survey import Part
from condor_triage.logs import naming

UNNAMED = "unnamed-host"
OWN_LOG_FOLDER = "/var/log/condor"
_AD_TYPE = {
    "schedd": "Scheduler",
    "shadow": "Scheduler",
    "negotiator": "Negotiator",
    "collector": "Collector",
    "startd": "Machine",
    "starter": "Machine",
    "master": "DaemonMaster",
    "shared_port": "DaemonMaster",
}
_PARTNERS = {"shadow": "schedd", "starter": "startd", "negotiator": "collector"}
_SAYS_NOTHING = re.compile(r"(?:ht)?condor|logs?|var|tmp|input|old|rotated|archive|stdin|\.*|/", re.IGNORECASE)
_ARCHIVE_SUFFIX = re.compile(r"\.(?:tar(?:\.\w+)?|tgz)$")
_FULL_NAME = re.compile(r"[a-z][\w-]*(?:\.[a-z][\w-]*){2,}", re.IGNORECASE)


class Names:
    """Finds the one known host that a name, perhaps without its domain, stands for."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._hosts: dict[str, set[str]] = defaultdict(set)
        for host in hosts:
            self._hosts[host.lower()].add(host)
            self._hosts[host.lower().partition(".")[0]].add(host)

    def find(self, name: str) -> str:
        return _only(self._hosts.get(name.lower(), ()))


def name_hosts(parts: list[Part], machines: Machines, own_host: str) -> Callable[[File], str]:
    """Sets `host` on every part, from the best evidence that there is for it. Returns how to name other files."""
    in_ads = Names(host for hosts in machines.by_ad_type.values() for host in hosts)
    in_logs = Names(part.alias for part in parts if "." in part.alias and not in_ads.find(part.alias))

    def known(name: str) -> str:
        return in_ads.find(name) or in_logs.find(name)

    folders: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        at_address = _only(machines.by_address.get(part.address, ())) if part.address else ""
        part.host = known(part.alias) or part.alias or at_address or known(part.log.instance)
        if part.log.instance.lower() in (part.host.lower(), part.host.lower().partition(".")[0]) and part.host:
            part.log = naming.of_daemon(part.log.daemon)  # SchedLog.ap1 is the SchedLog of ap1
        folders[part.file.folder].append(part)
    for folder, members in folders.items():
        _from_neighbours(members)
        in_path = next(filter(None, map(known, _steps(folder))), "")
        for part in members:
            part.host = part.host or in_path
    _from_only_ad(folders, machines)
    places = _Places(folders)
    for folder, members in folders.items():
        _from_neighbours(members)
        if unnamed := [part for part in members if not part.host]:
            host = places.host_of(folder) or own_host or (socket.gethostname() if folder == OWN_LOG_FOLDER else UNNAMED)
            for part in unnamed:
                part.host = host

    def host_of(file: File) -> str:
        near = (
            [part.host for part in parts if PurePath(part.file.path).is_relative_to(folder)]
            for folder in PurePath(file.path).parents
        )
        in_path = next(filter(None, map(known, _steps(file.folder))), "")
        return in_path or _only(set(next(filter(None, near), []))) or places.host_of(file.folder) or own_host or UNNAMED

    return host_of


def _from_neighbours(members: list[Part]) -> None:
    """A folder may hold logs of several hosts: the same log counts most, then that of a daemon that runs beside it."""
    named: dict[str, set[str]] = defaultdict(set)

    def kinships(part: Part) -> tuple[str, ...]:
        return part.log.name, _PARTNERS.get(part.log.daemon, part.log.daemon), "any"

    for part in members:
        for kinship in kinships(part) if part.host else ():
            named[kinship].add(part.host)
    for part in members:
        part.host = part.host or next(filter(None, (_only(named[kinship]) for kinship in kinships(part))), "")


def _from_only_ad(folders: dict[str, list[Part]], machines: Machines) -> None:
    for ad_type in dict.fromkeys(_AD_TYPE.values()):
        of_type = [part for members in folders.values() for part in members if _AD_TYPE.get(part.log.daemon) == ad_type]
        if len(set(map(_place, {part.file.folder for part in of_type}))) == 1:
            for part in of_type:
                part.host = part.host or _only(machines.by_ad_type.get(ad_type, ()))


class _Places:
    def __init__(self, folders: dict[str, list[Part]]) -> None:
        self._parts: dict[tuple[str, ...], list[Part]] = defaultdict(list)
        for folder, members in folders.items():
            self._parts[_place(folder)] += members
        self._places_with = Counter(step for place in self._parts for step in set(place))

    def host_of(self, folder: str) -> str:
        """The part of its path that tells a folder from the others, if there are others."""
        place = _place(folder)
        if host := _only({part.host for part in self._parts[place] if part.host}):
            return host
        own = [step for step in place if self._places_with[step] == 1]
        telling = [*own, *place] if len(self._parts) > 1 else []
        return next(iter([*filter(_FULL_NAME.fullmatch, place), *telling]), "")


def _steps(folder: str) -> list[str]:
    """Innermost first."""
    return [_ARCHIVE_SUFFIX.sub("", step) for step in reversed(PurePath(folder).parts)]


def _place(folder: str) -> tuple[str, ...]:
    return tuple(step for step in _steps(folder) if not _SAYS_NOTHING.fullmatch(step))


def _only(names: Iterable[str]) -> str:
    first, *more = [*names] or [""]
    return "" if more else first

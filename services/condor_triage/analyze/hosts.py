"""Gives each log its host, spelled as the ads spell it, so that the rules can join the two."""

import re
import socket
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from condor_triage.analyze.dumps import Machines
from condor_triage.analyze.files import File
from condor_triage.analyze.survey import Part
from condor_triage.logs import naming

UNNAMED = "unnamed-host"
OWN_LOG_FOLDER = "/var/log/condor"
_AD_TYPE = {"schedd": "Scheduler", "negotiator": "Negotiator", "collector": "Collector", "startd": "Machine"}
_RUNS_BESIDE = {"shadow": "schedd", "starter": "startd", "negotiator": "collector"}
_SAYS_NOTHING = re.compile(r"(?:ht)?condor|logs?|var|tmp|input|old|rotated|archive|stdin|\.*|/", re.IGNORECASE)
_ARCHIVE_SUFFIX = re.compile(r"\.(?:tar(?:\.\w+)?|tgz|zip)$")
_FULL_NAME = re.compile(r"[a-z][\w-]*(?:\.[a-z][\w-]*){2,}", re.IGNORECASE)
Place = tuple[str, ...]
"""The steps of a folder's path that could be a host's name, innermost first."""


class Hosts:
    """Sets `host` on every part: by its own words, or else its folder, or else the only ad that it could have."""

    def __init__(self, parts: list[Part], machines: Machines, own_host: str) -> None:
        self._machines, self._own_host = machines, own_host
        in_ads = _by_name(host for hosts in machines.by_ad_type.values() for host in hosts)
        self._known = _by_name(part.alias for part in parts if "." in part.alias) | in_ads
        self._places: dict[Place, list[Part]] = defaultdict(list)
        for part in parts:
            self._places[_place(part.file)].append(part)
            self._name_by_own_words(part)
        self._places_with = Counter(step for place in self._places for step in set(place))
        self._places_of_type = Counter(
            kind for members in self._places.values() for kind in set(map(_ad_type, members))
        )
        for place, members in self._places.items():
            self._name_the_rest(place, members)

    def of(self, file: File) -> str:
        """For a file that is no log: the host of the logs in its folder, or else of those below."""
        place = _place(file)
        below = (members for other, members in self._places.items() if other[len(other) - len(place) :] == place)
        near = self._places.get(place) or [part for members in below for part in members]
        return self._in_path(place) or _only({part.host for part in near}) or self._folder_name(place, file)

    def _name_by_own_words(self, part: Part) -> None:
        at_address = _only(self._machines.by_address.get(part.address, ())) if part.address else ""
        part.host = self._find(part.alias) or part.alias or at_address or self._find(part.log.instance)
        if part.host and part.log.instance.lower() in _by_name([part.host]):
            part.log = naming.of_daemon(part.log.daemon)  # SchedLog.ap1 is the SchedLog of ap1

    def _name_the_rest(self, place: Place, members: list[Part]) -> None:
        """A folder may hold the logs of several hosts, so those of daemons that run together count first."""
        named: dict[str, set[str]] = defaultdict(set)
        for part in members:
            for kin in _kinships(part) if part.host else ():
                named[kin].add(part.host)
        for part in members:
            by_kin = next(filter(None, (_only(named[kin]) for kin in _kinships(part))), "")
            alone = self._places_of_type[_ad_type(part)] == 1
            by_ad = _only(self._machines.by_ad_type.get(_ad_type(part), ())) if alone else ""
            part.host = part.host or by_kin or self._in_path(place) or by_ad
        common = _only({part.host for part in members if part.host})
        for part in members:
            part.host = part.host or common or self._folder_name(place, part.file)

    def _folder_name(self, place: Place, file: File) -> str:
        """The step that tells a folder from the others, if there are others."""
        own = [step for step in place if self._places_with[step] == 1]
        names = [*filter(_FULL_NAME.fullmatch, place), *([*own, *place] if len(self._places) > 1 else [])]
        return (
            next(iter(names), "")
            or self._own_host
            or (socket.gethostname() if file.folder == OWN_LOG_FOLDER else UNNAMED)
        )

    def _in_path(self, place: Place) -> str:
        return next(filter(None, map(self._find, place)), "")

    def _find(self, name: str) -> str:
        return _only(self._known.get(name.lower(), ()))


def _by_name(hosts: Iterable[str]) -> dict[str, set[str]]:
    """With and without the domain."""
    found: dict[str, set[str]] = defaultdict(set)
    for host in hosts:
        found[host.lower()].add(host)
        found[host.lower().partition(".")[0]].add(host)
    return dict(found)


def _kinships(part: Part) -> tuple[str, ...]:
    return part.log.name, _RUNS_BESIDE.get(part.log.daemon, part.log.daemon), "any"


def _ad_type(part: Part) -> str:
    daemon = part.log.daemon
    return _AD_TYPE.get(daemon) or _AD_TYPE.get(_RUNS_BESIDE.get(daemon, ""), "DaemonMaster")


def _place(file: File) -> Place:
    steps = (_ARCHIVE_SUFFIX.sub("", step) for step in reversed(PurePath(file.folder).parts))
    return tuple(step for step in steps if not _SAYS_NOTHING.fullmatch(step))


def _only(names: Iterable[str]) -> str:
    first, *more = [*names] or [""]
    return "" if more else first

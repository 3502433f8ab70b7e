"""What each host has reported of itself."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from condor_triage.condor_config.macros import users_of
from condor_triage.condor_config.summary import values_of
from condor_triage.diagnosis.hosts.gauge import Gauge
from condor_triage.messages.host_report import Change, Configuration, Credential, HostReport, Setting

HOST_REPORT = "host_report"
"""The trigger of rules that read this."""
CHANGES_KEPT_FOR = 7 * 86400
MAX_CHANGES = 200
"""Of one host."""
SAME_BOOT = 120
"""The kernel works out the time of booting from the clock, so it moves when the clock is corrected."""
SHOWN_VALUE = 200
MAX_USERS = 20
OF_DAEMONS = ("memory", "descriptors")


@dataclass
class Expiry:
    credential: Credential
    first_seen: int
    last_seen: int
    renewed_with: int | None = None
    """The seconds that its forerunner had left when it was replaced."""
    gone: int | None = None


@dataclass
class Unparsable:
    """A time in which HTCondor could not parse a host's configuration."""

    message: str
    last_good: int
    first_seen: int
    last_seen: int
    mended: int | None = None


@dataclass
class HostHistory:
    name: str
    reported: int = 0
    configured: int = 0
    """When its configuration was last noted."""
    files: list[str] = field(default_factory=list)
    """Keys of `Hosts.files`."""
    version: str = ""
    path: str = ""
    booted: int | None = None
    unparsable: Unparsable | None = None
    changes: list[Change] = field(default_factory=list)
    gauges: dict[str, Gauge] = field(default_factory=dict)
    expiries: list[Expiry] = field(default_factory=list)


@dataclass
class Hosts:
    by_name: dict[str, HostHistory] = field(default_factory=dict)
    files: dict[str, dict[str, Setting]] = field(default_factory=dict)
    """The settings of each configuration file, by their digest, since thousands of nodes have the same."""

    def add(self, name: str, at: int, report: HostReport) -> None:
        host = self.by_name.setdefault(name, HostHistory(name))
        host.reported = max(host.reported, at)
        if report.booted and abs(report.booted - (host.booted or 0)) > SAME_BOOT:
            if host.booted or at - report.booted < CHANGES_KEPT_FOR:
                host.changes.append(Change(type="reboot", host=name, at=report.booted, summary="The host was booted."))
            host.booted = report.booted
        if report.configuration and at > host.configured:
            host.changes += self._differences(host, at, report.configuration)
            self._note(host, at, report.configuration)
            host.path = report.path
            if host.unparsable and host.unparsable.mended is None:
                host.unparsable.mended = at
        if report.syntax_error and at > host.configured:
            if host.unparsable is None or host.unparsable.mended:
                host.unparsable = Unparsable("", host.configured or at, at, at)
            host.unparsable.message, host.unparsable.last_seen = report.syntax_error, at
        del host.changes[:-MAX_CHANGES]
        for headroom in report.headroom:
            gauge = host.gauges.setdefault(f"{headroom.resource} {headroom.of}", Gauge(headroom))
            gauge.add(at, headroom, report.path)
        for gauge in host.gauges.values() if report.booted else ():
            if gauge.headroom.resource in OF_DAEMONS:  # one that a shipper leaves out uses next to nothing
                gauge.add(at, gauge.headroom.model_copy(update={"free": gauge.headroom.limit}), "")
        for own, credentials in ((False, report.credentials), (True, report.own_tokens)):
            if credentials is not None:
                _note_credentials(host, at, credentials, own)

    def named(self, name: str) -> list[HostHistory]:
        """Logs may know a host by its short name."""
        if known := self.by_name.get(name) or self.by_name.get(name.partition(".")[0]):
            return [known]
        return [] if "." in name else [host for full, host in self.by_name.items() if full.startswith(f"{name}.")]

    def settings(self, host: HostHistory) -> dict[str, Setting]:
        return {name: setting for key in host.files for name, setting in self.files[key].items()}

    def values(self, host: HostHistory) -> dict[str, str]:
        return values_of(self.settings(host))

    def trim(self, now: int, before: int) -> int | None:
        """Returns when the newest growth that it dropped was last seen."""
        gauges = (gauge for host in self.by_name.values() for gauge in host.gauges.values())
        dropped = [climb.last_seen for gauge in gauges for climb in gauge.climbs if climb.last_seen < before]
        self.by_name = {name: host for name, host in self.by_name.items() if host.reported > now - CHANGES_KEPT_FOR}
        for host in self.by_name.values():
            host.changes = [change for change in host.changes if change.at > now - CHANGES_KEPT_FOR]
            host.expiries = [expiry for expiry in host.expiries if expiry.gone is None or expiry.gone >= before]
            for key, gauge in list(host.gauges.items()):
                gauge.trim(host.reported, before)
                if not gauge.readings:
                    del host.gauges[key]
        self.files = {key: self.files[key] for host in self.by_name.values() for key in host.files}
        return max(dropped, default=None)

    def _note(self, host: HostHistory, at: int, configuration: Configuration) -> None:
        by_file: dict[str, dict[str, Setting]] = defaultdict(dict)
        for name, setting in configuration.settings.items():
            by_file[setting.file][name] = setting
        digested = {hashlib.sha256(repr(each).encode()).hexdigest()[:16]: each for each in by_file.values()}
        self.files |= digested
        host.files, host.configured, host.version = list(digested), at, configuration.version

    def _differences(self, host: HostHistory, at: int, new: Configuration) -> Iterator[Change]:
        if not host.configured:
            for file, edited in new.edited.items():
                if 0 <= at - edited < CHANGES_KEPT_FOR:
                    yield Change(type="edit", host=host.name, at=edited, file=file, summary=f"{file} was edited.")
            return
        if host.version and new.version not in ("", host.version):
            summary = f"HTCondor {new.version} was installed over {host.version}."
            when = {"at": at, "earliest": host.configured}
            yield Change(type="upgrade", host=host.name, old=host.version, new=new.version, summary=summary, **when)
        old = self.settings(host)
        for name in sorted(old.keys() | new.settings.keys()):
            before, after = old.get(name), new.settings.get(name)
            if _content(before) != _content(after):
                yield _setting_change(host, at, name, before, after, new)


def _content(setting: Setting | None) -> tuple[list[str], str] | None:
    return (setting.value.split(), setting.fingerprint) if setting else None


def _setting_change(
    host: HostHistory, at: int, name: str, before: Setting | None, after: Setting | None, new: Configuration
) -> Change:
    file = next(setting.file for setting in (after, before) if setting)
    dated = host.configured <= new.edited.get(file, 0) <= at
    was = f"it was {shown(before.value)}" if before else "it had its default"
    return Change(
        type="setting",
        host=host.name,
        at=new.edited[file] if dated else at,
        earliest=None if dated else host.configured,
        setting=name,
        old=before.value if before else None,
        new=after.value if after else None,
        file=file,
        used_by=users_of(name, values_of(new.settings))[:MAX_USERS],
        summary=f"{name} = {shown(after.value)} was set in {file}; {was}."
        if after
        else f"{name} was removed from {file}; {was}.",
    )


def shown(value: str) -> str:
    """On one line, and short enough for a sentence."""
    line = " ".join(value.split()) or "(empty)"
    return line if len(line) <= SHOWN_VALUE else f"{line[:SHOWN_VALUE]}..."


def _note_credentials(host: HostHistory, at: int, credentials: list[Credential], own: bool) -> None:
    held = [
        expiry for expiry in host.expiries if expiry.gone is None and (expiry.credential.type == "own token") == own
    ]
    if any(at < expiry.last_seen for expiry in held):
        return
    for expiry in held:
        if expiry.credential in credentials:
            expiry.last_seen = at
        else:
            expiry.gone = at
    for credential in credentials:
        if all(expiry.credential != credential for expiry in held):
            left = [old.credential.expires - at for old in held if old.gone and old.credential.path == credential.path]
            host.expiries.append(Expiry(credential, at, at, left[0] if left and left[0] > 0 else None))

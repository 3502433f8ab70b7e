"""What the checks look at, and what they say."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from re import fullmatch

from pydantic import Field

from condor_triage.condor_config.macros import expanded, words
from condor_triage.condor_config.summary import CUT, assignment, values_of
from condor_triage.diagnosis.runbook import Version, parse_version
from condor_triage.logs.redaction import REDACTED
from condor_triage.messages.base import Model
from condor_triage.messages.host_report import Configuration
from condor_triage.messages.incident import Severity
from condor_triage.queue.ads import Ad


class ConfigurationFinding(Model):
    severity: Severity
    check: str
    setting: str
    value: str | None
    """Null if it is not set."""
    file: str
    problem: str
    write: str
    """The line to write instead. Empty if the setting should just go."""


class Review(Model):
    source: str
    """The host, or the file."""
    version: str
    findings: list[ConfigurationFinding]
    """The worst first."""
    not_checked: list[str] = Field(default_factory=list)


@dataclass
class AdAttributes:
    """The names, in lower case, that any ad has."""

    of_slots: set[str] = field(default_factory=set)
    of_jobs: set[str] = field(default_factory=set)

    def add(self, ads: Iterable[Ad]) -> None:
        for ad in ads:
            if "procid" in ad:
                self.of_jobs.update(ad)
            elif "cpus" in ad:
                self.of_slots.update(ad)


@dataclass
class ReviewedHost:
    configuration: Configuration
    defaults: Mapping[str, str]
    """Every setting that HTCondor has a default for, empty ones too."""
    expansions: Mapping[str, str] = field(default_factory=dict)
    """By HTCondor itself, where it could be asked."""
    network_filesystems: Mapping[str, str] | None = None
    """By setting, such as `nfs4 filer:/export`. None if the host's mounts are not known."""
    attributes: AdAttributes = field(default_factory=AdAttributes)

    @cached_property
    def values(self) -> dict[str, str]:
        return values_of(self.configuration.settings)

    @cached_property
    def version(self) -> Version:
        return parse_version(self.configuration.version) or ()

    def value(self, name: str) -> str | None:
        """Expanded. None if it is not set, or cannot be known in full."""
        if name not in self.values:
            return None
        value = self.expansions[name] if name in self.expansions else expanded(name, {**self.defaults, **self.values})
        return None if value is None or REDACTED in value or CUT in value else value.strip()

    def matching(self, pattern: str) -> Iterator[tuple[str, str]]:
        """The settings of such a name, for all daemons or as `SCHEDD.NAME` for one, with their expanded values."""
        for name in self.values:
            if fullmatch(pattern, name.rpartition(".")[2]) and (value := self.value(name)) is not None:
                yield name, value

    def runs(self, daemon: str) -> bool:
        return daemon in words(self.value("DAEMON_LIST"))

    def finding(
        self, severity: Severity, check: str, name: str, problem: str, value: str | None, instead: str = ""
    ) -> ConfigurationFinding:
        """`value` is what to give the setting, or the one named `instead`. None is to remove it."""
        setting = self.configuration.settings.get(name)
        return ConfigurationFinding(
            severity=severity,
            check=check,
            setting=name,
            value=setting.value if setting else None,
            file=setting.file if setting else "",
            problem=problem,
            write="" if value is None else assignment(instead or name, value),
        )

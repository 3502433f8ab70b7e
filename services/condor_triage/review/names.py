"""Settings that HTCondor does not read: misspelt ones, and those that it has dropped."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from condor_triage.diagnosis.runbook import Version
from condor_triage.messages.incident import Severity
from condor_triage.review.host import ConfigurationFinding, ReviewedHost

SHORTEST = 5
"""Shorter names are within a letter of each other by chance."""
DAEMONS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "SHADOW", "STARTD", "STARTER", "SHARED_PORT", "TOOL", "CREDD")
LEVELS = ("READ", "WRITE", "ADMINISTRATOR", "CONFIG", "DAEMON", "NEGOTIATOR", "CLIENT", "DEFAULT", "OWNER")
LEVELS_OF_ADS = ("ADVERTISE_MASTER", "ADVERTISE_SCHEDD", "ADVERTISE_STARTD")
OF_DAEMONS = ("{}_DEBUG", "{}_LOG", "MAX_{}_LOG", "MAX_NUM_{}_LOG", "{}_ATTRS", "{}_ARGS", "{}_MAX_FILE_DESCRIPTORS")
OF_LEVELS = (
    "ALLOW_{}",
    "DENY_{}",
    *(
        f"SEC_{{}}_{what}"
        for what in ("AUTHENTICATION", "AUTHENTICATION_METHODS", "ENCRYPTION", "INTEGRITY", "CRYPTO_METHODS")
    ),
)
WITHOUT_DEFAULT = frozenset(
    {
        *(form.format(daemon) for form in OF_DAEMONS for daemon in DAEMONS),
        *(form.format(level) for form in OF_LEVELS for level in (*LEVELS, *LEVELS_OF_ADS)),
        *(f"SYSTEM_PERIODIC_{action}" for action in ("HOLD", "RELEASE", "REMOVE", "VACATE")),
        *(f"NEGOTIATOR_{whose}_CONSTRAINT" for whose in ("SLOT", "JOB", "SUBMITTER")),
        *("CONDOR_HOST", "FLOCK_TO", "FLOCK_FROM", "GROUP_NAMES", "USER_JOB_WRAPPER", "SUBMIT_ATTRS", "EVENT_LOG"),
        *("JOB_TRANSFORM_NAMES", "SUBMIT_REQUIREMENT_NAMES", "STARTD_CRON_JOBLIST", "JOB_DEFAULT_REQUESTGPUS"),
    }
)
"""Common settings that HTCondor reads and does not list, since it puts their names together or gives them no value."""


class ObsoleteSetting(NamedTuple):
    names: str
    since: Version
    problem: str
    successor: str = ""
    """A template for `re.sub`."""
    still_works: bool = False


DROPPED = (
    ObsoleteSetting(
        r"HOST(ALLOW|DENY)_(\w+)", (9,), "is no longer read, so it lets nobody in and keeps nobody out", r"\1_\2"
    ),
    ObsoleteSetting(
        r"(STARTD|SUBMIT|SCHEDD|MASTER)_EXPRS", (), "is deprecated, and ignored in places", r"\1_ATTRS", True
    ),
    ObsoleteSetting(r"GSI_\w+|GRIDMAP", (10,), "is no longer read: GSI is gone; use IDTOKENS, SSL or SCITOKENS"),
    ObsoleteSetting(r"GLEXEC(_\w+)?", (10,), "is no longer read: glexec is not supported"),
    ObsoleteSetting(
        r"JOB_ROUTER_(DEFAULTS|ENTRIES(_FILE|_CMD)?)",
        (25,),
        "is the old language of routes, which is gone; write JOB_ROUTER_ROUTE_NAMES and JOB_ROUTER_ROUTE_<name>",
    ),
    ObsoleteSetting("GROUP_DYNAMIC_MACH_CONSTRAINT", (), "is obsolete", "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", True),
    ObsoleteSetting("THINPOOL_NAME", (24,), "is deprecated", "LVM_THINPOOL_NAME", True),
    ObsoleteSetting(
        "SHARED_PORT_MAX_WORKERS", (8, 1, 4), "does nothing: the shared port daemon no longer forks", "", True
    ),
)


def obsolete(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    for name, value in host.values.items():
        for dropped in DROPPED:
            if host.version >= dropped.since and (found := re.fullmatch(dropped.names, name)):
                successor = found.expand(dropped.successor)
                value = f"$({successor}) {value}" if successor in host.values else value
                severity: Severity = "info" if dropped.still_works else "warning"
                yield host.finding(
                    severity, "obsolete", name, f"It {dropped.problem}.", value if successor else None, successor
                )


def misspelt(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    """A site's own macros are those that something uses, and those that look like no setting."""
    known = frozenset(name.rpartition(".")[2] for name in host.defaults) | WITHOUT_DEFAULT
    near = _by_variant(known)
    used = set(re.findall(r"\w+", " ".join(host.values.values()).upper()))
    for name, value in host.values.items():
        prefix, dot, plain = name.rpartition(".")
        if plain in known or len(plain) < SHORTEST or any(re.fullmatch(dropped.names, plain) for dropped in DROPPED):
            continue
        meant = {other for variant in _variants(plain) for other in near.get(variant, ()) if _differ(plain, other)}
        appends_to_itself = f"$({plain})" in value.upper()
        if meant and (plain not in used or appends_to_itself):
            right = prefix + dot + min(meant)
            problem = f"HTCondor has no such setting and nothing here uses it, so it does nothing. Was {right} meant?"
            yield host.finding("warning", "misspelt", name, problem, value, right)


@lru_cache(maxsize=1)
def _by_variant(names: frozenset[str]) -> dict[str, set[str]]:
    near: dict[str, set[str]] = defaultdict(set)
    for name in names:
        for variant in _variants(name):
            near[variant].add(name)
    return near


def _variants(name: str) -> Iterable[str]:
    """Two names share one if they differ by a letter, by two letters swapped, by underscores, or in order of words."""
    letters = name.replace("_", "")
    return {
        letters,
        " ".join(sorted(name.split("_"))),
        *(letters[:at] + letters[at + 1 :] for at in range(len(letters))),
    }


def _differ(one: str, other: str) -> bool:
    """SLOT2_USER is no misspelling of SLOT1_USER."""
    return re.sub(r"\d", "", one) != re.sub(r"\d", "", other)

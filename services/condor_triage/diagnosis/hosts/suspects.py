"""Which settings can do which harm. A change to any other is blamed only if HTCondor itself names it.

This is no rule, but the one table that relates settings to kinds. It is applied to faults after the rules have run.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from condor_triage.condor_config.macros import words
from condor_triage.diagnosis.finding import Finding

DRASTIC = 2
"""A limit is blamed if it was changed by this factor. Less is tuning, and reaching it is then daily life."""
BY_USERS, BY_THE_NODE, BY_THE_SYSTEM = ("1", "3"), "21", "26"
"""Hold codes."""
ANY_DAEMON = ""
"""Whichever daemon came to harm."""


class Edit(NamedTuple):
    """Null values are HTCondor's defaults."""

    name: str
    old: str | None
    new: str | None


Test = Callable[[Edit, Finding], bool]


@dataclass(frozen=True)
class Suspect:
    harms: tuple[str, ...]
    daemon: str
    """The one that obeys the setting."""
    names: str
    """A pattern, without the `SCHEDD.` that may stand before any name."""
    harmful: Test = lambda _edit, _harm: True

    def covers(self, name: str) -> bool:
        prefix, _, plain = name.rpartition(".")
        others = {"MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD", "TOOL"} - {self.daemon.upper()}
        return bool(re.fullmatch(self.names, plain)) and not (self.daemon and prefix in others)


def _number(value: str | None, default: float) -> float | None:
    try:
        return default if value is None else float(value)
    except ValueError:
        return None


def _lowered(default: float, unlimited: float | None = None) -> Test:
    """An expression may come to anything."""

    def test(edit: Edit, _harm: Finding) -> bool:
        old, new = _number(edit.old, default), _number(edit.new, default)
        return new is None or (new != unlimited and (old in (None, unlimited) or new * DRASTIC <= (old or 0)))

    return test


def _raised(beyond: float) -> Test:
    def test(edit: Edit, _harm: Finding) -> bool:
        old, new = _number(edit.old, 0), _number(edit.new, 0)
        return new is not None and new >= max(beyond, DRASTIC * (old or 0))

    return test


def _set(edit: Edit, _harm: Finding) -> bool:
    return bool(edit.new)


def _switched_on(edit: Edit, _harm: Finding) -> bool:
    return (edit.new or "false").lower() != "false"


def _not_open_to_all(edit: Edit, _harm: Finding) -> bool:
    return (edit.new or "true").lower() != "true"


def _narrowed(edit: Edit, _harm: Finding) -> bool:
    """A list lost an entry, or took the place of a default that is not known here."""
    return "*" not in words(edit.new) and (edit.old is None or bool(words(edit.old) - words(edit.new)))


def _drops(daemon: str) -> Test:
    return lambda edit, _harm: daemon in words(edit.old) - words(edit.new)


def _shuts_out(edit: Edit, harm: Finding) -> bool:
    """Of the level at which peers were refused, or one from which that level takes its default."""
    verb, _, level = edit.name.rpartition(".")[2].partition("_")
    refused = {name for item in harm.evidence for name in re.findall(r"access level (\w+):", item.text)}
    refused |= {"DAEMON", "WRITE"} if not refused or any(name.startswith("ADVERTISE") for name in refused) else set()
    tighter = _narrowed(edit, harm) if verb == "ALLOW" else bool(words(edit.new) - words(edit.old))
    return tighter and (any(map(level.startswith, refused)) or (harm.kind != "auth_failure_storm" and level != "READ"))


def _not_about_access(edit: Edit, harm: Finding) -> bool:
    """A peer that is known by name and refused lacks access, and no way to prove who it is."""
    known = any(re.search(r"PERMISSION DENIED to (?!unauthenticated)", item.text) for item in harm.evidence)
    return not known and (not edit.name.endswith("METHODS") or _narrowed(edit, harm))


def hold_code(harm: Finding) -> str:
    """Shadows write it before the reason, which a user may have worded. Holds of idle jobs have none."""
    codes = (re.search(r"Hold state \(code (\d+)", item.text) for item in harm.evidence)
    return next((code[1] for code in codes if code), "")


def _by_system_policy(edit: Edit, harm: Finding) -> bool:
    code = hold_code(harm)
    return _switched_on(edit, harm) and (
        code == BY_THE_SYSTEM or (not code and "SYSTEM_PERIODIC_HOLD" in harm.summary and hits_everyone(edit, harm))
    )


def hits_everyone(edit: Edit, harm: Finding) -> bool:
    """One user's failures are their own, wherever they run."""
    users = {*harm.culprits.get("user", ()), *harm.affected.get("user", ())}
    return hold_code(harm) not in BY_USERS and (bool(harm.culprits.get("node")) or len(users) != 1)


IDLE = ("no_jobs_start", "bad_configuration")
"""The second is that rule's own finding: cores that have gone out of use."""
REFUSED = (*IDLE, "nodes_refuse_jobs")
CUT_OFF = ("collector_unreachable", "execute_nodes_lost", "access_point_lost", "ccb_failures")
SHUT_OUT = ("auth_failure_storm", "claims_fail", *CUT_OFF)
JOBS_FAIL = ("black_hole_node", "shadow_exception_storm", "jobs_restart_in_loop", "claims_fail")
NO_CYCLES = (*IDLE, "negotiator_stalled")
ADDRESSES = r"(CONDOR|COLLECTOR|TCP_FORWARDING)_HOST|NETWORK_(INTERFACE|HOSTNAME)|\w*SHARED_PORT(_PORT)?|CCB_ADDRESS"
PROOF = (
    r"SEC_\w+_(AUTHENTICATION|ENCRYPTION|INTEGRITY|METHODS)|SEC_(PASSWORD|TOKEN)_\w+"
    r"|TRUST_DOMAIN|CERTIFICATE_MAPFILE|AUTH_SSL_\w+"
)
JOB_SURROUNDINGS = (
    r"USER_JOB_WRAPPER|STARTER|EXECUTE|(TRUST_|SOFT_)?UID_DOMAIN|FILESYSTEM_DOMAIN|SLOT\d+_(USER|EXECUTE)"
    r"|MOUNT_UNDER_SCRATCH|STARTER_JOB_ENVIRONMENT|STARTER_RLIMIT_AS|SINGULARITY(_\w+)?|DOCKER|\w+_HOOK_\w+|USE_PID_NAMESPACES"
)

SUSPECTS = (
    Suspect(NO_CYCLES, "negotiator", r"NEGOTIATOR_(SLOT|STARTD|SUBMITTER|JOB)_CONSTRAINT", _not_open_to_all),
    Suspect(NO_CYCLES, "negotiator", r"NEGOTIATOR_(INTERVAL|MIN_INTERVAL|CYCLE_DELAY)", _raised(beyond=300)),
    Suspect(NO_CYCLES, "master", "DAEMON_LIST", _drops("NEGOTIATOR")),
    Suspect((*IDLE, "limit_starves_jobs"), "negotiator", r"GROUP_(NAMES|QUOTA_\w+|ACCEPT_SURPLUS)|SLOT_WEIGHT"),
    Suspect((*IDLE, "limit_starves_jobs"), "negotiator", r"CONCURRENCY_LIMIT_DEFAULT\w*", _lowered(2308032)),
    Suspect(("limit_starves_jobs",), "negotiator", r"(?!\w*(CPUS|MEMORY|CGROUP|_LOG))\w+_LIMIT", _lowered(2308032)),
    Suspect(REFUSED, "startd", r"START|SLOT_TYPE_\d+_START|WITHIN_RESOURCE_LIMITS", _not_open_to_all),
    Suspect(REFUSED, "startd", r"RESERVED_(DISK|MEMORY)", _raised(beyond=1)),
    Suspect(REFUSED, "startd", "MEMORY|DISK", _lowered(1e9)),
    Suspect(REFUSED, "startd", r"FILESYSTEM_DOMAIN|MODIFY_REQUEST_EXPR_\w+|SLOT_TYPE_\d+"),
    Suspect(IDLE, "schedd", r"APPEND_REQ\w+|JOB_TRANSFORM_\w+|JOB_DEFAULT_REQUEST\w+|FILESYSTEM_DOMAIN", _set),
    Suspect(IDLE, "schedd", "START_VANILLA_UNIVERSE", _not_open_to_all),
    Suspect(IDLE, "schedd", "CURB_MATCHMAKING", _switched_on),
    Suspect(IDLE, "schedd", "JOB_START_DELAY", _raised(beyond=60)),
    Suspect((*IDLE, "running_job_limit"), "schedd", "MAX_JOBS_RUNNING", _lowered(10_000)),
    Suspect((*IDLE, "running_job_limit"), "schedd", "RESERVED_SWAP|SHADOW_SIZE_ESTIMATE", _raised(beyond=1)),
    Suspect(("transfer_queue_backlog",), "schedd", "MAX_CONCURRENT_(UP|DOWN)LOADS", _lowered(100, unlimited=0)),
    Suspect((*IDLE, "auth_failure_storm", "claims_fail"), "schedd", "(ALLOW|DENY)_NEGOTIATOR(_SCHEDD)?", _shuts_out),
    *(
        Suspect(harms, daemon, names, test)
        for daemon, harms in ((ANY_DAEMON, SHUT_OUT), ("collector", CUT_OFF), ("startd", SHUT_OUT))
        for names, test in ((r"(ALLOW|DENY)_[A-Z_]+", _shuts_out), (PROOF, _not_about_access))
    ),
    *(Suspect(CUT_OFF, daemon, ADDRESSES) for daemon in (ANY_DAEMON, "collector", "startd")),
    Suspect(CUT_OFF, "collector", "COLLECTOR_REQUIREMENTS", _not_open_to_all),
    Suspect(CUT_OFF, "collector", "CLASSAD_LIFETIME", _lowered(900)),
    Suspect(CUT_OFF, "master", "DAEMON_LIST", _drops("COLLECTOR")),
    Suspect(("execute_nodes_lost",), "startd", "UPDATE_INTERVAL", _raised(beyond=900)),
    Suspect((*JOBS_FAIL, "hold_storm"), "startd", JOB_SURROUNDINGS, hits_everyone),
    Suspect(JOBS_FAIL, "startd", "PREEMPT", _switched_on),
    Suspect(
        ("hold_storm",),
        "startd",
        "WANT_HOLD",
        lambda _edit, harm: hold_code(harm) == BY_THE_NODE,
    ),
    Suspect(("hold_storm",), "schedd", r"SYSTEM_PERIODIC_HOLD(?!\w*_(REASON|SUBCODE)$)\w*", _by_system_policy),
    Suspect(("jobs_restart_in_loop",), "schedd", r"SYSTEM_PERIODIC_VACATE\w*", _switched_on),
    Suspect(("jobs_restart_in_loop",), "negotiator", "PREEMPTION_REQUIREMENTS", _switched_on),
    Suspect(("shadow_exception_storm", "jobs_restart_in_loop", *IDLE), "schedd", "SHADOW|SHADOW_LOG|SHADOW_LOCK", _set),
    Suspect(("poor_autoclustering",), "schedd", r"(ADD_)?SIGNIFICANT_ATTRIBUTES|SCHEDD_ROUND_ATTR_\w+"),
    Suspect(("file_descriptors_exhausted",), ANY_DAEMON, r"(\w+_)?MAX_FILE_DESCRIPTORS", _lowered(10_240)),
    Suspect(("shared_port_saturated",), "shared_port", "SOCKET_LISTEN_BACKLOG", _lowered(4096)),
    Suspect(
        ("disk_full",),
        ANY_DAEMON,
        "((MASTER|COLLECTOR|NEGOTIATOR|SCHEDD|SHADOW|STARTD)_)?LOG",
        lambda _edit, harm: not harm.culprits.get("path"),  # status 44, which is any log that cannot be written
    ),
)

"""Settings under which a busy schedd or negotiator stalls, and those that would make a stall easier to explain."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from condor_triage.queue.expressions import references
from condor_triage.review.host import ConfigurationFinding, ReviewedHost

PER_JOB = ("clusterid", "procid", "qdate", "globaljobid", "enteredcurrentstatus")
"""Attributes in which jobs differ, however alike they are."""
MATCHED = "START|RANK|PREEMPTION_(REQUIREMENTS|RANK)|NEGOTIATOR_(PRE|POST)_JOB_RANK"
LOCAL_PLACES = {
    "SPOOL": "/var/lib/condor/spool",
    "JOB_QUEUE_LOG": "/var/lib/condor/spool/job_queue.log",
    "LOG": "/var/log/condor",
    "LOCK": "/var/lock/condor",
    "EVENT_LOG": "/var/log/condor/EventLog",
    "HISTORY": "/var/lib/condor/spool/history",
}


class RiskySetting(NamedTuple):
    names: str
    is_risky: Callable[[str], bool]
    problem: str
    instead: str


def _is(word: str) -> Callable[[str], bool]:
    return lambda value: value.lower() == word


def _between(low: int, high: float) -> Callable[[str], bool]:
    return lambda value: value.isascii() and value.isdigit() and low <= float(value) <= high


RISKS = (
    RiskySetting(
        "ENABLE_USERLOG_LOCKING",
        _is("true"),
        "The schedd and shadows lock users' event logs, and hang when the file server does.",
        "false",
    ),
    RiskySetting(
        "ENABLE_USERLOG_FSYNC|EVENT_LOG_FSYNC",
        _is("true"),
        "The schedd waits for the disk at every job event, and condor_q waits with it.",
        "false",
    ),
    RiskySetting(
        "LOCK_DEBUG_LOG_TO_APPEND", _is("true"), "All shadows queue for one lock at every line that they log.", "false"
    ),
    RiskySetting(
        "CONDOR_FSYNC",
        _is("false"),
        "A power cut can corrupt the job queue. Put JOB_QUEUE_LOG on an SSD instead.",
        "true",
    ),
    RiskySetting(
        "SCHEDD_QUERY_WORKERS",
        _is("0"),
        "The schedd answers every condor_q itself, and does nothing else meanwhile.",
        "8",
    ),
    RiskySetting(
        "COLLECTOR_QUERY_WORKERS",
        _is("0"),
        "The collector answers every query itself, and drops updates meanwhile.",
        "4",
    ),
    RiskySetting(
        "SOCKET_LISTEN_BACKLOG",
        _between(0, 499),
        "A burst of connections overflows it, and every command times out.",
        "4096",
    ),
    RiskySetting(
        "(SCHEDD|COLLECTOR|SHARED_PORT)_MAX_FILE_DESCRIPTORS",
        _between(1, 2048),
        "It allows for few running jobs or nodes; beyond them connections are refused.",
        "20000",
    ),
    RiskySetting(
        "JOB_IS_FINISHED_INTERVAL|JOB_STOP_DELAY",
        _between(2, float("inf")),
        "Removed jobs leave the queue one at a time, so a large condor_rm slows condor_q for hours.",
        "0",
    ),
    RiskySetting(
        "MAX_JOBS_PER_(OWNER|SUBMISSION)",
        _between(500_001, float("inf")),
        "One user can queue, and then remove, enough jobs to stall the schedd.",
        "100000",
    ),
    RiskySetting(
        r"SCHEDD_ROUND_ATTR_(IMAGESIZE|DISKUSAGE|RESIDENTSETSIZE)",
        _is("0"),
        "Jobs that differ by a few bytes are negotiated one by one.",
        "25%",
    ),
    RiskySetting(
        r"MAX_(DEFAULT|[A-Z_]+)_LOG",
        _is("0"),
        "The log is never rotated, and will fill its disk unless something else does that.",
        "10 Mb",
    ),
)


def stalls(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    for risk in RISKS:
        for name, value in host.matching(risk.names):
            if risk.is_risky(value):
                yield host.finding("warning", "load", name, risk.problem, risk.instead)
    if host.version < (8, 1, 4) and host.runs("SCHEDD") and "SHARED_PORT_MAX_WORKERS" not in host.values:
        yield host.finding(
            "warning", "load", "SHARED_PORT_MAX_WORKERS", "With all 50 workers busy, every command times out.", "500"
        )
    for name, value in host.matching(f"{MATCHED}|(ADD_)?SIGNIFICANT_ATTRIBUTES"):
        if named := [
            key for scope, key in references(value) if key in PER_JOB and (scope == "target" or key != PER_JOB[-1])
        ]:
            problem = f"It names {named[0]}, in which jobs differ, so like jobs are negotiated one by one."
            yield host.finding("warning", "load", name, problem, f"<the same without {named[0]}>")


def on_the_network(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    for name, filesystem in (host.network_filesystems or {}).items():
        problem = f"It lies on a network filesystem ({filesystem}). Whenever that is slow, HTCondor hangs."
        yield host.finding("warning", "filesystem", name, problem, LOCAL_PLACES[name])


def blind_spots(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    wishes = (
        (
            "SCHEDD",
            "STATISTICS_TO_PUBLISH",
            "DC:2",
            "Ads would show the time spent on fsync, name lookups and queries.",
        ),
        ("SCHEDD", "MAX_NUM_SCHEDD_LOG", "5", "With one old log, a storm of errors erases its own beginning."),
        ("NEGOTIATOR", "NEGOTIATOR_UPDATE_AFTER_CYCLE", "true", "Ads would show every cycle, and a stall within one."),
        (
            "SCHEDD" if host.version < (25, 12) else "",
            "SCHEDD_AUDIT_LOG",
            "$(LOG)/SchedAuditLog",
            "Nothing else records who removed or released many jobs.",
        ),
    )
    for daemon, name, value, gain in wishes:
        if host.runs(daemon) and name not in host.values:
            yield host.finding("info", "visibility", name, gain, value)

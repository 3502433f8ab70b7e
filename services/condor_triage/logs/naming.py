"""Tells whose log a file is, from its name or from what it says."""

import re
from collections import Counter

from condor_triage.messages.log_batch import LogName

UNKNOWN = "unknown"
LOG_OF = {
    "master": "MasterLog",
    "collector": "CollectorLog",
    "negotiator": "NegotiatorLog",
    "schedd": "SchedLog",
    "shadow": "ShadowLog",
    "startd": "StartLog",
    "starter": "StarterLog",
    "shared_port": "SharedPortLog",
    "credd": "CredLog",
    "gridmanager": "GridmanagerLog",
    "job_router": "JobRouterLog",
    "defrag": "DefragLog",
    "gangliad": "GangliadLog",
    "had": "HADLog",
    "replication": "ReplicationLog",
    "rooster": "RoosterLog",
    "kbdd": "KbdLog",
    "librarian": "LibrarianLog",
    "placementd": "PlacementdLog",
    "transferer": "TransfererLog",
    "vm_gahp": "VMGahpLog",
    "audit": "SchedAuditLog",
    "tool": "ToolLog",
}
NOTE_DAEMON = "failure_note"
FAILURE_NOTE = "dprintf_failure."
"""A daemon that cannot write its log leaves a file of this name, followed by its subsystem."""

_DAEMON_OF = {name.lower(): daemon for daemon, name in LOG_OF.items()} | {"scheddlog": "schedd", "startdlog": "startd"}
_DAEMON_OF["auditlog"] = "audit"
# What HTCondor, logrotate, compression and people add to a name.
_COPY = re.compile(r"(?:\.(?i:old|gz|bz2|xz|zst|txt|log|bak|copy|\d{1,3})|[.-]\d{8}(?:T\d{6})?|[.-]\d{4}-\d\d-\d\d)+$")
_NOT_A_DAEMON_LOG = re.compile(
    r"""(?:Proc|Match|XferStats|Event|KernelTuning|ScheddRestartReport|ShadowReconnect|Credmon\w*)(?:Log|\.log)?(?:\..*)?
      | \..*|.*(?:Lock|\.lock|\.pid|_address|_ad|_classad)
      | core(?:\.[A-Z_]+)?(?:\.\d+)*|\w*history(?:\.\d+)*|procd_pipe.*
      | adstash(?:\..*)?
      | job_queue\.log.*|Accountantnew\.log|StarterLog\.testing""",
    re.VERBOSE,
)
_BANNER = re.compile(r"\*\* \S+ \(CONDOR_(\w+)\) STARTING UP|\*\*\*\* \S+ \((?i:condor)_(\w+)\) pid \d+ EXITING")
_OWN_NAME = re.compile(r'(?:Now in new log file |Saving log file to ")\S*[/\\]([^/\\\s"]+)')
_TELLTALES = {
    "schedd": r"Started shadow for job|Shadow pid \d|Sent ad to |Negotiating for |Finished negotiating"
    r"|TransferQueueManager|Match record \(|Activity on stashed negotiator|Rebuilt prioritized|MAX_JOBS_RUNNING"
    r"|job_queue\.log|Swap space estimate|RESCHEDULE|address for negotiator|actOnJobs|put on hold: |AutoCluster:"
    r"|generalJobFilesWorkerThread|SCHEDD at |ExportJobs|corrupt log record|Using negotiation protocol",
    "shadow": r"\([\d?]+\.[\d?]+\) \([\d>]+\):|Initializing a \w+ shadow|Request to run on ",
    "negotiator": r"Negotiation Cycle -|Phase \d(?:\.\d+)?:  |Negotiating with |Request \d{5}|Got NO_MORE_JOBS"
    r"|Successfully matched with|Accountantnew",
    "collector": r"Got (?:QUERY|INVALIDATE)_\w+|Query info: |ads in response to query|Housekeeper:|Inserting \*\* "
    r"|Removing stale ad|QueryWorker: |CCB: ",
    "master": r"Started DaemonCore process|The [A-Z_]+ \(pid \d+\) |restarting \S+ in \d+ sec|Preen pid|All daemons are"
    r"|Sent SIG\w+ to [A-Z_]+ \(pid|Restarting all daemons",
    "startd": r"Changing (?:state|activity)|State change: |Got activate_claim|Starter pid \d|Remote job ID is",
    "starter": r"Process exited, pid=|Create_Process succeeded|Communicating with shadow|About to exec ",
    "shared_port": r"SharedPortServer:|shared_port daemon ad file",
}
# Lines that several daemons write: a guess, if nothing else tells.
_HINTS = {
    "shared_port": r"(?<=:\d\d )(?:Number of Active Workers|ForkWork: .{0,40} workers) [3-9]\d\b",  # others have fewer
    "schedd": r"Number of Active Workers|ForkWork: |appears hung|\(pid:\d+\)",
}


def is_ignored(file_name: str) -> bool:
    """True for what lies in a LOG directory and is no daemon's log, or only repeats lines of one."""
    return bool(_NOT_A_DAEMON_LOG.fullmatch(_COPY.sub("", file_name)))


def from_file_name(file_name: str) -> LogName | None:
    """The log that a file of this name is, or is a rotated part of. None if the name does not say."""
    if is_ignored(file_name):
        return None
    name = _COPY.sub("", file_name)
    if name.startswith(FAILURE_NOTE):
        return LogName(name=name, daemon=NOTE_DAEMON, instance=name.removeprefix(FAILURE_NOTE).lower())
    stem, _, suffix = name.partition(".")
    if job := re.match(r"StarterLog\.(\d+(?:\.\d+)?)", file_name):  # named by job, not numbered by logrotate
        suffix = job[1]
    daemon = _DAEMON_OF.get(stem.lower())
    if daemon is None:
        return None
    own_name = f"{LOG_OF[daemon]}.{suffix}" if suffix else LOG_OF[daemon]
    return LogName(name=own_name, daemon=daemon, instance="" if daemon in ("starter", "gridmanager") else suffix)


def of_daemon(daemon: str) -> LogName:
    """The usual log of a daemon, given as `schedd`, `SCHEDD` or `condor_schedd`."""
    daemon = daemon.lower().removeprefix("condor_")
    return LogName(name=LOG_OF.get(daemon, daemon), daemon=daemon)


def from_content(text: str, guess: bool = True) -> LogName | None:
    """Whose lines these are, by a banner or by messages that only one daemon writes. Give it some tens of KB."""
    if banner := _BANNER.search(text):
        return of_daemon(banner[1] or banner[2])
    if (own := _OWN_NAME.search(text)) and (name := from_file_name(own[1])):
        return name
    votes = Counter({daemon: len(re.findall(pattern, text)) for daemon, pattern in _TELLTALES.items()})
    if votes.total():
        return of_daemon(votes.most_common(1)[0][0])
    return next((of_daemon(daemon) for daemon, pattern in _HINTS.items() if guess and re.search(pattern, text)), None)


def identify(file_name: str, text: str) -> LogName:
    """By name if that tells, else by content, else as a log of an unknown daemon."""
    return from_file_name(file_name) or from_content(text) or LogName(name=_COPY.sub("", file_name), daemon=UNKNOWN)

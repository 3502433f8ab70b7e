"""How daemons stop: by order, by their own error, or by a signal."""

from condor_triage.diagnosis.signatures.daemons import EXITING, JUMP, LONG_LIVED, STARTING_UP, VERSION
from condor_triage.logs.signature import Signature

SERVICES = (*LONG_LIVED, "credd", "job_router", "defrag", "gangliad", "had", "replication", "rooster", "unknown")
"""Every daemon that serves more than one job."""

_MASTER = ("master",)
_DAEMON = r"The (?P<name>\S{1,80}) \(pid (?P<pid>\d+)\) "

REAPED = (
    Signature(
        "reaped",
        ") exited with status ",
        "The SCHEDD (pid 84) exited with status 4",
        _DAEMON + r"(?P<how>exited with status \d+)",
        _MASTER,
    ),
    Signature(
        "reaped",
        ") died due to ",
        "The SCHEDD (pid 81) died due to signal 11 (Segmentation fault)",
        _DAEMON + r"(?P<how>died due to [^\r]{1,80})",
        _MASTER,
    ),
    Signature(
        "reaped",
        ") was killed because ",
        "The SCHEDD (pid 81) was killed because it was no longer responding",
        _DAEMON + r"(?P<how>was killed because it was no longer responding)",
        _MASTER,
    ),
)
CANNOT_START = (
    Signature(
        "cannot_start",
        ": Cannot execute",
        "/usr/sbin/condor_schedd: Cannot execute (errno=2, No such file or directory)",
        r"[/\\](?P<program>[\w.-]{1,80}): Cannot execute",
        _MASTER,
    ),
    Signature(
        "cannot_start",
        "Create_Process failed trying to start ",
        "ERROR: Create_Process failed trying to start /usr/sbin/condor_schedd",
        r"trying to start \S{0,300}[/\\](?P<program>[\w.-]{1,80})",
        _MASTER,
    ),
)
SPAWNED = Signature(
    "spawned",
    '", pid and pgroup = ',
    'Started DaemonCore process "/usr/sbin/condor_schedd", pid and pgroup = 81',
    r'process "[^"]{0,300}?(?P<program>[\w.-]{1,80})(?: -[^"]{0,300})?", pid and pgroup = (?P<pid>\d+)',
    _MASTER,
    lasting=True,
)
STOP_ORDERED = Signature(
    "stop_ordered",
    "Sent SIG",
    "Sent SIGTERM to SCHEDD (pid 81)",
    r"Sent SIG(?:TERM|QUIT|KILL) to (?P<name>\S{1,80}) \(pid (?P<pid>\d+)\)",
    _MASTER,
    lasting=True,
)
TOLD_TO_STOP = tuple(
    Signature("told_to_stop", anchor, f"{anchor} {manner} shutdown.", "", SERVICES, lasting=True)
    for anchor, manner in (("Got SIGTERM. Performing", "graceful"), ("Got SIGQUIT.  Performing", "fast"))
)
ADMIN_COMMAND = Signature(
    "admin_command",
    "Handling ",
    "Handling DAEMON_OFF command for SCHEDD",
    r"Handling (?:admin command |\w{1,40} : )?(?P<command>(?:RESTART|DAEMONS?_OFF|MASTER_OFF)\w{0,20})"
    r"(?: command for (?P<name>\S{1,80}))?",
    _MASTER,
    lasting=True,
)
NEW_BINARY = Signature(
    "new_binary",
    " was modified",
    "/usr/sbin/condor_schedd was modified, killing /usr/sbin/condor_schedd.",
    r"[/\\](?P<program>[\w.-]{1,80}) was modified(?: \([^)]{1,60}\))?, (?:killing|restarting) ",
    _MASTER,
    lasting=True,
)
MASTER_LEAVING = Signature("master_leaving", "All daemons are gone.", "All daemons are gone.  Restarting.", "", _MASTER)
MASTER_GONE = Signature(
    "master_gone",
    ") went away; shutting down",
    "Our parent process (pid 31) went away; shutting down fast",
    "",
    LONG_LIVED,
)
FATAL_ERROR = Signature(
    "fatal_error",
    'ERROR "',
    'ERROR "SPOOL must be defined." at line 2270 in file ./src/condor_schedd.V6/qmgmt.cpp',
    r'ERROR "(?P<message>(?:(?!" at line )[^\r]){0,300})',
    SERVICES,
)
STACK_DUMP = Signature(
    "stack_dump",
    "Stack dump for process ",
    "Stack dump for process 81 at timestamp 1798870351 (12 frames)",
    r"Stack dump for process \d+ at timestamp (?P<epoch>\d{1,11})",
    SERVICES,
)
CXX_RUNTIME_FRAME = Signature(
    "cxx_runtime_frame", "libstdc++.so.6(", "/lib64/libstdc++.so.6(+0xa1a3d) [0x7f9beeea1a3d]", "", SERVICES
)
"""In the stack dump of an abort, it means an uncaught exception. Its name goes to stderr, which nobody keeps."""
DESCRIPTOR_PANIC = Signature(
    "descriptor_panic",
    "PANIC -- OUT OF FILE DESCRIPTORS",
    "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in ./src/condor_io/reli_sock.cpp",
)
AD_WITHDRAWN = Signature(
    "schedd_ad_withdrawn",
    ") Scheduler ad(s): ",
    '\t\t**** Removed(1) Scheduler ad(s): "< ap2.example.org >"',
    r'Removed\(1\) Scheduler ad\(s\): "< (?P<name>[^ ]{1,300}) ',
    ("collector",),
)
AD_LISTED = Signature(
    "schedd_ad_listed",
    "ScheddAd     : Inserting ** ",
    'ScheddAd     : Inserting ** "< ap2.example.org >"',
    r'Inserting \*\* "< (?P<name>[^ ]{1,300}) ',
    ("collector",),
    quoted=False,
)

OF_DEATHS = (*REAPED, *CANNOT_START, MASTER_GONE, FATAL_ERROR, STACK_DUMP, DESCRIPTOR_PANIC, STARTING_UP, EXITING)
OF_LIVES = (
    *OF_DEATHS,
    *TOLD_TO_STOP,
    ADMIN_COMMAND,
    CXX_RUNTIME_FRAME,
    JUMP,
    MASTER_LEAVING,
    NEW_BINARY,
    SPAWNED,
    STOP_ORDERED,
    VERSION,
)

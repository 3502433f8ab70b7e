"""The life of any daemon."""

from condor_triage.logs.signature import Signature

# Shadows and starters print a banner for every job.
LONG_LIVED = ("master", "collector", "negotiator", "schedd", "startd", "shared_port")
SERVERS = {"schedd": "Scheduler", "negotiator": "Negotiator", "collector": "Collector"}
"""The daemons that the whole pool depends on, each with the type of its ad."""
CARRIERS = ("master", "shared_port")
"""The other daemons of a host depend on these."""

VERSION = Signature(
    "version",
    "** $CondorVersion: ",
    "** $CondorVersion: 23.9.6 2026-07-12 $",
    r"\*\* \$CondorVersion: (?P<value>[\d.]{1,20})",
    LONG_LIVED,
    lasting=True,
)
PLATFORM = Signature(
    "platform",
    "** $CondorPlatform: ",
    "** $CondorPlatform: X86_64-Debian_13 $",
    r"\*\* \$CondorPlatform: (?P<value>\S{1,80})",
    LONG_LIVED,
    lasting=True,
)
STARTING_UP = Signature("starting_up", ") STARTING UP", "** condor_schedd (CONDOR_SCHEDD) STARTING UP", "", LONG_LIVED)
EXITING = Signature(
    "exiting",
    " EXITING WITH STATUS ",
    "**** condor_schedd (condor_SCHEDD) pid 81 EXITING WITH STATUS 0",
    r" EXITING WITH STATUS (?P<status>\d+)",
    LONG_LIVED,
)
COMMAND_SOCKET = Signature(
    "command_socket",
    "DaemonCore: command socket at <",
    "DaemonCore: command socket at <192.0.2.1:9618?alias=ap1.example.org&sock=schedd_32_871e>",
    r"DaemonCore: command socket at (?P<address><[^>]{1,400}>)",
    LONG_LIVED,
    lasting=True,
)
CHILD_HUNG = Signature(
    "child_hung",
    "ERROR: Child pid ",
    "ERROR: Child pid 135 appears hung! Killing it hard.",
    r"ERROR: Child pid (?P<pid>\d+) appears hung",
    ("master", "schedd", "startd"),
)
JUMP = Signature(
    "clock_jumped",
    " seconds unexpectedly.",
    "The system clocked jumped 7167 seconds unexpectedly.  Restarting all daemons",
    r"The system clock(?:ed)? jumped (?P<seconds>-?\d{1,11}) seconds",
)

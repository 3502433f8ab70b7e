"""System calls that fail for want of disk, descriptors or memory, wherever HTCondor reports them."""

from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.logs.signature import Signature

# A schedd or startd also repeats what happened to a job on another machine.
_RELAYED = (
    r"(?:(?P<relayed>on hold|Error from (?:[^ @]{0,80}@)*(?P<node>[\w.-]{1,80})|(?:STARTER|SHADOW) at ).{0,1500}?)?"
)
_PATH = r"""(?:(?<![^\s"'(])(?P<path>/[^\s:,"')]{1,300})[^/]{0,160}?)?"""


def _wordings(name: str, number: int, text: str, daemons: tuple[str, ...] = SERVICES) -> tuple[Signature, ...]:
    """Some messages give only errno's number, some only its text."""
    anchors = (text, f"errno = {number}", f"errno={number}", f"errno {number}")
    return tuple(
        Signature(
            name,
            anchor,
            f"write to /var/x failed, {anchor}",
            rf"{_RELAYED}{_PATH}{anchor}(?!\d)",
            daemons,
            with_job=not daemons,
        )
        for anchor in anchors
    )


NO_SPACE = _wordings("no_space", 28, "No space left on device", ())
OVER_QUOTA = _wordings("over_quota", 122, "Disk quota exceeded", (*SERVICES, "failure_note"))
NO_DESCRIPTOR = _wordings("no_descriptor", 24, "Too many open files", (*SERVICES, "failure_note"))
NO_MEMORY = _wordings("no_memory", 12, "Cannot allocate memory")
DESCRIPTORS_LOW = (
    Signature(
        "descriptors_low",
        "file descriptor safety level exceeded",
        "WARNING: cannot register TCP update socket from <192.0.2.7:4001>: file descriptor safety level exceeded:  "
        "limit 8192,  registered socket count 8190,  fd 8200",
        "",
        SERVICES,
    ),
    Signature(
        "descriptors_low",
        "failed to get ancillary data when receiving file descriptor",
        "SharedPortEndpoint: failed to get ancillary data when receiving file descriptor.",
        "",
        SERVICES,
    ),
)


def own_failures(log: Log, wordings: tuple[Signature, ...], since: int) -> Series:
    """Leaves out what the daemon only repeats."""
    return log[wordings[0]].between(since).where("relayed", lambda relayed: not relayed)

"""One look at one daemon: is it at work, or kept from its main loop, and by what?"""

import contextlib
import re
from typing import Literal, NamedTuple

from condor_triage.shipper.probe.census import Member
from condor_triage.shipper.probe.procfs import Proc, Stat
from condor_triage.shipper.probe.syscalls import MACHINE, NUMBERS, file_call

# Where NFS, FUSE and Lustre clients wait for their server. Some of these waits show as state S.
FILESYSTEM_CHANNEL = re.compile(r"_*(?:rpc_|nfs|fuse_|request_wait_answer|ptlrpc_)")


class Held(NamedTuple):
    state: Literal["file", "stopped", "asleep"]
    switches: int
    uid: int
    call: str = ""
    path: str = ""
    channel: str = ""


class Look(NamedTuple):
    stat: Stat
    held: Held | None


def look(proc: Proc, member: Member) -> Look | None:
    """None for a shadow at work, which is told by one read because there may be thousands."""
    try:
        call, seen = file_call(proc, member.pid), MACHINE in NUMBERS
    except (PermissionError, FileNotFoundError):
        call, seen = None, False
    if member.daemon == "shadow" and seen and not call:
        return None
    stat = proc.stat(member.pid)
    # A daemon blocks signals whenever it is not waiting for work, and anyone may read that.
    if stat.state in "RZX" or (stat.state == "S" and not call and not stat.blocks_signals):
        return Look(stat, None)
    status, channel = proc.status(member.pid), ""
    with contextlib.suppress(PermissionError, FileNotFoundError):
        channel = proc.read(member.pid, "wchan").decode().removeprefix("0")
    state: Literal["file", "stopped", "asleep"]
    if stat.state == "T" or (stat.state == "t" and seen and not call):
        state, call = "stopped", None
    elif (call and "pipe_" not in channel) or stat.state == "D" or FILESYSTEM_CHANNEL.match(channel):
        state = "file"
    elif seen:
        return Look(
            stat, None
        )  # waiting for a peer, such as the procd behind its named pipe, which the logs tell better
    else:
        state = "asleep"
    name, path = call or ("", "")
    return Look(stat, Held(state, status.switches, status.acting_uid, name, path, channel))

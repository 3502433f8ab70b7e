"""One look at one process: is it at work, or kept from its main loop? Its state decides, whatever call it is in."""

import re
from typing import Literal, NamedTuple

from condor_triage.shipper.probe.process_table import DaemonProcess
from condor_triage.shipper.probe.procfs import Proc, Stat
from condor_triage.shipper.probe.syscalls import MACHINE, NUMBERS, file_call

WAITING_FOR_WORK = re.compile(
    r"do_select|core_sys_select|poll_schedule_timeout|do_(?:sys_)?poll|ep_poll|(?:anon_)?pipe_"
)
# Where clients of network filesystems wait for their server. Some of these waits show as state S.
REMOTE_CHANNEL = re.compile(r"_*(?:rpc_|nfs|nlm|autofs|fuse_|request_wait_answer|ptlrpc_|ldlm_|ceph_|cifs_|afs_)")
LOCAL_CHANNEL = re.compile(r"_*(?:jbd2|ext4|xfs|xlog|btrfs|blk_|rq_qos|wait_transaction_locked|submit_bio)")
UNINTERRUPTIBLE = "DI"
"""Lustre waits in state I, which does not add to the load."""


class Blocked(NamedTuple):
    state: Literal["file", "stopped", "asleep"]
    switches: int
    uid: int
    bytes_moved: int
    channel: str
    groups: tuple[int, ...]
    call: str = ""
    path: str = ""


class Look(NamedTuple):
    stat: Stat
    blocked: Blocked | None


def look(proc: Proc, process: DaemonProcess, before: Blocked | None) -> Look | None:
    """None for one of many in its main loop, which is told by one read because there may be thousands."""
    channel = proc.channel(process.pid)
    idle = bool(WAITING_FOR_WORK.match(channel))
    if idle and process.is_one_of_many and not process.forked_from:
        return None
    stat = proc.stat(process.pid)
    # A daemon blocks signals whenever it is not waiting for work, and anyone may read that.
    if stat.state in "RZX" or (stat.state == "S" and (idle or not (channel or stat.blocks_signals))):
        return Look(stat, None)
    status = proc.status(process.pid)
    if before and before.switches == status.switches:
        return Look(stat, before)  # it has not run since
    try:
        call, seen = file_call(proc, process.pid), MACHINE in NUMBERS
    except (PermissionError, FileNotFoundError):
        call, seen = None, False
    state: Literal["file", "stopped", "asleep"]
    if stat.state == "T" or (stat.state == "t" and seen and not call) or "refrigerator" in channel:
        state, call = "stopped", None
    elif stat.state in UNINTERRUPTIBLE or REMOTE_CHANNEL.match(channel) or call:
        state = "file"
    elif not seen and stat.blocks_signals:
        state = "asleep"
    else:
        return Look(stat, None)  # waiting for a peer, which the logs tell better
    moved = proc.bytes_moved(process.pid)
    return Look(stat, Blocked(state, status.switches, status.acting_uid, moved, channel, status.groups, *(call or ())))

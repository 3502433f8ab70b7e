"""Puts into words what the host probe saw of blocked processes."""

from collections.abc import Sequence
from shlex import quote

from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.messages.incident import Evidence
from condor_triage.messages.probe import WINDOW, NfsActivity, ProbeSample, Wait

NAMES = {"dagman": "DAGMan job"}


def who(daemon: str, count: int) -> str:
    return plural(count, NAMES.get(daemon, daemon.replace("_", " ")))


def place(wait: Wait, *, sure: bool) -> str:
    if (mount := wait.mount) is None:
        return "a filesystem"
    text = f"{mount.point} ({mount.type}, {f'server {mount.server}' if mount.server else mount.source})"
    return text if sure else f"a filesystem, most likely {' or '.join([text, *wait.other_mounts[:2]])},"


def evidence(host: str, sample: ProbeSample, wait: Wait) -> list[Evidence]:
    pid = f"pid {wait.pid}" if wait.processes == 1 else f"pid {wait.pid}, the worst of {wait.processes},"
    text = f"/proc: {wait.daemon} {pid} made no progress for {wait.seconds} of the last {WINDOW} s"
    text += f", {duration(wait.longest)} at a stretch" + (f", in {wait.call}" if wait.call else "")
    text += (f" of {wait.paths[0]}" if wait.paths else "") + (f" (wchan {wait.channel})." if wait.channel else ".")
    texts = [text]
    if mount := wait.mount:
        texts.append(f"{mount.point} is {mount.type} from {mount.source}.")
        if mount.unanswered:
            texts.append(f"{mount.point} kept the probe's own request waiting for {duration(mount.unanswered)}.")
        if mount.nfs:
            texts.append(_nfs_activity(mount.nfs))
    return [measurement(host, sample.at, text) for text in texts]


def advice(wait: Wait, owners: Sequence[str]) -> list[str]:
    mount, steps = wait.mount, []
    if mount and mount.server:
        steps.append(f"Restore {mount.server}, or its network path from this host. All that waits then goes on.")
        if mount.type.startswith("nfs"):
            steps.append(f"`timeout 10 rpcinfo -T tcp {quote(mount.server)} nfs` shows whether it answers.")
    elif mount and mount.remote:
        steps.append(f"Restore what serves {mount.point}. All that waits then goes on.")
    elif mount:
        steps.append(f"Check {mount.source} with `iostat -x 5` and `dmesg`, and whether that file is locked or a pipe.")
    if not wait.paths:
        steps.append(f"`cat /proc/{wait.pid}/stack` as root shows what it waits for.")
    if owners and mount and mount.remote and wait.daemon in ("schedd", "shadow", "dagman"):
        steps.append(f"Ask {', '.join(owners[:3])} to keep job event logs and DAG directories on a local disk.")
    return steps


def _nfs_activity(nfs: NfsActivity) -> str:
    waiting = f"{plural(nfs.unanswered, 'request')} went unanswered" if nfs.unanswered else ""
    if not nfs.operations:
        got = "got no reply from the server" if nfs.replies == 0 else "completed no operation there"
        return f"In {duration(nfs.seconds)} the NFS client {got}{waiting and f'; {waiting}'}."
    return (
        f"In {duration(nfs.seconds)} the NFS client completed {plural(nfs.operations, 'operation')} there, in "
        f"{nfs.mean_ms:,} ms each, with {plural(nfs.retransmissions, 'retransmission')}."
    )

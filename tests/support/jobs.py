"""The lines that a job's run leaves in SchedLog and ShadowLog."""

from itertools import count

SCHED, SHADOW = "SchedLog", "ShadowLog"
NODES = [f"ep{number}.example.org" for number in range(1, 7)]
EXITS = "Shadow pid {pid} for job {job} exited with status "
EVICTED = (SHADOW, "Job {job} is being evicted from slot1_1@{node}")
ENDINGS = {
    "well": [(SHADOW, "Job {job} terminated: exited with status 0"), (SCHED, EXITS + "100")],
    "fails": [(SHADOW, "Job {job} terminated: exited with status 127"), (SCHED, EXITS + "100")],
    "killed": [(SHADOW, "Job {job} terminated: killed by signal 4"), (SCHED, EXITS + "100")],
    "evicted": [EVICTED, (SCHED, EXITS + "107")],
    "refused": [(SCHED, EXITS + "108")],
    "held": [
        (SHADOW, "Error from slot1@{node}: Failed to execute '/opt/app': (errno=2: 'No such file or directory')"),
        (SHADOW, "Job {job} going into Hold state (code 6,2): Error from slot1@{node}: Failed to execute '/opt/app'"),
        (SCHED, EXITS + "112"),
    ],
    "excepts": [
        (SHADOW, 'ERROR "Error from slot1@{node}: no image" at line 571 in file pseudo_ops.cpp'),
        (SCHED, EXITS + "4"),
        (SCHED, "ERROR: Shadow exited with exception code!"),
    ],
    "no starter": [(SHADOW, "Reconnect FAILED: Job not found at execution machine"), EVICTED, (SCHED, EXITS + "107")],
    "crashes": [(SCHED, "Shadow pid {pid} died with signal 11 (Segmentation fault)")],
    "hangs": [(SCHED, "ERROR: Child pid {pid} appears hung! Killing it hard."), (SCHED, EXITS + "4")],
    "no proxy": [
        (SHADOW, "ReliSock::put_x509_delegation(): delegation failed: unable to read proxy file"),
        (SHADOW, "setRemoteProxyRenewTime: failed to get proxy expiration time for /tmp/x509up: unable to read"),
        EVICTED,
        (SCHED, EXITS + "107"),
        (SCHED, "Putting job {job} on hold"),
    ],
    "requeued": [
        (
            SHADOW,
            "Job {job} is being put back in the job queue: The job attribute OnExitRemove expression "
            "'ExitCode == 0' evaluated to FALSE",
        ),
        (SCHED, EXITS + "107"),
    ],
    "removed": [(SHADOW, "Requesting graceful removal of job."), EVICTED, (SCHED, EXITS + "102")],
    "vacated": [(SHADOW, "Got SIGTERM. Performing graceful shutdown."), EVICTED, (SCHED, EXITS + "107")],
    "shut down": [
        (SCHED, "Sent signal 9 to <192.0.2.1:9618> [pid {pid}] for job {job}"),
        (SCHED, "Shadow pid {pid} died with signal 9 (Killed)"),
    ],
    "cut off": [(SHADOW, "Can no longer talk to condor_starter <192.0.2.7:9618>")],
}
UNREACHABLE = "locateStarter(): Failed to connect to startd <192.0.2.7:9618?alias={}>"
RETRIES = (0, 8, 24, 56, 120)


def run_lines(at, job, pid, node, owner, ends, after):
    """As (time, log, message)."""
    slot, prefix = f"slot1@{node} <192.0.2.7:9618?alias={node}>", f"({job}) ({pid}): "
    yield at, SCHED, f"Started shadow for job {job} on {slot} for {owner}, (shadow pid = {pid})"
    yield at, SHADOW, f"{prefix}Request to run on {slot} was {'REFUSED' if ends == 'refused' else 'ACCEPTED'}"
    for log, message in ENDINGS[ends]:
        yield at + after, log, (prefix if log == SHADOW else "") + message.format(job=job, pid=pid, node=node)
    for delay in RETRIES if ends == "cut off" else ():
        yield at + after + delay, SHADOW, prefix + UNREACHABLE.format(node)


class Jobs:
    """Writes runs into a story. Each user has one cluster."""

    def __init__(self, story, logs=(SCHED, SHADOW)):
        self._story, self._logs = story, logs
        self._pids, self._clusters = count(1000), {}

    def run(self, times, nodes=NODES, users=("alice",), ends="well", after=None, jobs=None):
        """One at each time, taking nodes and users in turn. With `jobs`, that many jobs take turns too."""
        for turn, at in enumerate(times):
            user, pid = users[turn % len(users)], next(self._pids)
            job = f"{self._clusters.setdefault(user, len(self._clusters) + 1)}.{turn % jobs if jobs else pid}"
            length = after if after is not None else 400 if ends == "well" else 1
            for time, log, message in run_lines(at, job, pid, nodes[turn % len(nodes)], user, ends, length):
                if log in self._logs:
                    self._story.line(time, log, message)

"""A daemon stops sending keep-alives, and its parent kills it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.joins.alike import as_one, gather
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import CHILD_HUNG, LONG_LIVED, SERVERS, STARTING_UP
from condor_triage.diagnosis.signatures.exits import REAPED
from condor_triage.diagnosis.spans.events import read_through, spans_at_rate, spans_of_events
from condor_triage.diagnosis.spans.storms import merged
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.lives import Death
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import AD_DELAY, LONGEST_HANG, NOT_RESPONDING_TIMEOUT, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

KIND = "daemon_hung"
TALKATIVE = 5
"""A daemon with this many signs of life in its last five minutes hung when they stopped."""
KEEP_ALIVE = 1300
"""The longest between two keep-alives: a third of NOT_RESPONDING_TIMEOUT, with its jitter."""
SCAN = 90
"""A parent looks for hung children once a minute, and a busy one later."""
SAVED_POLL = 30
"""How long a saved poll may have waited, since its file does not say."""
FAILED_KEEP_ALIVES = 3
"""A child tries this often before it gives up."""
FIND_THE_MOUNT = (
    "Find the mount that holds it, and restore its server: `cat /proc/{pid}/stack` shows the call, and "
    "`dmesg | grep 'not responding'` the server."
)

KEEP_ALIVE_FAILED = Signature(
    "master_keep_alive_failed",
    "failed to send DC_CHILDALIVE to parent",
    "ChildAliveMsg: failed to send DC_CHILDALIVE to parent daemon at <192.0.2.1:9618> (try 1 of 3): CEDAR:6001",
    daemons=LONG_LIVED,
)


def find(view: View) -> Iterator[Finding]:
    for master in view.logs("master"):
        if master[CHILD_HUNG] or deaths.HUNG in master[REAPED[0]].column("how"):
            kills = sorted(_killed(view, master), key=lambda hang: (hang.subject != "shared_port", hang.started))
            for group in gather(kills, lambda one, other: abs(one.detected - other.detected) <= SCAN):
                yield as_one(group)
    for startd in view.logs("startd"):
        if startd[CHILD_HUNG]:
            yield from _starters(view, startd)
    yield from _masters(view)


def _killed(view: View, master: Log) -> Iterator[Finding]:
    kills = master[CHILD_HUNG].between(view.since)
    reaped = [death for death in deaths.deaths(view, master.host) if death.how == deaths.HUNG]
    for pid in sorted(set(kills.column("pid"))):
        own = kills.where("pid", pid.__eq__)
        exits = master[REAPED[0]].between(own.times[0]).where("pid", pid.__eq__)
        name = exits.column("name")[0] if exits else deaths.program_of(master, pid, own.times[0])
        subject = lives.subject_of(view, master.host, name) or f"process {pid}"
        if death := next((d for d in reaped if d.subject == subject and d.time in exits.times), None):
            reaped.remove(death)
            yield _hang(view, master, subject, own, _end(view, death), [*lines(master, own), *death.evidence])
        else:  # the kill is repeated at each scan for as long as the process is stuck in the kernel
            over = exits or master.through - own.times[-1] > KEEP_ALIVE or master[STARTING_UP].next_time(own.times[-1])
            yield _hang(view, master, subject, own, own.times[-1] if over else None, lines(master, own))
    for death in reaped:
        yield _hang(view, master, death.subject, Series.of([death.time]), _end(view, death), list(death.evidence))


def _end(view: View, death: Death) -> int | None:
    return next(deaths.streaks(view, [death])).ended


def _hang(view: View, master: Log, subject: str, kills: Series, ended: int | None, evidence: list[Evidence]) -> Finding:
    killed, daemon = kills.times[0], subject.partition("@")[0]
    own = deaths.log_of(view, master.host, subject)
    alive, started = _last_alive(view, master.host, daemon, own, killed)
    summary = f"The {subject} stopped responding, and its master killed it"
    summary += (
        " (by default, 40 to 60 min after it hung)." if alive is None else f" {duration(killed - started)} later."
    )
    if own and alive is not None:
        evidence.append(measurement(master.host, alive, f"It gave no sign of life for {duration(killed - alive)}."))
        evidence += lines(own, own[LINE].between(own[LINE].last_time(alive) or alive, alive))
    stuck = kills.times[-1] - killed >= SCAN // 2
    if stuck:
        summary += " It outlived SIGKILL, so it was stuck in the kernel, most likely on a filesystem."
    return Finding(
        kind=KIND,
        host=master.host,
        subject=subject,
        started=started,
        started_within=max(AD_DELAY, started - (alive or killed - LONGEST_HANG)),
        noticed_after=LONGEST_HANG if alive is None else 0,
        detected=killed,
        last_seen=kills.times[-1],
        ended=ended,
        severity="critical" if daemon in (*SERVERS, "shared_port") else "warning",
        confidence="high",
        summary=summary,
        layer=Layer.INPUT if daemon == "shared_port" else Layer.DAEMON,
        breaks=[Component(master.host, subject)],
        needs=[Component(master.host, subject)],
        culprits={"daemon": [subject]},
        evidence=evidence,
        ruled_out={"daemon_crash_loop": "It did not die by itself: the master killed it for not responding."},
        advice=[FIND_THE_MOUNT.format(pid=kills.column("pid")[0])] if stuck else [],
    )


def _last_alive(view: View, host: str, daemon: str, own: Log | None, killed: int) -> tuple[int | None, int]:
    """Its last sign of life, and the likeliest start of the hang."""
    signs = own[LINE].between(killed - 2 * LONGEST_HANG, killed - 1).times if own else []
    for ads in view.ads(SERVERS.get(daemon, ""), host):
        signs += [sample.heard for sample in ads.between(killed - LONGEST_HANG, killed - 1)]
    if daemon in ("collector", "shared_port"):
        polls = (poll for polls in view.polls("collector") if same_host(polls.host, host) for poll in polls.polls)
        signs += [poll.at for poll in polls if not poll.error and poll.at + (poll.seconds or SAVED_POLL) < killed]
    if not signs:
        return None, killed
    alive = max(signs)
    if len({time for time in signs if time >= alive - UPDATE_INTERVAL}) >= TALKATIVE:
        return alive, max(alive, killed - LONGEST_HANG)
    # An idle daemon was silent before it hung. Keep-alives are a third of the timeout apart.
    return alive, killed - min(killed - alive, NOT_RESPONDING_TIMEOUT) * 2 // 3


def _starters(view: View, startd: Log) -> Iterator[Finding]:
    kills = startd[CHILD_HUNG].between(view.since)
    firsts = kills.once_per(kills.column("pid"))
    count = view.thresholds["starters_per_hour"]
    for span in spans_at_rate(firsts, count=count, within=HOUR, through=startd.through, quiet=UPDATE_INTERVAL):
        yield Finding(
            kind=KIND,
            host=startd.host,
            subject="starter",
            **span.times,
            severity="warning",
            confidence="high",
            summary=f"The startd killed {plural(span.events.total(), 'starter')} that had stopped responding, and "
            "their jobs with them. Starters hang on EXECUTE or on a filesystem that their jobs use.",
            noticed_after=LONGEST_HANG,
            layer=Layer.LOAD,
            needs=[Component(startd.host, "starter"), Component(startd.host, "startd")],
            culprits={"daemon": ["starter"], "node": [startd.host]},
            evidence=lines(startd, span.events, 3),
        )


def _masters(view: View) -> Iterator[Finding]:
    """Nothing kills a master that hangs, but its children cannot deliver their keep-alives."""
    children: dict[str, list[Log]] = defaultdict(list)
    for log in view.logs(*LONG_LIVED):
        if log[KEEP_ALIVE_FAILED]:
            children[log.host].append(log)
    for host, logs in children.items():
        failures = merged(logs, KEEP_ALIVE_FAILED.name, view.since)
        master = view.beside(logs[0], "master")
        for span in spans_of_events(
            failures, gap=KEEP_ALIVE, through=read_through(view, host), count=FAILED_KEEP_ALIVES
        ):
            if master and master[LINE].count(span.started, span.detected):
                continue
            complaining = [log for log in logs if log[KEEP_ALIVE_FAILED].count(span.started, span.last_seen)]
            if len(complaining) > 1:
                firsts = sorted(log[KEEP_ALIVE_FAILED].next_time(span.started - 1) or 0 for log in complaining)
                yield Finding(
                    kind=KIND,
                    host=host,
                    subject="master",
                    started=span.started,
                    detected=max(span.detected, firsts[1]),
                    last_seen=span.last_seen,
                    ended=span.ended,
                    severity="warning",
                    confidence="medium",
                    summary=f"{plural(len(complaining), 'daemon')} cannot deliver keep-alives to their master. While "
                    "it hangs, no daemon is restarted and condor_on, condor_off and condor_reconfig fail.",
                    layer=Layer.MATCHMAKING,  # its children run on, so it explains nothing
                    needs=[Component(host, "master")],
                    culprits={"daemon": ["master"]},
                    evidence=[
                        item for log in complaining for item in lines(log, log[KEEP_ALIVE_FAILED].between(span.started))
                    ],
                    alternatives=["shared_port_saturated"],
                )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if view.logs("master") else {KIND: "Only MasterLog says that a daemon was killed for not responding."}


RUNBOOK = Runbook(
    kind=KIND,
    title="A daemon hangs",
    meaning="A daemon stopped running its main loop, so everything that talks to it waits. Its parent kills it after "
    "NOT_RESPONDING_TIMEOUT, which by default is 40 to 60 min after the hang began, and starts a new one.",
    signs="`appears hung! Killing it hard` in MasterLog; the start is the daemon's last line or ad. For starters, "
    "three such kills an hour in StartLog. For the master, keep-alives that several of its children cannot deliver.",
    look_alikes="After a jump of the clock the master kills healthy daemons as hung. Hung shadows are "
    "shadows_hung_on_filesystem. Before the kill, a hung daemon shows as schedd_blocked_on_filesystem, "
    "negotiator_stalled or collector_unreachable.",
    advice=(
        Advice(
            "While it hangs, run `ps -o stat,wchan:30,pcpu -p PID` and `cat /proc/PID/stack`: T means that someone "
            "stopped it (`kill -CONT PID`), D or an NFS or FUSE wait means a filesystem, and 100 % CPU means a loop."
        ),
        Advice("Afterwards, read its last lines before the silence, and `journalctl -k` for that time."),
        Advice("Keep LOG, LOCK and SPOOL on local disks."),
        Advice(
            "Set NOT_RESPONDING_WANT_CORE = true to get a stack dump next time. A lower "
            "<SUBSYS>_NOT_RESPONDING_TIMEOUT shortens the outage, but can kill a daemon that is merely busy."
        ),
    ),
    do_not="Do not kill it before you have seen what it waits for: a new one would hang on the same thing.",
    checked="23.9.6 daemons (all five long-lived ones); starters and the master from the source of 25.14",
    charts=(EventChart("Kills for not responding", CHILD_HUNG.name),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(CHILD_HUNG, REAPED[2], KEEP_ALIVE_FAILED),
    consults=deaths.SIGNATURES,
    thresholds={"starters_per_hour": 3},
    lookback=LONGEST_HANG,
    every=120,
    blind_spots=blind_spots,
)

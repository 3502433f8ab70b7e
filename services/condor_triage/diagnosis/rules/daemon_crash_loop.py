"""A daemon dies, once or again and again."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from shlex import quote
from typing import NamedTuple

from condor_triage.diagnosis.causes import ALL_NODES, Component, Layer, disk
from condor_triage.diagnosis.evidence import attributes, duration, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths
from condor_triage.diagnosis.joins.alike import as_one, gather
from condor_triage.diagnosis.joins.members import are_many_nodes
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import CARRIERS, SERVERS
from condor_triage.diagnosis.signatures.exits import OF_DEATHS
from condor_triage.diagnosis.spans.events import read_through, spans_of_events
from condor_triage.diagnosis.timeline.lives import Death
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import LONGEST_BACKOFF
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.incident import Severity

KIND = "daemon_crash_loop"
AD_TYPES = {"Scheduler": "schedd", "Negotiator": "negotiator"}
TOGETHER = 5
"""Daemons that give up within this many seconds have read the same configuration."""
EXCEPTED = "exited with status 4"
REASON_DELAY = 15
"""How long a first message waits for the daemon's own log, which holds the reason."""
_SETTING = re.compile(r"\b[A-Z][A-Z0-9]{1,40}(?:_[A-Z0-9]{1,40}){1,10}\b|\b(?:SPOOL|LOG|EXECUTE|LOCK)\b")


class Crashes(NamedTuple):
    finding: Finding
    how: str
    reason: str


def find(view: View) -> Iterator[Finding]:
    died = [death for death in deaths.deaths(view) if death.how != deaths.HUNG]
    streaks = [streak for streak in deaths.streaks(view, died) if not _reason_is_coming(view, streak.deaths[0])]
    found = sorted((_from_logs(view, streak) for streak in streaks), key=lambda item: item.finding.started)
    for group in gather(
        found, lambda one, other: any(alike(one, other) for alike in (_same_mistake, _orphaned, _rolled_out))
    ):
        finding = as_one([crashes.finding for crashes in group])
        if others := finding.affected.get("node"):
            finding.summary += f" So did it on {plural(len(others), 'other host')}."
            if finding.subject in ("startd", *CARRIERS) and are_many_nodes(view, len(others) + 1):
                finding.breaks.append(ALL_NODES)
        yield finding
    yield from _from_ads(view)


def _reason_is_coming(view: View, death: Death) -> bool:
    """The master's line can reach us before the daemon's own, of the same second."""
    if not view.timeline.ticking or death.reason or death.how != EXCEPTED:
        return False
    own = deaths.log_of(view, death.host, death.subject)
    return own is not None and own.through <= death.time and read_through(view, death.host) < death.time + REASON_DELAY


def _from_logs(view: View, streak: deaths.DeathStreak) -> Crashes:
    first, last, count = streak.deaths[0], streak.deaths[-1], len(streak.deaths)
    [how, *_] = worst(Counter(death.how for death in streak.deaths))
    [reason, *_] = worst(Counter(death.reason for death in streak.deaths)) or [""]
    often = "once" if count == 1 else f"{plural(count, 'time')} in {duration(last.time - first.time)}"
    summary = f"The {first.subject} crashed {often}. It {f'{how}: {reason}'.rstrip(': .')}."
    unexplained = {deaths.SIGKILL: ["out_of_memory"], deaths.VANISHED: ["out_of_memory", "disk_full"]}
    uncaught = any(death.uncaught for death in streak.deaths)
    alternatives = ["out_of_memory"] if uncaught else unexplained.get(how, [])
    if uncaught:
        summary += " The stack dump shows an uncaught C++ exception, which is most often a failed allocation."
    severity: Severity = "critical" if count >= view.thresholds["crashes_for_critical"] else "warning"
    central_master = first.subject == "master" and view.logs(*SERVERS, host=first.host)
    if count == 1 and how == deaths.VANISHED and not central_master:
        severity = "info"  # as likely a piece missing from the log, or an execute node that was reset
    own = Component(first.host, first.subject)
    finding = Finding(
        kind=KIND,
        host=first.host,
        subject=first.subject,
        started=first.time,
        detected=(first.back or first.time) if first.how == deaths.VANISHED else first.time,
        last_seen=last.time,
        ended=streak.ended,
        severity=severity,
        confidence="medium" if alternatives else "high",
        summary=summary,
        layer=Layer.INPUT if first.subject in CARRIERS else Layer.DAEMON,
        breaks=[] if severity == "info" else [own],
        needs=[own, *([disk(first.host)] if how in (deaths.VANISHED, deaths.CANNOT_LOG) else [])],
        culprits={"daemon": [first.subject]},
        evidence=[*first.evidence, *(last.evidence if count > 1 else ())],
        alternatives=alternatives,
        ruled_out={} if how == deaths.VANISHED else {"daemon_hung": "The master did not kill it for not responding."},
        advice=_steps(first, how, reason, uncaught),
    )
    if count == 1 and first.subject == "collector":  # if it stays down, the outage is the incident
        finding.layer, finding.started_within = Layer.MATCHMAKING, deaths.SAME_DEATH
    return Crashes(finding, how, reason)


def _steps(death: Death, how: str, reason: str, uncaught: bool) -> list[str]:
    daemon, where = death.subject.partition("@")[0], f"On {death.host}" if death.host else "On its host"
    if how == deaths.SIGKILL:
        step = (
            "look for the OOM killer, since its master did not send that SIGKILL: `journalctl -k | grep -i 'killed "
            "proc'`."
        )
    elif how == deaths.VANISHED:
        step = (
            "check `uptime` for a reboot, `journalctl -k` for the OOM killer, and `df $(condor_config_val LOG)`: "
            "a daemon that cannot write its log cannot say why it stops."
        )
    elif uncaught:
        step = f"compare `Max address space` in /proc/PID/limits with the {daemon}'s size, and check `free -m`."
    elif setting := _SETTING.search(reason):
        step = f"mend the setting that the error names: `condor_config_val -v {setting[0]}` shows where it is set."
    elif reason:
        step = f"mend what the fatal error names: {reason}"
    elif how == deaths.NOT_STARTED:
        step = f"restore the program that `condor_config_val {quote(daemon.upper())}` names, and its permissions."
    else:
        return []
    if daemon == "master":
        return [f"{where}, {step}"]
    name = quote(death.subject.rpartition("@")[2].upper())
    return [
        f"{where}, {step}",
        f"Then `condor_on -daemon {name}` there starts it without waiting for the master's delay.",
    ]


def _from_ads(view: View) -> Iterator[Finding]:
    """Ads do not say why a daemon restarted, so it takes more restarts than an administrator would order."""
    for ad_type, daemon in AD_TYPES.items():
        for ads in view.ads(ad_type):
            if any(same_host(log.host, ads.host) for log in view.logs("master", daemon)):
                continue
            starts = [
                (int(now), after)
                for before, after in pairwise(ads.between(view.since))
                if (now := after.daemon_started) and now > (before.daemon_started or now)
            ]
            count = int(view.thresholds["restarts_in_ads"])
            if len(starts) < count:
                continue
            sample_at = dict(starts)
            series = Series.of(sample_at)
            for span in spans_of_events(
                series, gap=deaths.STREAK_GAP, through=ads.samples[-1].last_served, count=count
            ):
                yield Finding(
                    kind=KIND,
                    host=ads.host,
                    subject=daemon,
                    started=span.started,
                    detected=sample_at[span.detected].first_served,
                    last_seen=span.last_seen,
                    ended=span.ended,
                    severity="warning",
                    confidence="low",
                    summary=f"The {daemon} restarted at least {plural(span.events.total(), 'time')} in "
                    f"{duration(span.last_seen - span.started)}. Its ads do not say why; its MasterLog does.",
                    layer=Layer.DAEMON,
                    breaks=[Component(ads.host, daemon)],
                    needs=[Component(ads.host, daemon)],
                    culprits={"daemon": [daemon]},
                    evidence=attributes(ads, sample_at[span.last_seen], "DaemonStartTime"),
                    alternatives=["out_of_memory", "daemon_hung"],
                )


def blind_spots(view: View) -> Mapping[str, str]:
    if view.logs("master"):
        return {}
    return {KIND: "Without a MasterLog, a daemon that is killed cannot be told from one that was restarted."}


def _same_mistake(first: Crashes, other: Crashes) -> bool:
    """Daemons that give up at the same moment have read the same configuration or met the same broken installation."""
    alike = first.finding.host == other.finding.host and first.how == other.how
    together = other.finding.started - first.finding.started <= TOGETHER
    return alike and together and first.how.startswith(("exited", deaths.NOT_STARTED))


def _orphaned(first: Crashes, other: Crashes) -> bool:
    """The shared port of a master that died still holds the port, so the next one fails."""
    one, another = first.finding, other.finding
    return (one.subject, another.subject) == CARRIERS and one.host == another.host and one.overlaps(another, TOGETHER)


def _rolled_out(first: Crashes, other: Crashes) -> bool:
    """One bad setting or release kills the same daemon in the same way on many hosts."""
    one, another = first.finding, other.finding
    alike = (one.subject, first.how, first.reason) == (another.subject, other.how, other.reason)
    telling = bool(first.reason) or one.subject not in (*SERVERS, *CARRIERS)
    return one.host != another.host and alike and telling and another.started - one.started <= deaths.STREAK_GAP


RUNBOOK = Runbook(
    kind=KIND,
    title="A daemon crashes",
    meaning="A daemon stopped without being told to. Its master starts it again after 10 s, and waits longer after "
    "each further crash, up to an hour. Commands that need it fail meanwhile. One crash is a warning; three are "
    "critical.",
    signs="In MasterLog, a daemon that died of a signal, exited with an error or could not be started, with no order "
    "to stop before it. Without MasterLog: a fatal error, a stack dump or a new banner with no exit in the daemon's "
    "own log, or four changes of DaemonStartTime in its ads.",
    look_alikes="A full disk, a corrupt queue log and a lack of descriptors or memory also kill daemons, and are "
    "reported in its place. Exit status 0 or 99, and any exit after the master's own signal, is an ordered stop.",
    advice=(
        Advice("Read the daemon's own log just before the exit: the last ERROR line or stack dump is the reason."),
        Advice("If it began with an upgrade or a change of configuration, undo that first."),
        Advice(
            "If the schedd dies at the same job each time, remove or hold that job as soon as the schedd is up. "
            "For a signal, keep the core file in LOG and report the stack dump with `condor_version`."
        ),
        Advice("Once it is mended, `condor_on -daemon NAME` starts the daemon without waiting for the master's delay."),
    ),
    do_not="Do not delete its files in SPOOL to get it started: they hold the queue and the priorities.",
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Daemon exits", "reaped", "master"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*OF_DEATHS, *AD_TYPES),
    consults=deaths.SIGNATURES,
    attributes=dict.fromkeys(AD_TYPES, ("DaemonStartTime",)),
    thresholds={"crashes_for_critical": 3, "restarts_in_ads": 4},
    lookback=LONGEST_BACKOFF,
    every=60,
    blind_spots=blind_spots,
)

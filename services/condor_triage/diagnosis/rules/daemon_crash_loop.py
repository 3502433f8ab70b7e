"""A daemon dies, once or again and again."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from condor_triage.diagnosis.evidence import attributes, duration, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths
from condor_triage.diagnosis.joins.blame import caused_by, was_target
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.spans.spells import spells
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.incident import Severity

KIND = "daemon_crash_loop"
AD_TYPES = {"Scheduler": "schedd", "Negotiator": "negotiator"}
TOGETHER = 5
CENTRAL = ("schedd", "collector", "negotiator")


def find(view: View) -> Iterator[Finding]:
    crashes = [death for death in deaths.deaths(view) if death.how != deaths.HUNG]
    by_host: dict[str, list[Finding]] = defaultdict(list)
    for streak in deaths.streaks(view, crashes):
        by_host[streak.deaths[0].host].append(_from_logs(view, streak))
    for findings in by_host.values():
        for finding in findings:
            finding.culprits["daemon"] += [other.subject for other in findings if _same_mistake(finding, other)]
        yield from findings
    yield from _from_ads(view)


def _from_logs(view: View, streak: deaths.Streak) -> Finding:
    first, last, count = streak.deaths[0], streak.deaths[-1], len(streak.deaths)
    [how, *_] = worst(Counter(death.how for death in streak.deaths))
    reasons = worst(Counter(death.reason for death in streak.deaths))
    what = f"{how}: {reasons[0]}" if reasons else how
    if count == 1:
        summary = f"The {first.subject} crashed once. It {what.rstrip('.')}."
    else:
        summary = (
            f"The {first.subject} crashed {plural(count, 'time')} in {duration(last.time - first.time)}. "
            f"It {what.rstrip('.')}."
        )
    unexplained = {deaths.SIGKILL: ["out_of_memory"], deaths.VANISHED: ["out_of_memory", "disk_full"]}
    uncaught = any(death.uncaught for death in streak.deaths)
    alternatives = ["out_of_memory"] if uncaught else unexplained.get(how, [])
    if uncaught:
        summary += " The stack dump shows an uncaught C++ exception, which is most often a failed allocation."
    severity: Severity = "critical" if count >= view.thresholds["crashes_for_critical"] else "warning"
    if (
        count == 1
        and how == deaths.VANISHED
        and not (first.subject == "master" and view.logs(*CENTRAL, host=first.host))
    ):
        severity = "info"  # as likely a piece missing from the log, or an execute node that was reset
    return Finding(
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
        culprits={"daemon": [first.subject]},
        evidence=[*first.evidence, *(last.evidence if count > 1 else ())],
        alternatives=alternatives,
        ruled_out={} if how == deaths.VANISHED else {"daemon_hung": "The master did not kill it for not responding."},
        advice=_first_steps(how, bool(reasons), uncaught),
        facts={"how": how, "crashes": str(count), "reason": reasons[0] if reasons else ""},
    )


def _first_steps(how: str, gave_reason: bool, uncaught: bool) -> list[str]:
    if how == deaths.SIGKILL:
        return [
            "Its master did not send that SIGKILL. Look for the OOM killer: `journalctl -k | grep -i 'killed proc'`."
        ]
    if how == deaths.VANISHED:
        return [
            "Check `uptime` for a reboot, `journalctl -k` for the OOM killer, and `df $(condor_config_val LOG)`: "
            "a daemon that cannot write its log cannot say why it stops."
        ]
    if uncaught:
        return ["Compare `Max address space` in /proc/PID/limits with the daemon's size, and check `free -m`."]
    if gave_reason:
        return ["Mend what the fatal error names. For a setting, `condor_config_val -v NAME` shows where it is set."]
    return []


def _from_ads(view: View) -> Iterator[Finding]:
    """Ads do not say why a daemon restarted, so it takes more restarts than an administrator would order."""
    for ad_type, daemon in AD_TYPES.items():
        for ads in view.ads(ad_type):
            starts = [
                (int(now), after)
                for before, after in pairwise(ads.between(view.since))
                if (now := after.number("DaemonStartTime")) and now > (before.number("DaemonStartTime") or now)
            ]
            count = int(view.thresholds["restarts_in_ads"])
            if len(starts) < count or any(same_host(log.host, ads.host) for log in view.logs("master", daemon)):
                continue
            sample_at = dict(starts)
            series = Series(sorted(sample_at), [1] * len(sample_at))
            for spell in spells(series, gap=deaths.STREAK_GAP, through=ads.samples[-1].last_served, count=count):
                yield Finding(
                    kind=KIND,
                    host=ads.host,
                    subject=daemon,
                    started=spell.started,
                    detected=sample_at[spell.detected].first_served,
                    last_seen=spell.last_seen,
                    ended=spell.ended,
                    severity="warning",
                    confidence="low",
                    summary=f"The {daemon} restarted at least {plural(spell.events.total(), 'time')} in "
                    f"{duration(spell.last_seen - spell.started)}. Its ads do not say why; its MasterLog does.",
                    culprits={"daemon": [daemon]},
                    evidence=attributes(ads, sample_at[spell.last_seen], "DaemonStartTime"),
                    alternatives=["out_of_memory", "daemon_hung"],
                )


def blind_spots(view: View) -> Mapping[str, str]:
    if view.logs("master"):
        return {}
    return {KIND: "Without a MasterLog, a daemon that is killed cannot be told from one that was restarted."}


def _same_mistake(one: Finding, other: Finding) -> bool:
    """Daemons that give up at the same moment have read the same configuration or met the same broken installation."""
    how = one.facts.get("how", "")
    alike = one.subject != other.subject and how == other.facts.get("how")
    return alike and how.startswith(("exited", "could not")) and abs(one.started - other.started) <= TOGETHER


def _rolled_out(first: Finding, other: Finding) -> bool:
    """One bad setting or release kills the same daemon in the same way on many hosts."""
    alike = all(first.facts.get(fact) == other.facts.get(fact) for fact in ("how", "reason"))
    telling = first.facts.get("reason") or (first.facts and first.subject not in CENTRAL)
    close = other.started - first.started <= deaths.STREAK_GAP
    return bool(first.host != other.host and first.subject == other.subject and alike and telling and close)


def _stayed_down(crash: Finding, _effect: Finding) -> bool:
    """One crash of the collector that is followed by a long outage is reported as that outage."""
    return crash.subject in ("shared_port", "master") or (
        crash.subject == "collector" and crash.facts.get("crashes") != "1"
    )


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
        Advice('Read the daemon\'s own log just before the exit: the last `ERROR "..."` or stack dump is the reason.'),
        Advice("If it began with an upgrade or a change of configuration, undo that first."),
        Advice(
            "If the schedd dies at the same job each time, remove or hold that job as soon as the schedd is up. "
            "For a signal, keep the core file in LOG and report the stack dump with `condor_version`."
        ),
        Advice("Once it is mended, `condor_on -daemon NAME` starts the daemon without waiting for the master's delay."),
    ),
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Daemon exits", "reaped", "master"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*deaths.SIGNS, *AD_TYPES),
    consults=deaths.SIGNATURES,
    attributes=dict.fromkeys(AD_TYPES, ("DaemonStartTime",)),
    thresholds={"crashes_for_critical": 3, "restarts_in_ads": 4},
    lookback=deaths.LONGEST_BACKOFF,
    every=120,
    consequences=(
        Consequence(KIND, KIND, "host", lead=5, when=caused_by("master", "shared_port")),
        Consequence(KIND, KIND, "host", lead=0, lag=deaths.LONGEST_BACKOFF, when=_same_mistake),
        Consequence(KIND, KIND, "pool", lead=0, lag=deaths.STREAK_GAP, when=_rolled_out),
        Consequence(KIND, "collector_unreachable", "pool", when=_stayed_down),
        Consequence(
            KIND, "negotiator_stalled", "host", lead=330, when=caused_by("negotiator", "master", "shared_port")
        ),
        Consequence(KIND, "schedd_blocked_on_filesystem", lead=330),
        Consequence(KIND, "schedd_overloaded"),
        Consequence(KIND, "slow_negotiation", "pool", when=caused_by("schedd", "collector", "shared_port")),
        Consequence(KIND, "shared_port_saturated", "host", when=was_target),
        Consequence(KIND, "shadow_exception_storm", "host", when=caused_by("schedd", "startd", "master")),
        Consequence(KIND, "execute_nodes_lost", "host", when=caused_by("startd", "master", "collector")),
        Consequence(KIND, "ccb_failures", "pool", when=caused_by("collector")),
    ),
    blind_spots=blind_spots,
)

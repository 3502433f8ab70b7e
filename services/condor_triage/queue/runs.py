"""Jobs that run, run again and again, or are over."""

import signal
from collections.abc import Mapping

from condor_triage.diagnosis.evidence import duration
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import Answer
from condor_triage.queue.ads import Ad, flag, job_id, text, time_of, whole
from condor_triage.queue.event_log import LoggedJob
from condor_triage.queue.expressions import amount
from condor_triage.queue.groups import REMOVED, RUNNING, Group, restarts_often
from condor_triage.queue.held import hold_of
from condor_triage.queue.wording import listed, quantity, short, times

SETTLED_RUN = 3600
"""A run that has lasted this long is no part of a loop."""
MAX_EVENTS = 20
_EXIT_CODES = {126: "its program is not executable", 127: "a command was not found", 137: "something in it was killed"}
_SIGNALS = {number.value: number.name for number in signal.Signals}


def timeline(group: Group, logged: Mapping[str, LoggedJob]) -> list[Evidence]:
    """Of the group's first job."""
    job, name = group.job, f"Job {job_id(group.job)}"
    if known := logged.get(job_id(job)):
        events = known.events[:1] + known.events[1:][-MAX_EVENTS:]
        return [group.fact(f"{name} {event.words}", "line", event.at, event.path) for event in events]
    starts, node = whole(job, "numjobstarts"), _node(job)
    steps = [(time_of(job, "qdate"), "was submitted")]
    if starts > 1:
        steps.append((time_of(job, "jobstartdate"), "first started"))
        steps.append((time_of(job, "lastvacatetime"), f"last lost its slot{_because(job, 'vacatereason')}"))
    if node:
        steps.append((time_of(job, "jobcurrentstartdate"), f"{'last ' * (starts > 1)}started on {node}"))
    if ending := _ending(job):
        steps.append((time_of(job, "completiondate"), ending))
    return [
        group.fact(f"{name} {words}", "measurement", at) for at, words in sorted(steps, key=lambda step: step[0]) if at
    ]


def is_restarting(group: Group) -> bool:
    settled = group.status == RUNNING and 0 < group.since < group.now - SETTLED_RUN
    return restarts_often(group.job) and not settled


def restarting(group: Group, slots_now: int | None) -> Answer:
    job = group.job
    starts, attempts, exits = map(group.most, ("numjobstarts", "numshadowstarts", "numjobcompletions"))
    count = f"{group.verb('has', 'have each')} been started {'up to ' * (group.count > 1)}"
    if exits >= 2:
        cause, how = "exits", f"{times(starts)}: it {_ending(job) or 'exits'}, and its policy queues it again"
        advice = [
            "See its error file, and `on_exit_remove`, `retry_until` and `max_retries` in the submit file.",
            f"Stop the loop meanwhile: {group.command('condor_hold')}.",
        ]
    elif whole(job, "numholds") >= 2:
        cause, how = "holds", f"{times(max(starts, attempts))}: {hold_of(job, 'last').words}, and it is released again"
        how += _because(job, "lastholdreason")
        advice = [f"{hold_of(job, 'last').mend}. `periodic_release` only repeats the failure."]
    elif attempts > 2 * starts:
        cause, how = "starts fail", f"{times(attempts)}, but got to run {times(starts)}{_because(job, 'vacatereason')}"
        advice = [f"Its starts fail before it runs: see `grep -F '({job_id(job)})' $(condor_config_val SHADOW_LOG)`."]
    else:
        cause, how = "evictions", f"{times(starts)}, and evicted each time{_because(job, 'vacatereason')}"
        advice = ["Make the job shorter, or let it save its progress with `checkpoint_exit_code`."]
    evidence = group.shown("numjobstarts", "numshadowstarts", "numjobcompletions", "onexitremove", "periodicrelease")
    summary = f"{group.name} {count}{how}."
    return group.answer("restarting", summary, slots_now=slots_now, evidence=evidence, advice=advice, cause=cause)


def running(group: Group) -> Answer:
    nodes = listed(dict.fromkeys(filter(None, map(_node, group.ads))))
    started = (
        f" for {'up to ' * (group.count > 1)}{duration(group.now - group.since)}" if 0 < group.since < group.now else ""
    )
    summary = f"{group.name} {group.verb('has', 'have')} been running{started}{f' on {nodes}' if nodes else ''}."
    used, evidence = amount(group.job, "memoryusage"), []
    if used is not None and group.asks("memory"):
        words = f"uses {quantity('memory', used)}, and asked for {quantity('memory', group.asks('memory'))}"
        evidence = [group.fact(f"Job {job_id(group.job)} {words}")]
    return group.answer("running", summary, evidence=evidence)


def over(group: Group) -> Answer:
    job = group.job
    where = f" on {node}" if group.count == 1 and (node := _node(job)) else ""
    if group.status == REMOVED:
        summary = f"{group.name} {group.verb('was', 'were')} removed{_because(job, 'removereason')}."
        for prefix in ("", "last"):
            if f"{prefix}holdreason" in job:
                summary += (
                    f" It had been held because {hold_of(job, prefix).words}{_because(job, f'{prefix}holdreason')}."
                )
                break
        return group.answer("removed", summary)
    code = whole(job, "exitcode")
    if not _signal(job) and code == whole(job, "jobsuccessexitcode", whole(job, "successexitcode")):
        return group.answer("finished", f"{group.name} finished{where} with exit code {code}.")
    hint = f", which usually means that {_EXIT_CODES[code]}" if code in _EXIT_CODES and not _signal(job) else ""
    errors = text(job, "err")
    advice = (
        f"See what it wrote to {short(errors)}."
        if errors not in ("", "/dev/null")
        else ("Look at its error file; if it has none, submit it with `error = FILE`.")
    )
    return group.answer(
        "failed", f"{group.name} failed{where}: {group.verb('it', 'each')} {_ending(job)}{hint}.", advice=[advice]
    )


def _signal(job: Ad) -> int:
    return whole(job, "exitsignal") if flag(job, "exitbysignal") or "exitcode" not in job else 0


def _ending(job: Ad) -> str:
    if number := _signal(job):
        return f"was killed by signal {number}" + (f" ({_SIGNALS[number]})" if number in _SIGNALS else "")
    return f"exited with code {whole(job, 'exitcode')}" if "exitcode" in job else ""


def _node(job: Ad) -> str:
    return (text(job, "remotehost") or text(job, "lastremotehost")).rpartition("@")[2]


def _because(job: Ad, key: str) -> str:
    return f' ("{short(reason, 300)}")' if (reason := text(job, key).strip()) else ""

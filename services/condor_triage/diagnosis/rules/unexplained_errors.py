"""What is new here? Errors that no rule explains, one finding for each wording."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from condor_triage.diagnosis.evidence import duration, lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.daemons import LONG_LIVED, STARTING_UP, VERSION
from condor_triage.diagnosis.signatures.known_noise import is_news
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.diagnosis.timeline.series import MAX_ROWS, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import MAX_BATCH_SPAN, UNMATCHED_ERROR

KIND = "unexplained_errors"
OTHERS = "other wordings"
RECONFIGURED = Signature("reconfigured", "Got SIGHUP.", "Got SIGHUP.  Re-reading config files.", "", LONG_LIVED)
CHANGE_WITHIN = 3600
_PLACEHOLDER = re.compile(r"<(?:address|slot|path|name|n)>|\s+")


class Sighting(NamedTuple):
    time: int
    host: str
    log_name: str
    repeats: int


def find(view: View) -> Iterator[Finding]:
    known = {finding.subject: finding for finding in sorted(view.previous, key=lambda finding: finding.last_seen)}
    logs = {(log.host, log.name): log for log in view.logs() if log[UNMATCHED_ERROR]}
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    for log in logs.values():
        errors = log[UNMATCHED_ERROR].between(view.since)
        templates = errors.column("template")
        news = set(filter(is_news, set(templates)))
        for time, repeats, template in compress(
            zip(errors.times, errors.counts, templates, strict=True), map(news.__contains__, templates)
        ):
            sightings[f"{log.daemon}: {template}"].append(Sighting(time, log.host, log.name, repeats))
    # The earliest keep their place, so that a flood of wordings cannot push the first one out.
    ranked = sorted(sightings, key=lambda subject: (subject not in known, min(sightings[subject]).time, subject))
    room = max(int(view.thresholds["wordings"]), 1)
    if len(ranked) > room:
        sightings[OTHERS] = [sighting for subject in ranked[room:] for sighting in sightings.pop(subject)]
    settled = max((_settled(log[UNMATCHED_ERROR]) for log in logs.values()), default=0)
    for subject, seen in sightings.items():
        yield _finding(subject, sorted(seen), known.pop(subject, None), settled, logs, view)
    yield from known.values()


def _settled(errors: Series) -> int:
    """Rows before this time may soon be dropped, so their count is carried in the finding."""
    return max(
        errors.times[-1] - HORIZON + 2 * MAX_BATCH_SPAN,
        errors.times[-MAX_ROWS // 2] if len(errors.times) > MAX_ROWS // 2 else 0,
    )


def _finding(
    subject: str, seen: list[Sighting], old: Finding | None, settled: int, logs: dict[tuple[str, str], Log], view: View
) -> Finding:
    first, hosts = seen[0], {sighting.host for sighting in seen}
    carried, counted_until = (int(old.facts["carried"]), int(old.facts["counted_until"])) if old else (0, 0)
    count = carried + sum(sighting.repeats for sighting in seen if sighting.time >= counted_until)
    settled = max(settled, counted_until)
    carried += sum(sighting.repeats for sighting in seen if counted_until <= sighting.time < settled)
    if old and old.started < counted_until:
        host, started, change, evidence = old.host, old.started, old.facts["change"], old.evidence
    else:
        log = logs[first.host, first.log_name]
        change, changes = _change_before(view, log, first.time)
        host, started, evidence = first.host, first.time, [*_example(log, subject, first.time), *changes]
    daemon, _, template = subject.partition(": ")
    what = f'The {daemon} logged "{template}"' if template else "Errors of still other wordings were logged"
    where = f" on {len(hosts):,} hosts" if len(hosts) > 1 else ""
    return Finding(
        kind=KIND,
        host=host,
        subject=subject,
        started=started,
        detected=started,
        last_seen=seen[-1].time,
        ended=seen[-1].time,
        severity="info",
        confidence="low",
        summary=f"{what} {plural(count, 'time')}{where}{change}.",
        evidence=evidence,
        facts={"carried": str(carried), "counted_until": str(settled), "change": change},
    )


def _example(log: Log, subject: str, since: int) -> list[Evidence]:
    """The first kept line that has the template's words."""
    words = _PLACEHOLDER.split(subject.partition(": ")[2])[:-1] or [subject.partition(": ")[2]]
    errors = log[UNMATCHED_ERROR].between(since)
    errors.lines = [line for line in errors.lines if all(word in line.sample.text for word in words)]
    return lines(log, errors)


def _change_before(view: View, own: Log, time: int) -> tuple[str, list[Evidence]]:
    """The host's last upgrade within the hour, or else its last restart or reconfiguration."""
    changes = []
    for log in view.logs(*LONG_LIVED, host=own.host):
        versions = log[VERSION].between(0, time)
        numbers = versions.column("value")
        found = [(False, STARTING_UP, "started"), (False, RECONFIGURED, "was reconfigured")]
        if len(numbers) > 1 and numbers[-2] != numbers[-1]:
            found.append((True, VERSION, f"went from version {numbers[-2]} to {numbers[-1]}"))
        for upgrade, signature, what in found:
            if (at := log[signature].last_time(time)) is not None and time - at <= CHANGE_WITHIN:
                words = f", first {duration(time - at)} after the {log.subject} {what}"
                changes.append(((upgrade, log is own, at, words), lines(log, log[signature].between(at, at))))
    if not changes:
        return "", []
    rank, evidence = max(changes, key=lambda change: change[0])
    return rank[-1], evidence


RUNBOOK = Runbook(
    kind=KIND,
    title="Errors that no rule explains",
    meaning="A lead, not a diagnosis: lines that look like errors and that no rule reads, grouped by their wording "
    "without its numbers, names and paths. It notifies nobody by default.",
    signs="Words such as `error`, `failed` or `cannot` in any log. Each wording is listed with its count, its first "
    "time, and the upgrade, restart or reconfiguration in the hour before that. After three quiet hours it is new "
    "again.",
    look_alikes="What healthy pools write, and what only follows a line that a rule reads, is left out.",
    advice=(
        Advice("If it began just after a change, compare with the configuration or the release before it."),
        Advice("To be told when it comes again, make it a site rule: `[rules.signatures.NAME]` in the settings."),
    ),
    checked="23.9.6 daemons",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(UNMATCHED_ERROR,),
    consults=(STARTING_UP, RECONFIGURED, VERSION),
    thresholds={"wordings": 25},
    lookback=HORIZON + MAX_BATCH_SPAN,
    every=120,
)

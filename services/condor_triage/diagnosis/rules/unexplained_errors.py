"""What has no diagnosis? Errors that no rule knows, and failures that stayed under their rule's threshold."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import compress, repeat
from typing import NamedTuple

from condor_triage.diagnosis.doubt import set_aside
from condor_triage.diagnosis.evidence import duration, line_at, lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.changes import RECONFIGURED
from condor_triage.diagnosis.joins.lives import stops
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.daemons import LONG_LIVED, STARTING_UP, VERSION
from condor_triage.diagnosis.signatures.exits import REAPED
from condor_triage.diagnosis.signatures.known_noise import is_news, is_routine
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.diagnosis.timeline.series import END_OF_TIME, MAX_ROWS, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.logs.templates import looks_like_error, template_of
from condor_triage.logs.user_text import before_reason
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import DOUBTED, MAX_BATCH_SPAN, UNMATCHED_ERROR

KIND = "unexplained_errors"
OTHERS = "other wordings"
CHANGE_WITHIN = 3600
AROUND_AN_INCIDENT = 600
AFTER_A_STOP = 120
UNSETTLED = HORIZON - 2 * MAX_BATCH_SPAN
_MISHAP = re.compile(
    r"on hold|Hold state|REFUSED|[Tt]ime(?:d )?out|no longer|died |Stack dump|slow DNS|dropping |No more jobs can"
)
_PLACEHOLDER = re.compile(r"<(?:address|slot|path|name|n)>|\s+")


class Sighting(NamedTuple):
    time: int
    host: str
    log_name: str
    repeats: int


def find(view: View) -> Iterator[Finding]:
    """A subject is `daemon: template` for an unknown error, and `daemon/series` for a known line."""
    known = {finding.subject: finding for finding in sorted(view.previous, key=lambda finding: finding.last_seen)}
    logs = {(log.host, log.name): log for log in view.logs()}
    sightings = _unknown_errors(view, known) | _known_failures(view)
    settled = max((_settled(log[UNMATCHED_ERROR]) for log in logs.values() if log[UNMATCHED_ERROR]), default=0)
    settled = max(settled, min(view.timeline.now, max((log.through for log in logs.values()), default=0)) - UNSETTLED)
    for subject, seen in sightings.items():
        yield _finding(subject, sorted(seen), known.pop(subject, None), settled, logs, view)
    # A known line that is no longer listed, and still there, has since been accounted for.
    yield from (old for old in known.values() if not _series_of(old.subject) or old.last_seen < settled)


def _unknown_errors(view: View, known: dict[str, Finding]) -> dict[str, list[Sighting]]:
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    for log in view.logs():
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
    return sightings


def _known_failures(view: View) -> dict[str, list[Sighting]]:
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    stopped = cache(lambda: _times_of_stops(view))
    unaccounted = cache(lambda name: _unaccounted_times(view, name, stopped()))
    for log in view.logs():
        doubted = {DOUBTED + name for name in set_aside(log).keys() & _failures().keys()}
        for name in sorted(log.series.keys() & _failures().keys() | doubted):
            for start, end in unaccounted(name.removeprefix(DOUBTED)):
                if rows := log[name].between(start, end):
                    seen = map(Sighting, rows.times, repeat(log.host), repeat(log.name), rows.counts)
                    sightings[f"{log.daemon}/{name}"] += seen
    return sightings


def _times_of_stops(view: View) -> list[tuple[int, int]]:
    return [
        (stop.asked, (stop.back or stop.exited or stop.asked) + AFTER_A_STOP)
        for stop in stops(view)
        if not view.is_execute_node(stop.host)  # some node of a large pool is always being restarted
    ]


def _unaccounted_times(view: View, name: str, stopped: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The window, less the times of alarms, of ordered stops, and of what the rules that read this signature found."""
    accounted = [
        (finding.started - AROUND_AN_INCIDENT, finding.until + AROUND_AN_INCIDENT)
        for rule, ledger in view.ledgers.items()
        for finding in ledger.findings
        if finding.severity != "info" or rule in _failures()[name]
    ]
    times, start = [], view.since
    for first, last in sorted(accounted + stopped):
        times.append((start, first - 1))
        start = max(start, last + 1)
    return [(first, last) for first, last in (*times, (start, END_OF_TIME)) if first <= last]


@cache
def _failures() -> dict[str, set[str]]:
    """The signatures that set a rule off and whose words tell of a failure, each with the rules that read it."""
    from condor_triage.diagnosis.catalogue import built_in  # which imports this module

    rules = [rule for rule in built_in().rules if rule.name != KIND]
    triggers = [trigger for rule in rules for trigger in rule.triggers if isinstance(trigger, Signature)]
    names = {each.name for each in triggers if _tells_of_failure(each.example)} - {REAPED[0].name}  # also in good order
    return {name: {rule.name for rule in rules if any(each.name == name for each in rule.signatures)} for name in names}


def _tells_of_failure(message: str) -> bool:
    by_order = "(by user " in message
    return (
        not by_order
        and not is_routine(template_of(message))
        and (looks_like_error(f" {message}") or bool(_MISHAP.search(message)))
    )


def _series_of(subject: str) -> str:
    """Empty for an unknown error."""
    return subject.partition(" ")[0].partition("/")[2]


def _settled(errors: Series) -> int:
    """Rows before this time may soon be dropped, so their count is carried in the finding."""
    return max(
        errors.times[-1] - UNSETTLED,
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
        change, changes = ("", []) if _series_of(subject) else _change_before(view, log, first.time)
        host, started, evidence = first.host, first.time, [*_example(log, subject, first.time), *changes]
    how_often = plural(count, "time") + (f" on {len(hosts):,} hosts" if len(hosts) > 1 else "")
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
        summary=_summary(subject, evidence, how_often, change),
        evidence=evidence,
        facts={"carried": str(carried), "counted_until": str(settled), "change": change},
    )


def _summary(subject: str, evidence: list[Evidence], how_often: str, change: str) -> str:
    if subject == OTHERS:
        return f"Errors of still other wordings were logged {how_often}{change}."
    if not (name := _series_of(subject)):
        daemon, _, template = subject.partition(": ")
        return f'The {daemon} logged "{template}" {how_often}{change}.'
    daemon, words = subject.partition("/")[0], name.removeprefix(DOUBTED).replace("_", " ")
    if name.startswith(DOUBTED):
        where = "where a user could have written it, and nothing bears it out"
        return f'The {daemon} logged "{words}" {how_often} {where}.'
    wording = template_of(before_reason(evidence[0].text)) if evidence else words
    return f'Too little for a diagnosis: the {daemon} logged "{wording}" {how_often}.'


def _example(log: Log, subject: str, since: int) -> list[Evidence]:
    """The first kept line of the series, or the first that has the template's words."""
    if name := _series_of(subject):
        return lines(log, log[name].between(since - since % 60))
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
                changes.append(((upgrade, log is own, at, words), line_at(log, log[signature], at)))
    if not changes:
        return "", []
    rank, evidence = max(changes, key=lambda change: change[0])
    return rank[-1], evidence


RUNBOOK = Runbook(
    kind=KIND,
    title="Errors that no rule explains",
    meaning="A lead, not a diagnosis: lines that look like errors and that no rule reads, grouped by their wording "
    "without its numbers, names and paths. Also failures that a rule knows, but too few for its diagnosis, and "
    "lines that a user could have written and that nothing bears out. It notifies nobody by default.",
    signs="Words such as `error`, `failed` or `cannot` in any log. Each wording is listed with its count, its first "
    "time, and the upgrade, restart or reconfiguration in the hour before that. After three quiet hours it is new "
    "again.",
    look_alikes="What healthy pools write, and what only follows a line that a rule reads, is left out.",
    advice=(
        Advice("If it began just after a change, compare with the configuration or the release before it."),
        Advice("To be told when it comes again, make it a site rule: `[rules.signatures.NAME]` in the settings."),
    ),
    checked="23.9.6 and 25.14.1 daemons",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    consults=(STARTING_UP, RECONFIGURED, VERSION),
    thresholds={"wordings": 25},
    lookback=HORIZON + MAX_BATCH_SPAN,
    every=120,
)

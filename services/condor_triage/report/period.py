"""Writes a period up, for people who were not there, as text, Markdown or HTML."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from urllib.parse import quote

from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.oncall.names import listed
from condor_triage.oncall.period import Cause, ListedIncident, Period
from condor_triage.report import html, markdown
from condor_triage.report.text import WIDTH, printable
from condor_triage.report.wrapping import wrapped

AVAILABILITY = (
    "Availability is the share of the observed time in which no critical incident was open, false alarms"
    " aside. Planned maintenance and time not observed count neither way."
)
UNKNOWN = "-"


@dataclass(frozen=True)
class Entry:
    headline: str
    facts: str
    text: str
    link: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    table: Sequence[Sequence[str]] = ()
    """The first row is the heading."""
    entries: Sequence[Entry] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Document:
    title: str
    verdict: str
    warnings: list[str]
    sections: list[Section] = field(default_factory=list)

    def as_text(self) -> str:
        blocks = [
            [self.title, *wrapped(self.verdict, WIDTH)],
            *(wrapped(f"Warning: {it}", WIDTH) for it in self.warnings),
        ]
        for section in self.sections:
            cells = [list(map(printable, row)) for row in section.table]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            lines = [section.title, *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)]
            for entry in section.entries:
                lines += [
                    f"  {printable(entry.headline)}",
                    *wrapped(entry.facts, WIDTH, "    "),
                    *wrapped(entry.text, WIDTH, "    "),
                ]
            blocks.append(lines + [line for remark in section.remarks for line in wrapped(remark, WIDTH, "  ")])
        return "\n\n".join("\n".join(block) for block in blocks)

    def as_markdown(self, zone: tzinfo) -> str:
        return markdown.page("period.md", zone, document=self)

    def as_html(self, zone: tzinfo) -> str:
        return html.page("period.html", zone, document=self)


def document_of(period: Period, zone: tzinfo, links_under: str = "") -> Document:
    """An incident's link is `links_under` and its id."""
    since, until = period.since.astimezone(zone), period.until.astimezone(zone)
    sections = [section for section in _sections(period, zone, links_under) if section.table[1:] or section.entries]
    return Document(
        f"HTCondor from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M %Z}",
        _verdict(period),
        period.warnings,
        [*sections, *_responses(period)],
    )


def _verdict(period: Period) -> str:
    total = sum(period.counts.values())
    counts = ", ".join(f"{count:,} {severity}" for severity, count in period.counts.items())
    words = [f"{plural(total, 'incident')}: {counts}." if total else "No incident."]
    if period.still_open:
        words.append(f"Still open: {period.still_open:,}.")
    if unseen := [pool.pool for pool in period.pools if pool.not_observed_seconds > pool.observed_seconds / 100]:
        words.append(f"Not observed all the time: {listed(unseen)}.")
    elif not period.pools:
        words.append("No pool was observed, so this is no all-clear.")
    if period.unexplained:
        words.append(f"Errors without a diagnosis: {period.unexplained:,}.")
    return " ".join(words)


def _sections(period: Period, zone: tzinfo, links_under: str) -> Iterator[Section]:
    def stamp(time: datetime) -> str:
        return f"{time.astimezone(zone):%Y-%m-%d %H:%M}"

    def link(incident_id: str) -> str:
        return links_under and links_under + quote(incident_id, safe="")

    def entry(item: ListedIncident) -> Entry:
        place = item.pool + (f", {item.host}" if item.host not in ("", item.pool) else "")
        course = f"for {duration(item.seconds)}" if item.ended_at else "and still open"
        facts = [f"{stamp(item.started_at)} {course}", item.severity, item.verdict, f"incident {item.id}"]
        return Entry(
            f"{item.title or item.kind} in {place}", ", ".join(filter(None, facts)), item.summary, link(item.id)
        )

    def incidents(title: str, info: bool) -> Section:
        shown = sorted((it for it in period.incidents if (it.severity == "info") == info), key=lambda it: it.started_at)
        total = sum(count for severity, count in period.counts.items() if (severity == "info") == info)
        more = f"These are the worst {len(shown)} of {total:,}; `condor-triage incidents --since` lists them all."
        return Section(title, entries=list(map(entry, shown)), remarks=[more] * (total > len(shown)))

    yield Section(
        "Availability",
        [
            ("Pool", "Available", "Down", "Planned", "Not observed", "Incidents"),
            *(
                (
                    pool.pool,
                    _percentage(pool.availability),
                    *map(_time, (pool.down_seconds, pool.planned_seconds, pool.not_observed_seconds)),
                    f"{pool.incidents:,}",
                )
                for pool in period.pools
            ),
        ],
        remarks=[AVAILABILITY],
    )
    yield Section(
        "By cause",
        [
            ("Cause", "Worst", "Incidents", "Duration", "Jobs lost", "Core-hours lost"),
            *((it.title, it.severity, f"{it.incidents:,}", duration(it.seconds), *_losses(it)) for it in period.causes),
        ],
    )
    yield incidents("Warnings and worse", info=False)
    yield incidents("For information", info=True)
    offenders = [(f"{it.role} {it.name}", f"{it.incidents:,}", listed(it.kinds)) for it in period.repeat_offenders]
    yield Section("Repeat offenders", [("Culprit", "Incidents", "Kinds"), *offenders])
    notes = [
        Entry(
            f"{mark.kind} in {mark.pool}",
            f"{stamp(mark.started_at)}, marked {mark.verdict}{mark.by and f' by {mark.by}'}",
            mark.note,
            link(mark.incident_id),
        )
        for mark in period.notes
        if mark.note
    ]
    yield Section("Notes", entries=notes)


def _responses(period: Period) -> list[Section]:
    responses = period.responses
    if not responses.alarms:
        return []
    acknowledged = f"Acknowledged: {responses.acknowledged:,} of {plural(responses.alarms, 'alarm')}"
    if responses.acknowledged:
        median, longest = responses.median_seconds_to_acknowledge, responses.longest_seconds_to_acknowledge
        acknowledged += f", after a median of {duration(median or 0)} and at worst {duration(longest or 0)}"
    share = f"{responses.false_alarms:,} ({100 * (responses.false_alarm_share or 0):.3g}%)"
    unmarked = responses.alarms - responses.marked
    false_alarms = f"False alarms: {share}" + (f", with {unmarked:,} not marked yet" if unmarked else "")
    return [Section("Responses", remarks=[f"{acknowledged}.", f"{false_alarms}."])]


def _losses(cause: Cause) -> tuple[str, str]:
    jobs, hours = cause.jobs_lost, cause.core_hours_lost
    return UNKNOWN if jobs is None else f"{jobs:,}", UNKNOWN if hours is None else f"{hours:,.1f}"


def _percentage(share: float | None) -> str:
    """Rounded down, so that only a pool that never was down has 100."""
    return "unknown" if share is None else f"{math.floor(round(share * 10_000, 6)) / 100:.2f}%"


def _time(seconds: int) -> str:
    return duration(seconds) if seconds else UNKNOWN

"""Puts a notice into words. Everything here is plain text, which each destination escapes in its own way."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from urllib.parse import quote

from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.messages.control import BUS_DOWN
from condor_triage.messages.incident import CulpritType, Evidence, Incident
from condor_triage.notifier.notice import CLOSING, Notice
from condor_triage.notifier.policy import SETTLE
from condor_triage.notifier.routing import TEST
from condor_triage.oncall.names import listed
from condor_triage.report.text import printable

NAMES_SHOWN = 3
ROWS_SHOWN = 12
LABELS = {
    "updated": "Update",
    "reopened": "Back again",
    "reminder": "Still open",
    "resolved": "Resolved",
    "withdrawn": "Withdrawn",
    "missed": "Already over",
}
SUMMARY_WORDS = {
    "opened": "new",
    "updated": "changed",
    "reopened": "back again",
    "reminder": "still open",
    "resolved": "resolved",
    "withdrawn": "withdrawn",
    "missed": "already over",
}


@dataclass
class MessageText:
    headline: str
    tone: str
    """A severity, or `over`."""
    paragraphs: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    evidence: list[tuple[str, str]] = field(default_factory=list)
    """Each with its place."""
    advice: str = ""
    do_not: str = ""
    link: str = ""
    footer: str = ""


@dataclass(frozen=True)
class Wording:
    zone: tzinfo
    console_url: str = ""

    def message(self, notice: Notice, now: float) -> MessageText:
        """Complete by itself, but that an ending repeats neither evidence nor advice."""
        if notice.event == "summary":
            return self._summary(notice)
        first = notice.incidents[0]
        text = self.state(notice.incidents)
        if label := LABELS.get(notice.event):
            graded = f"{label} ({first.severity})" if notice.event not in ("resolved", "withdrawn") else label
            text.headline = f"{graded}: {title(notice.incidents)}"
        if notice.event in ("resolved", "withdrawn"):
            text.evidence, text.advice, text.do_not = [], "", ""
        text.paragraphs = [*self.news(notice, now), *text.paragraphs]
        return text

    def state(self, incidents: list[Incident]) -> MessageText:
        """How a thread's incidents stand now."""
        incidents = [incident for incident in incidents if not incident.withdrawn] or incidents
        first = incidents[0]
        label = "Withdrawn" if first.withdrawn else "Resolved" if first.ended_at else first.severity.capitalize()
        facts = [("Where", _where(first))] if len(incidents) == 1 else [("Shared cause", first.external_cause)]
        facts.append(("Since", self._stamp(min(incident.started_at for incident in incidents))))
        if first.ended_at:
            facts.append(("Until", self._stamp(max(incident.ended_at or first.ended_at for incident in incidents))))
        if first.culprits:
            facts.append(("Culprit", _by_role(first.culprits)))
        if first.affected:
            facts.append(("Affected", _by_role(first.affected)))
        if first.symptoms:
            facts.append(("It caused", listed(first.symptoms)))
        if first.occurrences > 1:
            starts = [f"{item.started_at.astimezone(self.zone):%H:%M}" for item in first.occurrence_times]
            latest = f", lately at {', '.join(starts[-NAMES_SHOWN:])}" if starts else ""
            facts.append(("Began", f"{first.occurrences:,} times{latest}"))
        if change := max(first.changes, key=lambda change: change.at, default=None):
            more = f" ({len(first.changes) - 1:,} more before)" if len(first.changes) > 1 else ""
            at = self._stamp(datetime.fromtimestamp(change.at, UTC))
            facts.append(("Last change", f"{change.host}, {at}: {change.summary}{more}"))
        if first.alternatives:
            facts.append(("Not ruled out", ", ".join(first.alternatives)))
        rows = [f"{_where(item)}: {'ended' if item.ended_at else item.severity}" for item in incidents]
        return MessageText(
            headline=f"{label}: {title(incidents)}",
            tone="over" if first.ended_at else first.severity,
            paragraphs=[first.summary],
            facts=facts,
            rows=_shortened(rows) if len(incidents) > 1 else [],
            evidence=[(self._place(item), item.text) for item in first.evidence],
            advice=first.advice[0] if first.advice else "",
            do_not=_do_not(incidents),
            link=self.link(first),
            footer=f"{first.kind}, {first.confidence} confidence, incident {first.id}",
        )

    def news(self, notice: Notice, now: float) -> list[str]:
        """What has happened since the thread's last message."""
        first = notice.incidents[0]
        lasted = duration(max(incident.duration(datetime.fromtimestamp(now, UTC)) for incident in notice.incidents))
        match notice.event:
            case "resolved" if first.occurrences > 1:
                return [f"It began {first.occurrences} times, and lasted {lasted} in all."]
            case "resolved":
                return [f"It ended after {lasted}."]
            case "withdrawn" if first.merged_into:
                return [f"This turned out to be part of incident {first.merged_into}."]
            case "withdrawn":
                return ["Later evidence explained this otherwise."]
            case "reopened":
                return [f"It is back. It will be called resolved once it has stayed away for {duration(SETTLE)}."]
            case "reminder":
                return [f"Open for {lasted}, and nobody has acknowledged it."]
        return [" ".join(_shortened(notice.changes))] if notice.changes else []

    def link(self, incident: Incident) -> str:
        if not self.console_url or incident.kind in (BUS_DOWN, TEST):  # the console has not heard of those
            return ""
        return f"{self.console_url}/incidents/{quote(incident.merged_into or incident.id, safe='')}"

    def _summary(self, notice: Notice) -> MessageText:
        groups: dict[tuple[str, str], list[Incident]] = {}
        events = {incident.id: part.event for part in notice.parts for incident in part.incidents}
        for incident in notice.incidents:
            groups.setdefault((events[incident.id], incident.kind), []).append(incident)
        rows = [
            f"{len(items):,} {SUMMARY_WORDS[event]}, {items[0].severity}: {_titled(items[0])}"
            f" ({listed([item.host or item.pool for item in items])})"
            for (event, _), items in groups.items()
        ]
        first, count = notice.incidents[0], plural(len(notice.incidents), "incident")
        pools = listed([pool for pool, _ in Counter(item.pool for item in notice.incidents).most_common()])
        since = ("Since", self._stamp(min(incident.started_at for incident in notice.incidents)))
        if all(part.event in CLOSING for part in notice.parts):
            text = MessageText(f"Summary: {count} ended in {pools}", "over")
        else:
            text = self.state([first])
            text.headline = f"Summary: {count} in {pools}"
            text.do_not = _do_not(notice.incidents)
            text.paragraphs = [f"The gravest is in {_where(first)}. {first.summary}"]
        text.facts = [since, *(("Its culprit", fact) for name, fact in text.facts if name == "Culprit")]
        text.rows, text.link = _shortened(rows), self.console_url
        text.footer = "To list them all: condor-triage incidents"
        return text

    def _place(self, evidence: Evidence) -> str:
        file = evidence.file + (f":{evidence.line}" if evidence.line else "")
        return " ".join(filter(None, [evidence.host, file])) or self._stamp(evidence.time)

    def _stamp(self, time: datetime) -> str:
        return time.astimezone(self.zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def title(incidents: list[Incident]) -> str:
    first, pools = incidents[0], {incident.pool for incident in incidents}
    hosts = {incident.host for incident in incidents}
    if len(pools) > 1:
        return f"{_titled(first)} in {len(pools)} pools"
    if len(hosts) > 1:
        return f"{_titled(first)} on {len(hosts)} hosts"
    return f"{_titled(first)} on {first.host}" if first.host else f"{_titled(first)} in {first.pool}"


def clipped(text: str, limit: int) -> str:
    """On one line, with nothing in it that a terminal, a mail header or a change of writing direction would obey."""
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _titled(incident: Incident) -> str:
    return incident.title or incident.kind


def _where(incident: Incident) -> str:
    host = f"{incident.subject} on {incident.host}" if incident.subject else incident.host
    return f"pool {incident.pool}, {host}" if incident.host else f"pool {incident.pool}"


def _do_not(incidents: list[Incident]) -> str:
    """Of those that are open, if any is."""
    still_open = [incident for incident in incidents if incident.ended_at is None]
    return " ".join(dict.fromkeys(incident.do_not for incident in still_open or incidents if incident.do_not))


def _by_role(named: dict[CulpritType, list[str]]) -> str:
    return "; ".join(f"{role} {listed(names)}" for role, names in named.items())


def _shortened(rows: list[str]) -> list[str]:
    return rows if len(rows) <= ROWS_SHOWN else [*rows[: ROWS_SHOWN - 1], f"and {len(rows) - ROWS_SHOWN + 1:,} more"]

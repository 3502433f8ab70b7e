"""Writes incidents and analyses for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

import click

from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.logs.printable import printable as printable
from condor_triage.messages.control import OWN_KIND_PREFIX
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.host_report import Change
from condor_triage.messages.incident import Evidence, Incident
from condor_triage.oncall.names import listed
from condor_triage.report.analysis import Analysis, InputFile
from condor_triage.report.wrapping import wrapped

WIDTH = 100
LABEL_WIDTH = 13
COLOURS = {"critical": "red", "warning": "yellow", "info": "cyan"}
MAX_IN_FULL = 10
MAX_EVIDENCE = 6
MAX_LISTED = 8
SHOWN_APART = ("log", "ads", "failed poll", "skipped")
MAX_NAMED = 100


def render(analysis: Analysis, width: int = WIDTH, everything: bool = False) -> str:
    """With colours, which `click.echo` takes out for anything but a terminal."""
    page = _Page(ZoneInfo(analysis.timezone), width, everything)
    return _joined(page.analysis(analysis))


def render_incidents(
    incidents: Iterable[Incident], zone: tzinfo, responses: Analysis | None = None, everything: bool = False
) -> str:
    """Each in full, in the order given, with the acknowledgement and the mark that `responses` has for it."""
    page = _Page(zone, WIDTH, everything)
    return _joined([*page.incident(incident), *page.response(incident, responses)] for incident in incidents)


def headline(incident: Incident, zone: tzinfo) -> str:
    """An incident in one line."""
    return _Page(zone, WIDTH, everything=False).headline(incident)


def losses(incident: Incident) -> str:
    """Empty if they are not known."""
    jobs = plural(incident.jobs_lost, "job") if incident.jobs_lost else ""
    hours = f"{incident.core_hours_lost:,.1f} core-hours" if round(incident.core_hours_lost or 0, 1) else ""
    return ", ".join(filter(None, (jobs, hours)))


def _joined(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section)


@dataclass
class _Page:
    zone: tzinfo
    width: int
    everything: bool

    def analysis(self, analysis: Analysis) -> Iterator[list[str]]:
        incidents = analysis.incidents
        serious = [incident for incident in incidents if incident.severity != "info"]
        # Daily life gets a line each, unless it is all there is to tell.
        in_full = incidents if self.everything else (serious or incidents)[:MAX_IN_FULL]
        yield [click.style(_verdict(analysis), bold=True)]
        yield [
            line for warning in self._some(analysis.warnings) for line in self._row("Warning", warning, "yellow", "")
        ]
        if len(incidents) > 1:
            yield [f"  {self.headline(incident)}" for incident in incidents]
        for incident in in_full:
            yield list(self.incident(incident))
        if len(in_full) < len(incidents):
            yield [
                f"{plural(len(incidents) - len(in_full), 'more incident')} in the list above; --all shows each in full."
            ]
        told = {incident.summary for incident in incidents}
        jobs = self._some([answer.summary for answer in analysis.answers if answer.summary not in told])
        title = "Other jobs in trouble (`condor-triage why --from PATH` says more)"
        yield self._section(title, (line for summary in jobs for line in self._wrapped(summary, "  - ", "    ")))
        yield self._section("Errors without a diagnosis", self._unexplained(analysis.unexplained))
        yield self._section("What was read", self._read(analysis))
        for coverage in analysis.coverage:
            yield self._section("Stopped by order", self._rows("", self._some(coverage.stopped_by_order)))
            yield self._section("What went wrong in this run", self._failures(coverage))
            if self.everything or not serious:
                yield self._section("What this input could not show", self._blind_spots(coverage))

    def headline(self, incident: Incident) -> str:
        culprits = [names[0] for role, names in incident.culprits.items() if names and role != "daemon"]
        what = _title(incident) + (f" ({', '.join(culprits)})" if culprits else "")
        return f"{_severity(incident)} {self._stamp(incident.started_at)}  {printable(what)}"

    def incident(self, incident: Incident) -> Iterator[str]:
        yield f"{_severity(incident)} {click.style(printable(_title(incident)), bold=True)}"
        yield from self._wrapped(incident.summary, "  ", "  ")
        yield ""
        yield from self._row("When", self._when(incident))
        yield from self._rows("", self._occurrences(incident))
        for label, named in (("Culprit", incident.culprits), ("Affected", incident.affected)):
            most = MAX_NAMED if self.everything else 4
            yield from self._rows(label, [f"{role} {listed(names, most)}" for role, names in named.items() if names])
        yield from self._row("Outside", incident.external_cause)
        yield from self._row("Lost", losses(incident))
        doubt = f"; it could also be {' or '.join(incident.alternatives)}" if incident.alternatives else ""
        yield from self._row("Diagnosis", f"{incident.kind}, {incident.confidence} confidence{doubt}")
        effects = [f"{link.kind}: {link.summary}" for link in incident.chain] or incident.symptoms
        yield from self._rows("It caused", self._some(effects, 4))
        changes = [f"{self._changed_at(change)} {change.host}: {change.summary}" for change in incident.changes]
        yield from self._rows("Changed", self._some(changes, 4))
        yield from self._evidence(incident.evidence)
        yield from self._rows("Ruled out", [f"{item.kind}: {item.reason}" for item in incident.ruled_out])
        for number, advice in enumerate(incident.advice, 1):
            label = _label("What to do" if number == 1 else "")
            yield from self._wrapped(advice, f"{label}{number}. ", f"{_label('')}   ")
        yield from self._row("Caution", incident.do_not, "red")
        if not incident.kind.startswith(OWN_KIND_PREFIX):  # those have no runbook
            yield from self._row("More", f"condor-triage explain {incident.kind}")

    def response(self, incident: Incident, responses: Analysis | None) -> Iterator[str]:
        if responses and (taken := responses.acknowledgements.get(incident.id)):
            yield from self._row("Taken", f"by {taken.by or 'somebody'} at {self._stamp(taken.at)}")
        if responses and (mark := responses.marks.get(incident.id)):
            yield from self._row("Verdict", f"{mark.verdict}{mark.by and f', says {mark.by}'}. {mark.note}")

    def _occurrences(self, incident: Incident) -> list[str]:
        rows = []
        for item in incident.occurrence_times if incident.occurrences > 1 else []:
            took = duration((item.ended_at - item.started_at).total_seconds()) if item.ended_at else "no end seen"
            told = f": {item.summary}" if item.summary and self.everything else ""
            rows.append(f"- {self._stamp(item.started_at, incident.started_at)}, {took}{told}")
        return self._some(rows, 4)

    def _changed_at(self, change: Change) -> str:
        at = datetime.fromtimestamp(change.at, self.zone)
        if change.earliest is None:
            return self._stamp(at)
        earliest = datetime.fromtimestamp(change.earliest, self.zone)
        return f"between {self._stamp(earliest)} and {self._stamp(at, earliest)}"

    def _when(self, incident: Incident) -> str:
        started, ended = incident.started_at, incident.ended_at
        span = f"since {self._stamp(started)} {started.astimezone(self.zone):%Z}, no end seen"
        if ended:
            lasted = duration(incident.duration()) + (" in all" if incident.occurrences > 1 else "")
            span = f"{self._span(started, ended)} ({lasted})"
        again = f"; it began {incident.occurrences} times" if incident.occurrences > 1 else ""
        return f"{span}; evident at {self._stamp(incident.detected_at, started)}{again}"

    def _evidence(self, evidence: list[Evidence], label: str = "Evidence") -> Iterator[str]:
        for item in evidence if self.everything else evidence[:MAX_EVIDENCE]:
            if item.type == "line":
                place = f"{item.file}:{item.line}" if item.line else f"{item.file}, byte {item.offset}"
                yield _label(label) + click.style(printable(place), dim=True)
                lines = [*item.before, item.text, *item.after] if self.everything else [item.text]
                yield from (f"{_label('')}  {printable(line)}" for line in lines)  # unwrapped, to be searched for
            else:
                source = f", {item.file}" if item.file and item.type == "attribute" else ""
                yield from self._row(label, f"{item.text} ({item.time.astimezone(self.zone):%H:%M:%S}{source})")
            label = ""

    def _unexplained(self, leads: list[Incident]) -> Iterator[str]:
        shown = leads if self.everything else leads[:MAX_LISTED]
        for lead in shown:
            yield from self._wrapped(f"{self._stamp(lead.started_at)} {lead.host}: {lead.summary}", "  ", "  ")
            yield from self._evidence(lead.evidence[: 1 + self.everything], "")
        if len(leads) > len(shown):
            yield f"  and {len(leads) - len(shown):,} more; --all shows them"

    def _read(self, analysis: Analysis) -> Iterator[str]:
        hosts: dict[str, list[str]] = defaultdict(list)
        times: dict[str, list[int]] = defaultdict(list)
        lines: Counter[str] = Counter()
        for coverage in analysis.coverage:
            for log in coverage.logs:
                hosts[log.host].append(log.name)
                times[log.host] += [log.first or log.through, log.through]
                lines[log.host] += log.lines
        logs = [
            f"{host}: {plural(lines[host], 'line')} of {listed(names, 10)}, {self._between(times[host])}"
            for host, names in hosts.items()
        ]
        yield from self._rows("Logs", self._some(logs) or ["none"])
        for coverage in analysis.coverage:
            if coverage.first_poll is None or coverage.last_poll is None:
                yield from self._row("Ads", "none")
                continue
            failed = f" ({coverage.failed_polls:,} failed)" if coverage.failed_polls else ""
            span = self._between([coverage.first_poll, coverage.last_poll])
            yield from self._row("Ads", f"{plural(coverage.polls, 'poll')}{failed}, {span}")
        others = Counter(item.content for item in analysis.inputs if item.content not in SHOWN_APART)
        yield from self._rows("Also", [f"{content}: {plural(count, 'file')}" for content, count in others.items()])
        yield from self._rows("Skipped", self._skipped([item for item in analysis.inputs if item.content == "skipped"]))

    def _skipped(self, files: list[InputFile]) -> list[str]:
        if self.everything:
            return [f"{item.path}: {item.note}" for item in files]
        names = list(dict.fromkeys(item.path.rpartition("/")[2] for item in files))
        return [listed(names, MAX_LISTED)] if names else []

    def _failures(self, coverage: Coverage) -> Iterator[str]:
        for rule, error in coverage.failed_rules.items():
            yield from self._row("Failed", f"rule {rule} was switched off, so its fault may be missed: {error}", "red")
        yield from self._rows("Left out", [f"{reason}: {count:,}" for reason, count in coverage.dropped.items()])

    def _blind_spots(self, coverage: Coverage) -> Iterator[str]:
        kinds: dict[str, list[str]] = defaultdict(list)
        for spot in coverage.blind_spots:
            kinds[spot.reason].append(spot.kind)
        for reason, names in kinds.items():
            yield from self._wrapped(f"{', '.join(names)}: {reason}", "  - ", "    ")

    def _section(self, title: str, lines: Iterable[str]) -> list[str]:
        body = list(lines)
        return [click.style(title, bold=True), *body] if body else []

    def _some(self, items: list[str], limit: int = MAX_LISTED) -> list[str]:
        if self.everything or len(items) <= limit + 1:
            return items
        return [*items[:limit], f"and {len(items) - limit:,} more"]

    def _rows(self, label: str, texts: Iterable[str]) -> Iterator[str]:
        for number, text in enumerate(texts):
            yield from self._row("" if number else label, text)

    def _row(self, label: str, text: str, colour: str | None = None, margin: str = "  ") -> list[str]:
        first = _label(label) if margin else f"{label}: "
        lines = self._wrapped(text, first, " " * (len(first) + len(margin)))
        return [click.style(line, fg=colour) for line in lines] if colour else lines

    def _wrapped(self, text: str, first: str, rest: str) -> list[str]:
        return wrapped(text, self.width, first, rest)

    def _between(self, times: list[int]) -> str:
        return self._span(datetime.fromtimestamp(min(times), self.zone), datetime.fromtimestamp(max(times), self.zone))

    def _span(self, start: datetime, end: datetime) -> str:
        until = f" to {self._stamp(end, start)}" if end != start else ""
        return f"{self._stamp(start)}{until} {end.astimezone(self.zone):%Z}"

    def _stamp(self, time: datetime, beside: datetime | None = None) -> str:
        """Without the date if that is the one of the time `beside` it."""
        local = time.astimezone(self.zone)
        same_day = beside is not None and beside.astimezone(self.zone).date() == local.date()
        return f"{local:%H:%M:%S}" if same_day else f"{local:%Y-%m-%d %H:%M:%S}"


def _verdict(analysis: Analysis) -> str:
    if not analysis.incidents:
        doubtful = analysis.warnings or any(coverage.failed_rules for coverage in analysis.coverage)
        if doubtful:
            return "No incident found, but this is no all-clear: see below."
        return "No incident found" + (
            ", but some errors have no diagnosis: see below." if analysis.unexplained else " in what was read."
        )
    counts = Counter(incident.severity for incident in analysis.incidents)
    return f"{plural(counts.total(), 'incident')}: {', '.join(f'{count} {name}' for name, count in counts.items())}."


def _severity(incident: Incident) -> str:
    return click.style(f"{incident.severity.upper():8}", fg=COLOURS[incident.severity], bold=True)


def _title(incident: Incident) -> str:
    return f"{incident.host or f'pool {incident.pool}'}: {incident.title or incident.kind}"


def _label(label: str) -> str:
    return f"  {label:{LABEL_WIDTH - 2}}"

"""Writes an analysis as a report for a mailing list or a ticket, with what experts ask first."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from condor_triage.messages.incident import Chart, Evidence, Incident
from condor_triage.report import recurrence
from condor_triage.report.analysis import Analysis
from condor_triage.report.templating import environment

DUTY_CYCLE = re.compile(r"duty ?cycle", re.IGNORECASE)
ASKED_LOGS = {"SchedLog": "schedd", "ShadowLog": "shadow"}
# What would start a link, a tag, emphasis, a mention or a heading. An underscore inside a word does none of these.
MARKUP = re.compile(r"[\\`*<\[|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|:(?=//)|(?<=\bwww)\.")


def render(analysis: Analysis) -> str:
    templates = environment(ZoneInfo(analysis.timezone))
    templates.filters |= {"text": _text, "prose": _prose, "block": _block}
    page = templates.get_template("report.md").render(
        analysis=analysis,
        incidents=[incident for incident in analysis.incidents if not incident.withdrawn],
        earlier=recurrence.earlier,
        coinciding=recurrence.coinciding,
        duty_cycles=_duty_cycles,
        hung_lines=_hung_lines,
        unquoted_logs=lambda incident: _unquoted_logs(incident, analysis),
    )
    return re.sub(r"\n{3,}", "\n\n", page).strip() + "\n"


def _one_line(text: str) -> str:
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp") else char for char in text)


def _text(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", _one_line(text))


def _prose(text: str) -> str:
    """Keeps the commands that stand between backticks."""
    parts = re.split(r"(`[^`]+`)", text)
    return "".join(_one_line(part) if index % 2 else _text(part) for index, part in enumerate(parts))


def _block(lines: Iterable[str]) -> str:
    """Indented, because no line can close that as it could a fence."""
    return "\n".join(f"    {_one_line(line)}" for line in lines)


def _duty_cycles(incident: Incident) -> list[tuple[Chart, list[float]]]:
    charts = [chart for chart in incident.charts if DUTY_CYCLE.search(chart.title)]
    known = [(chart, [value for value in chart.values if value is not None]) for chart in charts]
    return [(chart, values) for chart, values in known if values]


def _hung_lines(incident: Incident) -> list[str]:
    lines = (line for item in incident.evidence for line in (*item.before, item.text, *item.after))
    return list(dict.fromkeys(line for line in lines if "appears hung" in line))


def _unquoted_logs(incident: Incident, analysis: Analysis) -> Iterator[tuple[str, bool]]:
    """The logs that are always asked for and that the evidence does not quote, and whether each was read."""
    read = {log.daemon for coverage in analysis.coverage for log in coverage.logs}
    for name, daemon in ASKED_LOGS.items():
        if not any(_quotes(item, name) for item in incident.evidence):
            yield name, daemon in read


def _quotes(item: Evidence, log_name: str) -> bool:
    return item.type == "line" and log_name in item.file

"""Writes an analysis as a report for a mailing list or a ticket, with what experts ask first."""

import re
from collections.abc import Iterable
from datetime import tzinfo
from zoneinfo import ZoneInfo

from condor_triage.report import recurrence
from condor_triage.report.analysis import Analysis
from condor_triage.report.context import QUOTED_LOGS
from condor_triage.report.templating import environment
from condor_triage.report.text import printable

# What would start a link, a tag, emphasis, a mention or a heading. An underscore inside a word does none of these.
MARKUP = re.compile(r"[\\`*<\[|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|:(?=//)|(?<=\bwww)\.")


def render(analysis: Analysis) -> str:
    return page(
        "report.md",
        ZoneInfo(analysis.timezone),
        analysis=analysis,
        incidents=[incident for incident in analysis.incidents if not incident.withdrawn],
        earlier=recurrence.earlier,
        coinciding=recurrence.coinciding,
        contexts={context.id: context for context in analysis.contexts},
        quoted_logs=QUOTED_LOGS,
    )


def page(template: str, zone: tzinfo, **values: object) -> str:
    templates = environment(zone)
    templates.filters |= {"text": _text, "prose": _prose, "block": _block}
    return re.sub(r"\n{3,}", "\n\n", templates.get_template(template).render(**values)).strip() + "\n"


def _text(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", printable(text))


def _prose(text: str) -> str:
    """Keeps the commands that stand between backticks."""
    parts = re.split(r"(`[^`]+`)", text)
    return "".join(printable(part) if index % 2 else _text(part) for index, part in enumerate(parts))


def _block(lines: Iterable[str]) -> str:
    """Indented, because no line can close that as it could a fence."""
    return "\n".join(f"    {printable(line)}" for line in lines)

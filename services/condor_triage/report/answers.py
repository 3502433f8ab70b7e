"""Writes the answers of `why` for a terminal."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo

import click

from condor_triage.messages.queue import Answer
from condor_triage.report.wrapping import wrapped

MAX_IN_FULL = 10
MAX_LISTED = 30
MAX_EVIDENCE = 8
COLOURS = {"user": "red", "node": "yellow", "site": "yellow", "": None}


def render(answers: list[Answer], zone: tzinfo, width: int, everything: bool = False) -> str:
    """With colours, which `click.echo` takes out for anything but a terminal."""
    if not answers:
        return "No jobs."
    few = everything or len(answers) <= 2
    stuck_dags = {answer.job for answer in answers if answer.dag and answer.whose}
    troubles = [answer for answer in answers if answer.whose or answer.verdict in ("restarting", "failed")]
    in_full = answers if few else [answer for answer in troubles if answer.in_dag not in stuck_dags][:MAX_IN_FULL]
    if len(answers) == 2 and answers[0].summary.endswith(answers[1].summary):
        in_full = answers[:1]  # a DAG, which repeats its node's answer
    others = [] if few else [answer for answer in answers if answer not in in_full and answer.in_dag not in stuck_dags]
    sections = [[_totals(answers)]] if len(answers) > 2 else []
    sections += [list(_in_full(answer, zone, width, few)) for answer in in_full]
    sections.append([line for answer in others[:MAX_LISTED] for line in wrapped(answer.summary, width, "- ")])
    if len(others) > MAX_LISTED:
        sections.append([f"and {len(others) - MAX_LISTED:,} more groups; --all shows each in full."])
    return "\n\n".join("\n".join(section) for section in sections if section)


def _totals(answers: list[Answer]) -> str:
    totals = Counter[str]()
    for answer in answers:
        totals[answer.verdict] += answer.jobs * bool(answer.job)
    counts = ", ".join(f"{count:,} {verdict.replace('_', ' ')}" for verdict, count in totals.items() if count)
    return click.style(f"{totals.total():,} jobs: {counts}.", bold=True)


def _in_full(answer: Answer, zone: tzinfo, width: int, all_evidence: bool) -> Iterator[str]:
    yield from (click.style(line, fg=COLOURS[answer.whose], bold=True) for line in wrapped(answer.summary, width))
    for number, advice in enumerate(answer.advice):
        yield from wrapped(advice, width, f"  {'' if number else 'Fix':5}")
    for number, item in enumerate(answer.evidence if all_evidence else answer.evidence[:1]):
        when = f"{item.time.astimezone(zone):%b %d %H:%M:%S}  " if item.type != "attribute" and not item.line else ""
        yield from wrapped(when + item.text, width, f"  {'' if number else 'Why':5}")

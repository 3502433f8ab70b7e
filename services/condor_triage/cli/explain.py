"""condor-triage explain"""

import difflib
import shutil
from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Runbook, Version, parse_version
from condor_triage.errors import UserError
from condor_triage.report.text import printable
from condor_triage.report.wrapping import wrapped


@click.command()
@click.argument("kind", required=False, shell_complete=options.kinds)
@click.option("--condor-version", metavar="X.Y.Z", help="Show only the advice for this HTCondor release.")
@options.config
def command(kind: str | None, condor_version: str | None, config: Path | None) -> None:
    """Print the runbook of KIND, or list the kinds."""
    catalogue = catalogue_for(load_settings(config).rules)
    if kind is None:
        width = max(map(len, catalogue.runbooks))
        for name, runbook in sorted(catalogue.runbooks.items()):
            click.echo(printable(f"{name:{width}}  {runbook.title}"))
        return
    kind = kind.strip().lower().replace("-", "_").replace(" ", "_")
    if kind not in catalogue.runbooks:
        close = [name for name in catalogue.runbooks if kind in name] or difflib.get_close_matches(
            kind, catalogue.runbooks
        )
        hint = f"did you mean {' or '.join(close)}?" if close else "'condor-triage explain' lists them"
        raise UserError(f"no kind is named {kind!r}; {hint}")
    version = parse_version(f"{condor_version}.0.0") if condor_version else None
    if condor_version and version is None:
        raise UserError(f"--condor-version {condor_version!r} is not a release such as 24.0.7")
    runbook = catalogue.runbooks[kind]
    click.echo(_page(runbook, next(rule for rule in catalogue.rules if runbook in rule.runbooks), version))


def _page(runbook: Runbook, rule: Rule, version: Version | None) -> str:
    sections = {
        "What happens": [runbook.meaning],
        "How it shows": [runbook.signs],
        "What looks like it": [runbook.look_alikes],
        "What to do": [f"{number}. {step}" for number, step in enumerate(runbook.advice_for(version), 1)],
        "What not to do": [runbook.do_not],
        f"Thresholds, under [rules.thresholds.{rule.name}]": [
            f"{name} = {value:g}" for name, value in rule.thresholds.items()
        ],
        "Checked against": [runbook.checked],
    }
    width = min(shutil.get_terminal_size().columns, 110)
    page = [click.style(printable(f"{runbook.title} ({runbook.kind})"), bold=True)]
    for heading, paragraphs in sections.items():
        if any(paragraphs):
            page += ["", click.style(heading, bold=True)]
            hanging = "     " if heading == "What to do" else "  "
            page += [line for text in paragraphs for line in wrapped(text, width, "  ", hanging)]
    return "\n".join(page)

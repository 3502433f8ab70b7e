"""`condor-triage review`."""

import io
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from condor_triage.ads.reading import is_dump, stamp_of
from condor_triage.analyze.files import DAMAGE, describe_damage
from condor_triage.analyze.finding import Finder
from condor_triage.analyze.formats import configuration_dump
from condor_triage.analyze.job_files import content_of
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.saved_reports import host_in_name
from condor_triage.analyze.scratch import Scratch
from condor_triage.cli import options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.errors import UserError
from condor_triage.messages.incident import SEVERITY_RANK
from condor_triage.queue.ads import read_ads
from condor_triage.review.host import AdAttributes, ReviewedHost
from condor_triage.review.run import known_settings, review
from condor_triage.review.text import as_text

EXAMPLES = """\b
Examples:
  condor-triage review
  ssh ap1 condor_config_val -summary | condor-triage review -
  condor-triage review summary.txt slots.json

Exit status: 0 if it ran, 1 if --fail-on was met, 2 for bad usage or input.
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@options.text_or_json
@click.option(
    "--fail-on", type=click.Choice(list(SEVERITY_RANK)), help="Exit with 1 if a finding is this bad or worse."
)
@options.config
def command(paths: tuple[str, ...], output_format: str, fail_on: str | None, config: Path | None) -> None:
    """List what in HTCondor's configuration will hurt, the worst first.

    With no PATH it reads this host's. A PATH is saved output of `condor_config_val -summary`, with saved ads if START
    is to be checked against them, or a folder or archive of those.
    """
    settings, notes = load_settings(config, {}), Notes()
    if paths:
        hosts = _saved_hosts(paths, notes)
    elif shutil.which("condor_config_val"):
        from condor_triage.gathering.configuration import this_host

        hosts = {"this host": this_host(settings)}
    else:
        raise UserError("HTCondor is not installed on this host: give saved output of condor_config_val -summary")
    reviews = [review(host, source) for source, host in hosts.items()]
    warn(notes.warnings)
    if output_format == "json":
        findings = [{"source": each.source, **finding.model_dump()} for each in reviews for finding in each.findings]
        findings.sort(key=lambda finding: -SEVERITY_RANK[finding["severity"]])
        sources = [each.model_dump(exclude={"findings"}) for each in reviews]
        click.echo(json.dumps({"findings": findings, "sources": sources}, indent=2))
    else:
        click.echo(as_text(reviews))
    ranks = [SEVERITY_RANK[finding.severity] for each in reviews for finding in each.findings]
    if fail_on and max(ranks, default=-1) >= SEVERITY_RANK[fail_on]:
        sys.exit(1)


def _saved_hosts(paths: tuple[str, ...], notes: Notes) -> dict[str, ReviewedHost]:
    """By host where a file's name tells it, else by file. Of a host's several dumps, the newest."""
    dumps, defaults, attributes = [], known_settings(), AdAttributes()
    with TemporaryDirectory(prefix="condor-triage-") as scratch:
        for file, head, known in Finder(Scratch(Path(scratch)), notes).files(paths):
            try:
                if known is configuration_dump.FORMAT:
                    host = ReviewedHost(
                        configuration_dump.configuration_in(file, notes), defaults, attributes=attributes
                    )
                    dumps.append((stamp_of(file.path) or 0, host_in_name(file) or file.path, host))
                elif is_dump(file.path, head) or content_of(file, head) == "job ads":
                    attributes.add(read_ads(io.TextIOWrapper(file.open(), "utf-8-sig", "replace"), lambda _: None))
                elif file.path in paths or paths == ("-",):
                    raise UserError("is not output of condor_config_val -summary, which begins with its version")
            except UserError as error:
                notes.refuse(file.path, str(error))
            except DAMAGE as error:
                notes.refuse(file.path, describe_damage(error))
    if not dumps:
        raise UserError("\n  ".join(["found no output of condor_config_val -summary", *notes.warnings[:10]]))
    return {source: host for _, source, host in sorted(dumps, key=lambda dump: (dump[1], dump[0]))}

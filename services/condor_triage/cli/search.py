"""`condor-triage search`."""

import json
import re
import sys
from datetime import datetime
from itertools import islice
from pathlib import Path

import click

from condor_triage.archiver.opening import open_for_reading
from condor_triage.archiver.search import Query, search
from condor_triage.cli import archive_options, options
from condor_triage.cli.terminal import warn
from condor_triage.errors import UserError
from condor_triage.report.text import printable

EXAMPLES = """\b
Examples:
  condor-triage search 'appears hung' --since 7d
  condor-triage search --host 'ap1*' --log SchedLog --since '2026-08-06 09:00' --until '2026-08-06 09:05'
"""


@click.command(epilog=EXAMPLES)
@click.argument("pattern", required=False)
@options.state
@archive_options.archive
@archive_options.pools
@click.option("--host", "hosts", metavar="GLOB", multiple=True, help="Only these hosts; may be repeated.")
@click.option("--log", "logs", metavar="GLOB", multiple=True, help="Only these logs, such as SchedLog or 'Starter*'.")
@archive_options.since
@archive_options.until
@click.option("-i", "--ignore-case", is_flag=True, help="Compare without case.")
@click.option("-F", "--fixed", is_flag=True, help="PATTERN is plain text.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after this many lines.")
@options.shown_timezone
@options.text_or_json
@options.config
def command(
    pattern: str | None,
    state: Path | None,
    archive: str | None,
    pools: tuple[str, ...],
    hosts: tuple[str, ...],
    logs: tuple[str, ...],
    since: str | None,
    until: str | None,
    ignore_case: bool,
    fixed: bool,
    limit: int | None,
    timezone: str | None,
    output_format: str,
    config: Path | None,
) -> None:
    """Print the archived log lines that match the regular expression PATTERN, or all, in order of time.

    With --format json, each is one object on a line of its own.
    """
    settings = archive_options.settings_from(config, state, archive, timezone=timezone)
    try:
        flags = re.MULTILINE | (re.IGNORECASE if ignore_case else 0)
        compiled = re.compile(re.escape(pattern) if fixed else pattern, flags) if pattern else None
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(f"not a regular expression: {error}; -F searches for plain text") from None
    zone, source = settings.zone(), open_for_reading(settings)
    query = Query(source.chosen_pools(pools), archive_options.span_of(since, until, zone), hosts, logs, compiled)
    line = None
    for line in islice(search(source, query), limit):
        if output_format == "json":
            shown = json.dumps(line._asdict() | {"time": datetime.fromtimestamp(line.time, zone).isoformat()})
        else:
            shown = printable(f"{line.host} {line.log}: {line.text}")
        sys.stdout.write(f"{shown}\n")
    sys.stdout.flush()
    if line is None:
        click.echo("No archived line matches.", err=True)
    warn(archive_options.damage_in(source))

"""What the commands that use the archive share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path

import click

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, TimeRange, day_of
from condor_triage.cli.terminal import ProgressLine
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.oncall.times import PAST_FORMS, past_time

archive = click.option("--archive", metavar="URL", help="A directory or s3://BUCKET/PREFIX. Default: under --state.")
pools = click.option("--pool", "pools", metavar="NAME", multiple=True, help="May be repeated. Default: all.")
since = click.option("--since", metavar="TIME", help=f"Such as {PAST_FORMS}.")
until = click.option("--until", metavar="TIME", help="Likewise. A date means the end of that day.")


def settings_from(config: Path | None, state: Path | None, url: str | None, **flags: object) -> Settings:
    if state and url:
        raise UserError("give --state or --archive, not both")
    return load_settings(config, {"state": state, "archive.url": url, **flags})


def span_of(since: str | None, until: str | None, zone: tzinfo) -> TimeRange:
    first = int(past_time(since, zone).timestamp()) if since else 0
    span = TimeRange(first, int(past_time(until, zone, is_end=True).timestamp()) if until else END_OF_TIME)
    if span.since > span.until:
        raise UserError(f"--since {since} is later than --until {until}")
    return span


def damage_in(source: Archive) -> list[str]:
    return [f"{path} {reason}; it was passed over" for path, reason in source.damaged.items()]


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str, int], None]]:
    """Shows the pool and day on a terminal."""
    with ProgressLine() as line:
        yield lambda pool, at: line.show(f"{doing} {pool}: {day_of(at)}") if line.due else None

"""What the commands that use the archive share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path

import click

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, Span, day_of
from condor_triage.cli.terminal import ProgressLine
from condor_triage.cli.times import moment_in, seconds_in
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError

FORMS = "2026-08-06, '2026-08-06 09:15', 2026-08-06T09:15:00Z, or an age such as 90m, 6h or 30d"

archive = click.option("--archive", metavar="URL", help="A directory or s3://BUCKET/PREFIX. Default: under --state.")
pools = click.option("--pool", "pools", metavar="NAME", multiple=True, help="May be repeated. Default: all.")
since = click.option("--since", metavar="TIME", help=f"Such as {FORMS}.")
until = click.option("--until", metavar="TIME", help="Likewise. A date means the end of that day.")


def settings_from(config: Path | None, state: Path | None, url: str | None, **flags: object) -> Settings:
    if state and url:
        raise UserError("give --state or --archive, not both")
    return load_settings(config, {"state": state, "archive.url": url, **flags})


def span_of(since: str | None, until: str | None, zone: tzinfo) -> Span:
    span = Span(_time(since, zone, False) if since else 0, _time(until, zone, True) if until else END_OF_TIME)
    if span.since > span.until:
        raise UserError(f"--since {since} is later than --until {until}")
    return span


def _time(text: str, zone: tzinfo, is_end: bool) -> int:
    text = text.strip()
    if (age := seconds_in(text.removeprefix("-").removesuffix(" ago"))) is not None:
        return int(time.time() - age)
    if (moment := moment_in(text, zone)) is None:
        raise UserError(f"{text!r} is not a time; write {FORMS}")
    if is_end and len(text) <= len("2026-08-06"):
        moment = moment.replace(hour=23, minute=59, second=59)
    return int(moment.timestamp())


def damage_in(source: Archive) -> list[str]:
    return [f"{path} {reason}; it was passed over" for path, reason in source.damaged.items()]


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str, int], None]]:
    """Shows the pool and day on a terminal."""
    with ProgressLine() as line:
        yield lambda pool, at: line.show(f"{doing} {pool}: {day_of(at)}") if line.due else None

"""What the commands that use the archive share."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

import click

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, Span, day_of
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.report.text import printable

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
FORMS = "2026-08-06, '2026-08-06 09:15', 2026-08-06T09:15:00Z, or an age such as 90m, 6h or 30d"

archive = click.option("--archive", metavar="URL", help="A directory or s3://BUCKET/PREFIX. Default: under --state.")
pools = click.option("--pool", "pools", metavar="NAME", multiple=True, help="May be repeated. Default: all.")
since = click.option("--since", metavar="TIME", help=f"Such as {FORMS}.")
until = click.option("--until", metavar="TIME", help="Likewise. A date means the end of that day.")
timezone = click.option("--timezone", metavar="ZONE", help="Zone of the times given and shown. Default: local.")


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
    if age := re.fullmatch(r"-?(\d{1,9}) ?([smhdw])(?: ago)?", text):
        return int(time.time()) - int(age[1]) * UNITS[age[2]]
    try:
        moment = datetime.fromisoformat(text)
        if is_end and len(text) <= len("2026-08-06"):
            moment += timedelta(days=1, seconds=-1)
        return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    except (ValueError, OverflowError):
        raise UserError(f"{text!r} is not a time; write {FORMS}") from None


def damage_in(source: Archive) -> list[str]:
    return [f"{path} {reason}; it was passed over" for path, reason in source.damaged.items()]


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str, int], None]]:
    """Shows the pool and day on a terminal, once a run has taken a second."""
    due = time.monotonic() + 1 if sys.stderr.isatty() else float("inf")

    def show(pool: str, at: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.2
            click.echo(f"\r{doing} {printable(pool)}: {day_of(at)}\x1b[K", err=True, nl=False)

    try:
        yield show
    finally:
        if sys.stderr.isatty():
            click.echo("\r\x1b[K", err=True, nl=False)

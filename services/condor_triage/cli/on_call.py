"""What the commands for people on call share."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from condor_triage.bus.opening import existing_bus
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.control import host_matcher
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.names import listed
from condor_triage.oncall.view import View
from condor_triage.report.text import printable


@contextmanager
def acting(settings: Settings) -> Iterator[tuple[View, Actions]]:
    with existing_bus(settings) as bus:
        view = View.of(bus, outlines_only=True)
        yield view, Actions(bus, view)


def user() -> str:
    """The person, also under sudo."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def chosen_pools(view: View, name: str | None) -> list[str]:
    """Empty for all."""
    known = sorted({*view.pool_names(), *(record.pool for record in view.watched.values())})
    if name is None or not known or name in known:
        return [name] if name else []
    if longer := list(filter(host_matcher([name]), known)):
        return longer
    raise UserError(f"no pool is named {name}; there are: {listed(known, 100)}")


def add_archived(view: View, settings: Settings, since: datetime) -> list[str]:
    """A full bus drops the incidents that ended first, and the archive still has them. Returns warnings."""
    from condor_triage.archiver.archive import Archive
    from condor_triage.archiver.layout import END_OF_TIME, HOUR, Stream, TimeRange
    from condor_triage.archiver.opening import store_of
    from condor_triage.cli.archive_options import damage_in

    ends = (outline.ended_at for outline in view.incidents.outlines() if outline.ended_at)
    oldest = min(ends, default=None)
    if oldest and oldest < since:
        return []
    span = TimeRange(int(since.timestamp()), int(oldest.timestamp()) + HOUR if oldest else END_OF_TIME)
    try:
        archive = Archive(store_of(settings))
        for pool in archive.pools(Stream.INCIDENTS):
            for segment in archive.segments_in(Stream.INCIDENTS, pool, span):
                # One that is open and not on the bus would never be seen to end.
                ended = [line for line in archive.lines(segment) if b'"ended_at":null' not in line]
                view.unreadable += len(view.incidents.add((segment.key, line, None) for line in ended))
    except (UserError, OSError) as error:
        return [f"the archive cannot be read, so incidents that the bus has dropped are missing: {error}"]
    return damage_in(archive)


def write_html(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"--html: {path}: {error.strerror}") from None
    click.echo(f"Wrote {printable(str(path))}.", err=True)


html_file = click.option(
    "--html", "html_file", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Also write one page."
)
three_formats = click.option(
    "--format", "output_format", type=click.Choice(["text", "markdown", "json"]), default="text", show_default=True
)

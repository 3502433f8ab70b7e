"""`condor-triage load`."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from condor_triage.analyze.run import observations
from condor_triage.archiver.layout import day_of
from condor_triage.archiver.loading import Loader
from condor_triage.archiver.opening import open_for_writing, refuse_another_users, size_limit
from condor_triage.archiver.upkeep import Upkeep
from condor_triage.cli import archive_options, options
from condor_triage.cli.terminal import warn
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.diagnosis.evidence import plural
from condor_triage.report.analysis import analysis_of
from condor_triage.report.text import printable


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@options.state
@archive_options.archive
@options.pool
@options.timezone
@options.config
def command(
    paths: tuple[str, ...],
    state: Path | None,
    archive: str | None,
    pool: str | None,
    timezone: str | None,
    config: Path | None,
) -> None:
    """Add saved logs and ads to the archive. It takes whatever `analyze` takes.

    Loading the same files again replaces what was loaded from them.
    """
    settings = archive_options.settings_from(config, state, archive, pool=pool, timezone=timezone)
    check_thresholds(settings.rules)
    refuse_another_users(settings)
    target, warnings = open_for_writing(settings), list[str]()
    loader = Loader(target, settings.rules, repr(sorted(_identities(paths))))
    with archive_options.progress("Loading") as show:
        loaded = loader.load(observations(paths, settings, loader.add_raw, warnings.append), show)
    found = plural(len(analysis_of(loaded.latest.values(), "UTC").incidents), "incident")
    click.echo(
        printable(
            f"Loaded {plural(loaded.lines, 'line')} of pool {loaded.pool}, from {day_of(loaded.first or 0)} to"
            f" {day_of(loaded.last)} (UTC), into {target.store.location} ({loaded.size / 1e6:,.1f} MB)."
            f" They show {found}: see `condor-triage replay`."
        )
    )
    upkeep = Upkeep(target, settings.archive.keep_days, size_limit(settings), lambda: None)
    upkeep.survey(time.time())
    if upkeep.is_too_large():
        warnings.append(
            f"the archive now holds {upkeep.size >> 20:,} MiB, over its limit of {size_limit(settings) >> 20:,} MiB."
            " Raise archive.max_size, or the archiver will delete the oldest days"
        )
    warn(warnings)


def _identities(paths: tuple[str, ...]) -> Iterator[str]:
    """They change when any file does, so that next month's logs from the same folder are a load of their own."""
    for path in paths:
        files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
        if not (files or os.path.isfile(path)) or path == "-":
            yield os.urandom(8).hex()
        for file in files or [path]:
            with suppress(OSError):
                status = os.stat(file)
                yield f"{os.path.realpath(file)} {status.st_size} {status.st_mtime_ns}"

"""From the settings to the archive that they name."""

import os
from pathlib import Path

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import ROOT
from condor_triage.archiver.store import DirectoryStore, Store
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import archive_budget, state_dir

FOLDER = "archive"
SIZE_ELSEWHERE = 100 * 2**30


def open_for_writing(settings: Settings) -> Archive:
    if not settings.archive.url:
        state_dir(settings, FOLDER)
    return Archive(store_of(settings))


def refuse_another_users(settings: Settings) -> None:
    """Files that root adds, as under sudo, would be closed to the service and stop its archiving."""
    store = store_of(settings)
    if not isinstance(store, DirectoryStore) or os.geteuid() != 0:
        return
    folder = Path(store.location, ROOT) if settings.archive.url else settings.state
    if folder.exists() and (owner := folder.stat().st_uid) != 0:
        raise UserError(
            f"{folder} belongs to another user, who could not read what root adds; run this with sudo -u '#{owner}'"
        )


def open_for_reading(settings: Settings) -> Archive:
    """Makes nothing, and raises UserError if there is no archive."""
    archive = Archive(store_of(settings))
    if not archive.pools():
        versions = [name for name in archive.store.folders("") if name[:1] == "v" and name[1:].isdecimal()]
        if set(versions) - {"v1"}:
            raise UserError(f"{archive.store.location}: the archive has a newer format; upgrade condor-triage")
        raise UserError(
            f"{archive.store.location}: nothing is archived there. Name the archive with --state or --archive;"
            " `watch`, `archive` and `load` fill one"
        )
    return archive


def size_limit(settings: Settings) -> int:
    return settings.archive.max_size or (SIZE_ELSEWHERE if settings.archive.url else archive_budget(settings))


def store_of(settings: Settings) -> Store:
    url = settings.archive.url
    if url.startswith("s3://"):
        try:
            from condor_triage.archiver.s3 import S3Store
        except ModuleNotFoundError:
            raise UserError("an archive in S3 needs boto3: in the checkout, run pip install '.[s3]'") from None
        return S3Store(settings.archive)
    if "://" in (path := url.removeprefix("file://")):
        raise UserError("the archive must be a directory or s3://BUCKET/PREFIX; a server's URL goes in s3_endpoint")
    return DirectoryStore(Path(path).expanduser() if path else settings.state / FOLDER, settings.min_free)

"""Whether the archive can be written, and how full it is."""

import time
from collections.abc import Iterable

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.opening import size_limit, store_of
from condor_triage.archiver.upkeep import Upkeep
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.checks import Check


def checks(settings: Settings) -> Iterable[Check]:
    if not settings.archive.enabled:
        return []
    limit, days = size_limit(settings), settings.archive.keep_days
    try:
        archive = Archive(store_of(settings))
        archive.store.test_writing()
        upkeep = Upkeep(archive, days, limit, lambda: None)
        upkeep.survey(time.time())
    except UserError as error:
        return [Check("archive", "failed", str(error), "see `url` and the s3_ settings under [archive]")]
    detail = f"{archive.store.location} holds {upkeep.size >> 20:,} of {limit >> 20:,} MiB, for up to {days} days"
    return [Check("archive", "ok", detail)]

"""The first file of an archive that `analyze --save` wrote. The others are logs, ads and records like any."""

import tarfile
from zoneinfo import available_timezones

from pydantic import Field, ValidationError, field_validator

from condor_triage.analyze.files import DAMAGE, File
from condor_triage.analyze.input_format import Context, Readable
from condor_triage.analyze.saved_reports import MAX_BYTES, text_of
from condor_triage.errors import UserError
from condor_triage.messages.base import Model
from condor_triage.messages.observations import Observation
from condor_triage.report.analysis import InputFile

NAME = "gathering.json"
GATHERING_FORMAT = 1
RECENT = 86400
"""What is older is no part of "now"."""
STUCK_FOR = 10
"""Seconds without progress that make a fault. A shipper, which nobody waits for, takes longer to be sure."""


class Manifest(Model):
    format: int = GATHERING_FORMAT
    host: str
    pool: str
    timezone: str
    at: int
    warnings: list[str] = Field(default_factory=list)

    @field_validator("timezone")
    @classmethod
    def _known_here(cls, zone: str) -> str:
        return zone if zone in available_timezones() else ""


def manifest_in(path: str) -> Manifest | None:
    """None for anything but such an archive."""
    try:
        with tarfile.open(path) as archive:
            first = archive.next()
            content = archive.extractfile(first) if first and first.name.endswith(f"/{NAME}") else None
            return Manifest.model_validate_json(content.read(MAX_BYTES)) if content else None
    except (tarfile.TarError, ValidationError, *DAMAGE):
        return None


def _read(files: list[File], context: Context) -> list[Observation]:
    for file in files:
        try:
            manifest = Manifest.model_validate_json(text_of(file))
        except (UserError, ValidationError):
            context.notes.refuse(file.path, "is damaged, so what could not be gathered is not known")
            continue
        if manifest.format > GATHERING_FORMAT:
            context.notes.warn(file.path, "was written by a later condor-triage; upgrade to read all of it")
        context.notes.inputs.append(InputFile(path=file.path, content="gathering", host=manifest.host))
        context.notes.warnings += manifest.warnings
    return []


FORMAT = Readable(lambda file, _: file.name == NAME, _read)

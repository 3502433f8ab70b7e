"""Saved output of `condor_config_val -summary`."""

import os
from collections.abc import Iterator

from condor_triage.analyze.files import File
from condor_triage.analyze.input_format import Context, Readable
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.saved_reports import as_text, reports, text_of
from condor_triage.condor_config.summary import is_summary, parse_summary, syntax_error
from condor_triage.errors import UserError
from condor_triage.messages.host_report import Configuration, HostReport
from condor_triage.messages.observations import Heartbeat

_FULL_DUMP = b"# Configuration from machine:"
_ERROR = b"Configuration Error"


def recognises(_file: File, head: bytes) -> bool:
    return head.startswith((_FULL_DUMP, _ERROR)) or is_summary(as_text(head[:2000]))


def configuration_in(file: File, notes: Notes, key: bytes = b"") -> Configuration:
    text = text_of(file)
    if text.startswith(_ERROR.decode()):
        raise UserError(f"holds no configuration: {syntax_error(text) or 'HTCondor could not read it'}")
    if not is_summary(text):
        raise UserError("is output of condor_config_val -dump, which mixes in the defaults; save that of -summary")
    configuration, unread = parse_summary(text, key)
    if not configuration.settings:
        raise UserError("is a configuration dump that holds no setting; was it cut off?")
    if unread:
        notes.warn(file.path, f"has {len(unread):,} lines that are not `NAME = value`, first line {unread[0]}")
    return configuration


def _read(files: list[File], context: Context) -> Iterator[Heartbeat]:
    key = os.urandom(16)

    def report(file: File) -> HostReport:
        if (text := text_of(file)).startswith(_ERROR.decode()) and syntax_error(text):
            return HostReport(syntax_error=syntax_error(text), path=file.path)
        return HostReport(configuration=configuration_in(file, context.notes, key), path=file.path)

    return reports(files, context, "configuration", report)


FORMAT = Readable(recognises, _read)

"""The services' own log: plain lines on a terminal, JSON lines elsewhere, and no secret in either."""

import json
import logging
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import BaseModel, SecretStr

from condor_triage.config.secrets import hidden
from condor_triage.config.settings import Settings
from condor_triage.logs.printable import printable
from condor_triage.logs.redaction import redact


class SecretFilter(logging.Filter):
    """Puts a record's whole text, traceback included, into its message, without the settings' secrets."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._secrets = list(_secrets(settings))

    def clean(self, text: str) -> str:
        return redact(hidden(self._secrets, text))

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg = self.clean(logging.Formatter().format(record))
        record.args = record.exc_info = record.exc_text = record.stack_info = None
        return True


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"time": time, "level": record.levelname.lower(), "stage": record.threadName, "logger": record.name}
        return json.dumps({**fields, "message": record.getMessage()})


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname}: "
        text = "\n".join(map(printable, record.getMessage().split("\n")))
        return f"{self.formatTime(record, '%H:%M:%S')} {level}{text}"


def start_logging(settings: Settings, *more_handlers: logging.Handler) -> None:
    terminal = logging.StreamHandler()
    terminal.setFormatter(PlainLines() if sys.stderr.isatty() else JsonLines())
    handlers = [terminal, *more_handlers]
    for handler in handlers:
        handler.addFilter(SecretFilter(settings))
    logging.basicConfig(handlers=handlers, level=logging.WARNING, force=True)
    logging.getLogger("condor_triage").setLevel(logging.INFO)
    logging.captureWarnings(True)


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel):
        yield from _secrets(vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets(item)

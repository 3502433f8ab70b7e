import json
import logging
import sys

from condor_triage.config.settings import Settings
from condor_triage.runtime.service_log import JsonLines, PlainLines, SecretFilter


def test_secrets_stay_out_of_messages_and_tracebacks_and_text_cannot_drive_a_terminal():
    password = "hunter" + "2-for-kafka"
    try:
        raise ConnectionError(f"refused {password}")
    except ConnectionError:
        record = logging.LogRecord("x", logging.ERROR, "", 0, "tried %s\x1b[2J", (password,), sys.exc_info())
    assert SecretFilter(Settings(kafka={"username": "u", "password": password})).filter(record)
    structured, plain = JsonLines().format(record), PlainLines().format(record)
    assert "\n" not in structured and json.loads(structured)["level"] == "error"
    for text in (structured, plain):
        assert "ConnectionError: refused [redacted]" in text and password not in text and "\x1b" not in text

"""A user words reasons, paths and arguments like alarms, on real daemons under `watch`."""

import contextlib
import re

import pytest
import zstandard

from tests.lab import SCENARIOS
from tests.live.test_scenarios import played
from tests.support.recordings import mistakes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_a_users_words_page_nobody_and_no_argument_is_stored(tmp_path):
    truth, found, messages = played(SCENARIOS / "healthy_user_text.py", tmp_path)
    assert (mistakes(truth, found), messages) == ([], [])
    stored = [path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    text = b"".join(_frames(data) for data in stored)
    assert b"About to exec /bin/sh [redacted]" in text
    assert b"hunter2" not in text


def _frames(data):
    """The bytes, and what each zstd frame among them holds."""
    unpacked = []
    for start in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with contextlib.suppress(zstandard.ZstdError):
            unpacked.append(zstandard.ZstdDecompressor().decompressobj().decompress(data[start.start() :]))
    return b"".join([data, *unpacked])

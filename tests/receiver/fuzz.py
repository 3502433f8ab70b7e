"""Fuzzes Forward messages: pip install atheris; python -m tests.receiver.fuzz -max_total_time=60"""

import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgpack

from tests.support.forward import MODES, encode, event_time

LIMIT = 2**16
NOW = 1_800_000_000
RECORD = {"log": "01/02/27 06:16:55 ERROR: Child pid 7 appears hung! Killing it hard.", "path": "/l/SchedLog"}
ENTRIES = [
    [event_time(NOW), RECORD | {"offset": 9, "host": "h", "pool": "p", "timezone": "Europe/Rome"}],
    [NOW, {"message": "1/2 03:04:05 x"}],
]
SEEDS = [
    *(encode(mode, "condor.schedd", ENTRIES, chunk) for mode in MODES for chunk in (None, "c")),
    encode("forward", "t.StarterLog.slot1", [[[event_time(NOW), {}], RECORD]]),
    msgpack.packb(["PING", "host", "salt", "0" * 128, "", ""]) + b"\xc0",
]


@cache
def parser():
    from condor_triage.config.settings import Settings
    from condor_triage.diagnosis.catalogue import built_in
    from condor_triage.logs.scanner import Scanner
    from condor_triage.receiver.chunk_parser import ChunkParser

    return ChunkParser(Settings(timezone="UTC"), "pool", Scanner(built_in().signatures))


def check(data):
    """Any bytes, cut anywhere, give records that the bus takes and the engine reads, or a ProtocolError."""
    from condor_triage.bus.interface import Topic
    from condor_triage.messages.base import MAX_RECORD_BYTES
    from condor_triage.messages.observations import decode_observation
    from condor_triage.receiver.forward import MessageSplitter, ProtocolError, read_message
    from condor_triage.receiver.handshake import Handshake

    splitter, frames, cut = MessageSplitter(LIMIT), [], len(data) // 3
    with suppress(ProtocolError):
        for piece in (data[:cut], data[cut:]):
            splitter.feed(piece)
            while frame := splitter.take():
                frames.append(frame)
    assert data.startswith(b"".join(frames))
    for frame in frames:
        with suppress(ProtocolError):
            assert Handshake(b"key").answer(frame)[1] is None
        with suppress(ProtocolError):
            message = read_message(frame, LIMIT)
            for record in parser().parse([message] if message else [], "agent", NOW).records:
                assert len(record.value) <= MAX_RECORD_BYTES
                if record.topic == Topic.OBSERVATIONS:
                    assert decode_observation(record.value).pool == record.key


if __name__ == "__main__":
    import atheris

    modules = [f"condor_triage.receiver.{name}" for name in ("forward", "handshake", "file_parts", "chunk_parser")]
    with atheris.instrument_imports(include=modules):
        check(SEEDS[0])
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()

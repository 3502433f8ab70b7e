"""Fuzzes headers and the scanner: pip install atheris; python -m tests.logs.fuzz -max_total_time=60"""

import sys
from unittest.mock import patch
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("America/Chicago")
WORDS = [
    *(b"03/02/26 09:00:00 ", b"11/01/26 01:30:00 ", b"2/29 23:59:59 ", b"1772442000 ", b"Mar  2 09:00:00 "),
    *(b"2026-03-02T09:00:00.5+01:00 ", b"01/01/1900 00:00:00 PM ", b"(pid:8) ", b"(4.1) (77): ", b"\n", b"\r\n"),
    *(b"<192.0.2.1:9618>#1#2#key ", b"ERROR: ", b"Child pid 7 appears hung", b"on hold: ", b"Started job 1.0"),
]


def check(data, cut=0):
    """What must hold for any bytes."""
    from condor_triage.logs import naming
    from condor_triage.messages.observations import decode_observation
    from tests.logs.reading import stream

    naming.from_content(data.decode("latin-1"))
    raw = []
    reader = stream(zone=ZONE, on_raw=raw.append, max_bytes=2000)
    batches = reader.feed(data[:cut]) + reader.feed(data[cut:]) + reader.finish()
    for records in (batches, raw):
        assert [record.start for record in records] + [len(data)] == [0] + [record.end for record in records]
    assert sum(batch.lines for batch in batches) == len(data.removesuffix(b"\n").split(b"\n")) * bool(data)
    for batch in batches:
        assert decode_observation(batch.encode()).model_dump() == batch.model_dump()
        for events in batch.events.values():
            assert events.times == sorted(events.times)
            assert min(events.counts) > 0
            assert all(batch.start <= sample.offset < batch.end for sample in events.samples)


def same_by_shape(data):
    """The way that a storm is read gives what the usual one does."""
    from tests.logs.reading import read

    usual = read(data)
    with patch("condor_triage.logs.scanner._is_storm", return_value=True):
        assert read(data) == usual


def one_input(data):
    """High bytes stand for whole stamps and anchors, which a fuzzer would take long to find through a regex."""
    text = b"".join(WORDS[byte % len(WORDS)] if byte >= 0xC0 else bytes([byte]) for byte in data[1:])
    check(text, data[0] if data else 0)
    same_by_shape(text)


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["condor_triage"]):
        check(b"")
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()

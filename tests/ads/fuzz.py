"""Fuzzes the reader of ad dumps: pip install atheris; python -m tests.ads.fuzz -max_total_time=60"""

import io
import sys

WORDS = [
    *(b"[\n", b'{\n  "', b"\n}\n,\n", b"\n]\n", b'\n  "', b'": ', b" = ", b"\n\n", b'"Scheduler"', b'"Machine"'),
    *(b"MyType", b"Name", b"Machine", b"LastHeardFrom", b"Cpus", b"UpdatesTotal", b"1e999", b"true", b"\\ud800"),
]


def one_input(data):
    """High bytes stand for whole words, which a fuzzer would take long to find."""
    from condor_triage.ads.reading import Polls, is_dump, read_dump
    from condor_triage.messages.snapshot import Snapshot

    text = b"".join(WORDS[byte % len(WORDS)] if 0x80 <= byte < 0xE0 else bytes([byte]) for byte in data)
    is_dump("dump", text)
    dump = read_dump("dump", io.BytesIO(text), {"Scheduler": ["Cpus"]})
    snapshots = Polls("pool").snapshots(dump)
    assert snapshots or dump.problem
    assert [Snapshot.model_validate_json(snapshot.encode()) for snapshot in snapshots] == snapshots


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["condor_triage.ads"]):
        import condor_triage.ads.reading  # noqa: F401
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()

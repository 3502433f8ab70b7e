"""Lines a second through `condor-triage receive` to the embedded bus, and what messages at its limits cost."""

import gzip
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgpack

from benchmarks.workload import rounds
from tests.support.buses import until
from tests.support.forward import KEY, Agent, encode, event_time
from tests.support.ports import free_port
from tests.support.processes import Service

LINES = 500_000
PER_CHUNK = 5000
LIMIT = 16 * 2**20 - 1000


@contextmanager
def receiver() -> Iterator[tuple[int, int]]:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = ["receive", "--state", Path(scratch, "state"), "--listen", f"127.0.0.1:{port}"]
        with Service(Path(scratch, "log"), *arguments, env={"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": KEY}) as service:
            until(lambda: service.said("listening"))
            yield port, service.process.pid


def cost(messages: list[bytes]) -> tuple[bool, float, str]:
    """Whether all were acknowledged, the seconds, and the receiver's own cost in words."""

    def cpu_seconds() -> float:
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    with receiver() as (port, pid), Agent(port) as agent:
        began, used = time.monotonic(), cpu_seconds()
        taken = all(agent.send(message) for message in messages)
        seconds = time.monotonic() - began
        peak = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024
        return taken, seconds, f"{seconds:.1f} s ({cpu_seconds() - used:.1f} CPU s), {peak} MB"


def chunks(mode: str) -> list[bytes]:
    lines = (line for logs in rounds(["SchedLog"]) for line in logs["SchedLog"].splitlines())
    entries = ([event_time(time.time()), {"log": line, "path": "/var/log/condor/SchedLog"}] for line in lines)
    return [encode(mode, "condor", list(islice(entries, PER_CHUNK)), f"c{n}") for n in range(LINES // PER_CHUNK)]


def extremes() -> Iterator[tuple[str, bytes]]:
    def message(entries: bytes, **options: str) -> bytes:
        return msgpack.packb(["SchedLog", entries, {"chunk": "c", **options}])

    def filled(unit: bytes) -> bytes:
        return unit * (LIMIT // len(unit))

    zigzag = "01/02/27 06:00:00 a\n01/02/27 09:00:00 b\n" * 1000
    yield "16 MB of ordinary lines", message(filled(msgpack.packb([0, {"log": "01/02/27 06:00:00 " + "x" * 60}])))
    yield "16 MB of empty arrays", message(filled(msgpack.packb([[[]] * 1000] * 500)))
    yield "16 MB of line breaks", message(filled(msgpack.packb([0, {"log": "\n" * 100_000}])))
    yield "16 MB of stamps that jump about", message(filled(msgpack.packb([0, {"log": zigzag}])))
    yield "16 MB of empty gzip members", message(filled(gzip.compress(b"")), compressed="gzip")
    yield "gzip of 10 GB", message(gzip.compress(msgpack.packb("x" * 10**5) * 100) * 1000, compressed="gzip")
    yield "a header that promises 4 GB", b"\x92\xa1t\xc6\xff\xff\xff\xff" + bytes(LIMIT + 10**6)


def main() -> None:
    print(f"{'input':36}{'goal':12}result")
    for mode in ("forward", "compressed"):
        taken, seconds, words = cost(chunks(mode))
        assert taken
        print(f"{f'{LINES:,} lines, {mode}':36}{'none':12}{LINES / seconds:,.0f} lines/s, {words}", flush=True)
    for title, message in extremes():
        taken, _, words = cost([message])
        print(f"{title:36}{'bounded':12}{'taken' if taken else 'refused'} in {words}", flush=True)


if __name__ == "__main__":
    main()

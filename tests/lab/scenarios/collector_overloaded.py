"""A monitoring host reads whole ads so slowly that it holds every query worker of the collector."""

import contextlib
import os
import select
import signal
import socket
import threading
import time
from pathlib import Path

HOST = "cm4.example.org"
CONFIG = """
COLLECTOR_QUERY_WORKERS = 3
COLLECTOR_QUERY_WORKERS_PENDING = 4
"""
PEER = "127.0.0.50"


def relay(client):
    """Passes one connection on from PEER, at 400 kB a second."""
    with contextlib.suppress(OSError), client, socket.socket() as collector:
        collector.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        collector.bind((PEER, 0))
        collector.connect(("127.0.0.1", 9618))
        while True:
            for source in select.select([client, collector], [], [])[0]:
                if not (data := source.recv(16384)):
                    return
                (collector if source is client else client).sendall(data)
                time.sleep(len(data) / 400_000)


def slow_link():
    server = socket.create_server((PEER, 9700))
    while True:
        threading.Thread(target=relay, args=(server.accept()[0],), daemon=True).start()


def run(pool):
    pool.note = "Twelve loops of condor_status fetched 8 MB each over a slow link for 130 s."
    pool.allow = ["collector_unreachable", "slow_negotiation"]
    threading.Thread(target=slow_link, daemon=True).start()
    ads = [f'MyType = "Inventory"\nName = "rack{n}"\nParts = "{"x" * 8000}"\n' for n in range(1000)]
    Path("/srv/inventory").write_text("\n".join(ads))
    pool.background_jobs(count=2)
    time.sleep(55)
    with pool.fault("collector_overloaded", peer=PEER):
        pool.sh("condor_advertise -multiple UPDATE_AD_GENERIC /srv/inventory")
        query = f"condor_status -pool '{PEER}:9700?sock=collector' -any -af Parts"
        loops = [pool.spawn(f"while :; do {query}; sleep 2; done", "carol") for _ in range(12)]
        time.sleep(130)
        for loop in loops:
            os.killpg(loop.pid, signal.SIGKILL)
    time.sleep(70)
    pool.done.set()
    for dump in Path("/out/input/ads").glob("*.json"):  # the padding is of no interest
        dump.write_text(dump.read_text().replace("x" * 8000, ""))

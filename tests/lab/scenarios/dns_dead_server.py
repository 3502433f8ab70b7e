"""The first name server is dead, so that every lookup waits for its timeout before it asks the second."""

import socket
import struct
import threading
import time
from pathlib import Path

HOST = "ap12.example.org"
TZ = "Europe/Madrid"
CONFIG = """
ALLOW_READ = *.example.org
ALLOW_WRITE = *.example.org
"""
dead = set()


def resolver(address):
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((address, 53))
    name = b"".join(bytes([len(part)]) + part.encode() for part in HOST.split(".")) + b"\0"
    while True:
        query, peer = server.recvfrom(512)
        end = query.index(b"\0", 12) + 5
        kind = query[end - 4 : end - 2]
        data = {b"\0\x01": socket.inet_aton("127.0.0.1"), b"\0\x0c": name}.get(kind)
        answer = b"\xc0\x0c" + kind + struct.pack("!HIH", 1, 0, len(data)) + data if data else b""
        if address not in dead:
            server.sendto(query[:2] + struct.pack("!5H", 0x8580, 1, bool(data), 0, 0) + query[12:end] + answer, peer)


def prepare(pool):
    for address in ("127.0.0.1", "127.0.0.2"):
        threading.Thread(target=resolver, args=(address,), daemon=True).start()
    Path("/etc/hosts").write_text("::1 localhost\n")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\nnameserver 127.0.0.2\noptions timeout:9\n")


def run(pool):
    pool.note = "Lookups took 9 s for 150 s, and the daemons were reconfigured meanwhile, which empties their caches."
    pool.allow = ["slow_negotiation", "collector_unreachable", "schedd_overloaded"]
    pool.background_jobs(count=2)
    time.sleep(50)
    with pool.fault("slow_dns"):
        dead.add("127.0.0.1")
        pool.spawn("condor_reconfig")
        time.sleep(150)
        dead.clear()
    time.sleep(75)

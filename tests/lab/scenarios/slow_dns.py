import socket
import struct
import threading
import time
from pathlib import Path

CONFIG = """
ALLOW_READ = *.example.org
"""
delay = {"s": 0}


def resolver(host):
    """Answers A and PTR questions about this host on 127.0.0.1:53, delay["s"] seconds late."""
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    name = b"".join(bytes([len(part)]) + part.encode() for part in host.split(".")) + b"\0"
    while True:
        query, peer = server.recvfrom(512)
        end = query.index(b"\0", 12) + 5
        kind = query[end - 4 : end - 2]
        data = {b"\0\x01": socket.inet_aton("127.0.0.1"), b"\0\x0c": name}.get(kind)
        reply = query[:2] + struct.pack("!5H", 0x8580, 1, bool(data), 0, 0) + query[12:end]
        if data:
            reply += b"\xc0\x0c" + kind + struct.pack("!HIH", 1, 0, len(data)) + data
        threading.Timer(delay["s"], server.sendto, (reply, peer)).start()


def prepare(pool):
    threading.Thread(target=resolver, args=(pool.host,), daemon=True).start()
    Path("/etc/hosts").write_text("::1 localhost\n")


def run(pool):
    pool.note = "The host's name is only in DNS, and the resolver answered every question 3 s late for 130 s."
    pool.background_jobs()
    time.sleep(80)
    with pool.fault("slow_dns"):
        delay["s"] = 3
        time.sleep(130)
        delay["s"] = 0
    time.sleep(75)

"""Synchronised clients arrive faster than the shared port daemon can hand them on, and it drops the excess.

On Linux 23.9.6 the daemon never forks workers. Its limit is the queue of connections waiting for the target daemon.
"""

import contextlib
import socket
import struct
import threading
import time

HOST = "cm1.example.org"
CONFIG = """
SOCKET_LISTEN_BACKLOG = 128
"""
SHARED_PORT_CONNECT, QUERY_SCHEDD_ADS = 75, 6


def message(*fields):
    body = b"".join(struct.pack(">q", f) if isinstance(f, int) else f.encode() + b"\0" for f in fields)
    return struct.pack(">BI", 1, len(body)) + body


def herd(size, meanwhile):
    """Stands in for many hosts that all look up the schedd at the same moment."""
    request = message(SHARED_PORT_CONNECT, "collector", "TOOL", 20, 0) + message(
        QUERY_SCHEDD_ADS, 3, 'MyType = "Query"', 'TargetType = "Scheduler"', "Requirements = true", "Query", "Scheduler"
    )
    clients = []
    for _ in range(size):
        clients.append(socket.create_connection(("127.0.0.1", 9618), timeout=10))
        if len(clients) % 50 == 0:
            time.sleep(0.03)
    threading.Thread(target=meanwhile).start()
    for client in clients:
        client.sendall(request)
    for client in clients:
        with client, contextlib.suppress(OSError):
            while client.recv(65536):
                pass


def run(pool):
    pool.background_jobs()
    pool.submit("bob", "executable=/bin/sleep\narguments=$RANDOM_INTEGER(20,40)\nrequest_memory=3800\nqueue 80\n")
    time.sleep(80)
    status, queue = [], []

    def users():
        status.append(pool.timed("condor_status"))
        queue.append(pool.timed())

    with pool.fault("shared_port_saturated"):
        for _ in range(40):
            herd(650, users)
            time.sleep(2.2)
    time.sleep(135)  # past the daemon's five-minute statistics dump
    pool.allow += ["collector_unreachable"]
    pool.note = (
        "Forty bursts of 650 simultaneous connections to the collector through the shared port, with a listen backlog "
        f"of 128. Started with a burst, {sum('failed' in t for t in status)} of {len(status)} condor_status calls and "
        f"{sum('failed' in t for t in queue)} of {len(queue)} condor_q calls failed."
    )

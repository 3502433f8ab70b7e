"""Idle connections use up the descriptors of a collector that has a port of its own."""

import contextlib
import socket
import time

HOST = "cm6.example.org"
TZ = "Asia/Tokyo"
CONFIG = """
USE_SHARED_PORT = false
COLLECTOR_USES_SHARED_PORT = false
COLLECTOR_MAX_FILE_DESCRIPTORS = 80
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = "The collector is limited to 80 descriptors and a client leaked two connections a second for 120 s."
    pool.allow = ["collector_unreachable", "daemon_crash_loop", "negotiator_stalled"]
    pool.background_jobs(count=2)
    time.sleep(50)
    leaked = []
    with pool.fault("file_descriptors_exhausted", daemon="collector"):
        for _ in range(240):
            with contextlib.suppress(OSError):
                leaked.append(socket.create_connection(("127.0.0.1", 9618), 1))
            time.sleep(0.5)
        for connection in leaked:
            connection.close()
    time.sleep(65)

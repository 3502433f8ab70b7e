"""Idle connections use up the descriptors of the shared port daemon."""

import contextlib
import socket
import time

HOST = "ap6.example.org"
CONFIG = """
SHARED_PORT_MAX_FILE_DESCRIPTORS = 64
CREATE_CORE_FILES = false
ALL_DEBUG = D_PID D_FDS
"""


def run(pool):
    pool.note = "The shared port is limited to 64 descriptors and a client leaked two connections a second for 110 s."
    pool.allow = ["collector_unreachable", "daemon_crash_loop", "shared_port_saturated"]
    pool.background_jobs(count=2)
    time.sleep(50)
    leaked = []
    with pool.fault("file_descriptors_exhausted", daemon="shared_port"):
        for _ in range(220):
            with contextlib.suppress(OSError):
                leaked.append(socket.create_connection(("127.0.0.1", 9618), 1))
            time.sleep(0.5)
        for connection in leaked:
            connection.close()
    time.sleep(60)

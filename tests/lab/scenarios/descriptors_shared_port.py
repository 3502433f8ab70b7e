"""Idle connections use up the descriptors of the shared port daemon."""

import time

from faults import leak_connections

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
    with pool.fault("file_descriptors_exhausted", daemon="shared_port"):
        leak_connections(seconds=110)
    time.sleep(60)

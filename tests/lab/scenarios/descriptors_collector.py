"""Idle connections use up the descriptors of a collector that has a port of its own."""

import time

from faults import leak_connections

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
    with pool.fault("file_descriptors_exhausted", daemon="collector"):
        leak_connections(seconds=120)
    time.sleep(65)

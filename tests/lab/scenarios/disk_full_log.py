"""LOG fills, so that the daemons cannot even say so."""

import os
import time

HOST = "ap8.example.org"
TZ = "Europe/London"
MASTER = "while :; do condor_master -f; sleep 20; done"  # as systemd would restart it
CONFIG = """
CREATE_CORE_FILES = false
"""


def prepare(pool):
    pool.sh("mount -t tmpfs -o size=8m,mode=755 tmpfs /srv/condor/log; chown condor: /srv/condor/log")


def run(pool):
    pool.note = "LOG is an 8 MB filesystem that a stray file filled for 100 s."
    pool.allow = ["daemon_crash_loop", "collector_unreachable", "negotiator_stalled", "shadow_exception_storm"]
    pool.background_jobs(count=2)
    time.sleep(55)
    with pool.fault("disk_full"):
        pool.sh("dd if=/dev/zero of=/srv/condor/log/core.4711 bs=4k")
        pool.submit("alice", "executable=/bin/sleep\narguments=5\nqueue 10\n")
        time.sleep(100)
        os.unlink("/srv/condor/log/core.4711")
    time.sleep(80)

"""EXECUTE has space but no inodes, so that no job gets a directory."""

import time

HOST = "ep18.example.org"
CONFIG = """
RESERVED_DISK = 0
"""


def prepare(pool):
    pool.sh("mount -t tmpfs -o size=64m,nr_inodes=300,mode=755 tmpfs /srv/condor/execute")
    pool.sh("chown condor: /srv/condor/execute")


def run(pool):
    pool.note = "Empty files used up the 300 inodes of EXECUTE for 110 s."
    pool.allow = ["hold_storm", "shadow_exception_storm", "black_hole_node"]
    pool.background_jobs(count=2)
    pool.background_jobs("bob", count=2)
    time.sleep(55)
    with pool.fault("disk_full", path="/srv/condor/execute"):
        for _ in range(110):
            pool.sh("cd /srv/condor/execute; touch $(seq -f stray%g 300)")
            time.sleep(1)
        pool.sh("rm /srv/condor/execute/stray*")
    time.sleep(75)

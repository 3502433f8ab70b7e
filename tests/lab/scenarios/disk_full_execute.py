"""EXECUTE fills, so that no job's input can be written."""

import os
import time

HOST = "ep9.example.org"
TZ = "America/Los_Angeles"
CONFIG = """
RESERVED_DISK = 0
"""
JOBS = (
    "executable=/bin/sleep\narguments=4\nshould_transfer_files=YES\ntransfer_input_files=in.dat\n"
    "request_disk=2MB\nqueue 3\n"
)


def prepare(pool):
    pool.sh("mount -t tmpfs -o size=64m,mode=755 tmpfs /srv/condor/execute; chown condor: /srv/condor/execute")


def work(pool, rounds):
    for _ in range(rounds):
        for user in ("alice", "bob"):
            pool.submit(user, JOBS)
        time.sleep(25)


def run(pool):
    pool.note = "EXECUTE is a 64 MB filesystem that a stray file filled for 100 s."
    pool.allow = ["hold_storm", "shadow_exception_storm", "black_hole_node"]
    for user in ("alice", "bob"):
        pool.sh(f"head -c 1000000 /dev/zero > /srv/home/{user}/in.dat", user)
    work(pool, 2)
    with pool.fault("disk_full", path="/srv/condor/execute"):
        pool.sh("dd if=/dev/zero of=/srv/condor/execute/leftover bs=4k")
        work(pool, 4)
        os.unlink("/srv/condor/execute/leftover")
    work(pool, 3)

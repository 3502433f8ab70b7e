"""EXECUTE fills and empties with the jobs, SPOOL takes one large file, and LOG is nearly full but steady."""

import time

from host_dumps import Machine, grow, keep_saving_disks, save_configurations, small_disk

CONFIG = "RESERVED_DISK = 0\nJOB_DEFAULT_REQUESTDISK = 1024"


def prepare(pool):
    small_disk(pool, "/srv/condor/execute", "size=64m")
    small_disk(pool, "/srv/condor/spool", "size=64m")
    small_disk(pool, "/srv/condor/log", "size=200m")
    pool.sh("head -c 178m /dev/zero > /srv/condor/log/old.tar")


def run(pool):
    pool.note = "No disk is on its way to being full."
    host = Machine(pool)
    save_configurations(host)
    keep_saving_disks(host, every=20)
    pool.background_jobs()
    for turn in range(3):
        grow(pool, "/srv/condor/execute/scratch", 1700, 130)
        pool.sh("rm /srv/condor/execute/scratch")
        time.sleep(10)
        if turn == 1:
            pool.sh("head -c 42m /dev/zero > /srv/condor/spool/sandbox.tar")

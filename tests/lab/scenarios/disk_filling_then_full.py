"""SPOOL fills steadily until the schedd cannot write its queue."""

import time

from host_dumps import Machine, grow, keep_saving_disks, save_configurations, small_disk

TZ = "Europe/Lisbon"
CONFIG = "CREATE_CORE_FILES = false"


def prepare(pool):
    small_disk(pool, "/srv/condor/spool", "size=40m")


def run(pool):
    pool.note = "A file in SPOOL grew for five minutes, and the disk was then full for a minute."
    pool.allow = ["daemon_crash_loop", "disk_filling"]
    host = Machine(pool)
    save_configurations(host)
    keep_saving_disks(host, every=20)
    pool.background_jobs(every=10, count=1)
    time.sleep(30)
    with pool.fault("disk_full", path="/srv/condor/spool"):
        grow(pool, "/srv/condor/spool/checkpoint.tar", 680, 370)

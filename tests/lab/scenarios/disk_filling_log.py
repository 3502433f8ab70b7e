"""A runaway file is filling LOG."""

import time

from host_dumps import Machine, grow, keep_saving_disks, save_configurations, small_disk

HOST = "ap4.example.org"
TZ = "Pacific/Auckland"


def prepare(pool):
    small_disk(pool, "/srv/condor/log", "size=48m")


def run(pool):
    pool.note = "A file in LOG grew by 7 MB a minute. The recording ends with a tenth of the disk left."
    host = Machine(pool)
    save_configurations(host)
    keep_saving_disks(host, every=45, options="-Ph")
    pool.background_jobs()
    time.sleep(50)
    with pool.fault("disk_filling", path="/srv/condor/log", notifies=True):
        grow(pool, "/srv/condor/log/audit.trace", 600, 350)

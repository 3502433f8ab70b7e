"""Empty files are using up the inodes of one node's EXECUTE, in bursts."""

import time

from host_dumps import CENTRAL, keep_saving_disks, small_disk, working_pool

CONFIG = CENTRAL + "RESERVED_DISK = 0\n"


def prepare(pool):
    small_disk(pool, "/srv/ep2/execute", "size=256m,nr_inodes=20000")


def run(pool):
    pool.note = "Every 40 s some 2,000 files were left in EXECUTE on ep2, which has 20,000 inodes."
    keep_saving_disks(*working_pool(pool), options="-Pi")
    time.sleep(35)
    with pool.fault("disk_filling", path="/srv/ep2/execute", notifies=True):
        for burst, count in enumerate((1500, 2600, 1800, 2400, 1200, 2900, 2000, 2200)):
            pool.sh(f"mkdir /srv/ep2/execute/left{burst}; cd /srv/ep2/execute/left{burst}; seq {count} | xargs touch")
            time.sleep(40)

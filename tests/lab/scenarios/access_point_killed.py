import time

from access_points import boot_access_point, submit_at
from machines import CENTRAL, boot, power_off

STOCK_TIMERS = True
TZ = "America/Chicago"
CONFIG = CENTRAL


def run(pool):
    pool.note = "A second access point, with jobs running and waiting, is killed outright. Its logs are not recorded."
    boot(pool, 1)
    second = boot_access_point(pool, 2)
    submit_at(pool, 2, "alice", "executable=/bin/sleep\narguments=60\nqueue 30\n")
    time.sleep(150)
    with pool.fault("access_point_lost", node="ap2.example.org"):
        power_off(second)
        time.sleep(480)

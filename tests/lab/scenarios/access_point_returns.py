import time

from access_points import boot_access_point, submit_at
from machines import CENTRAL, boot, power_off

CONFIG = CENTRAL


def run(pool):
    pool.note = "A second access point with running jobs is killed outright, and started again four minutes later."
    boot(pool, 1)
    second = boot_access_point(pool, 2)
    submit_at(pool, 2, "alice", "executable=/bin/sleep\narguments=900\nqueue 5\n")
    time.sleep(100)
    with pool.fault("access_point_lost", node="ap2.example.org"):
        power_off(second)
        time.sleep(240)
        boot_access_point(pool, 2)
    time.sleep(90)

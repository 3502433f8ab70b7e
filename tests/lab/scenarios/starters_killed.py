import time

from machines import CENTRAL, boot, work

TZ = "Africa/Cairo"
CONFIG = CENTRAL


def run(pool):
    pool.note = "A runaway cleaner killed every starter on all three nodes every 8 s."
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 60, 2)
    with pool.fault("shadow_exception_storm"):
        pool.spawn("for i in $(seq 16); do pkill -KILL -x condor_starter; sleep 8; done")
        work(pool, 135, 2)
    work(pool, 60, 1)
    time.sleep(20)

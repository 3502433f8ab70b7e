import time

from machines import CENTRAL, boot, configured, work

STOCK_TIMERS = True
POLL_S = 60
CONFIG = CENTRAL


def run(pool):
    pool.note = "A CURB_MATCHMAKING that is always true kept the schedd from asking for any match."
    for number in range(1, 3):
        boot(pool, number, "CLAIM_WORKLIFE = 0")
    work(pool, 60, 1)
    with pool.fault("no_jobs_start"), configured(pool, "CURB_MATCHMAKING = RecentDaemonCoreDutyCycle < 0.98"):
        work(pool, 480, 1, users=("alice", "bob", "carol"))
    time.sleep(45)

import time

from machines import CENTRAL, boot, configured, work

TZ = "Asia/Tokyo"
CONFIG = CENTRAL


def run(pool):
    pool.note = "A mistyped NEGOTIATOR_SLOT_CONSTRAINT hid every node from the negotiator, and the pool emptied."
    for number in range(1, 4):
        boot(pool, number, "CLAIM_WORKLIFE = 0")
    work(pool, 60, 2)
    with pool.fault("no_jobs_start"), configured(pool, 'NEGOTIATOR_SLOT_CONSTRAINT = OpSys == "LINUS"'):
        work(pool, 450, 1)
    time.sleep(45)

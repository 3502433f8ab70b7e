import time

from machines import CENTRAL, address, boot, firewall, work

TZ = "Europe/Helsinki"
CONFIG = CENTRAL + "CLAIM_WORKLIFE = 0\n"


def run(pool):
    pool.note = "A firewall closed the way from the access point to all three nodes, which went on advertising."
    pool.allow = ["no_jobs_start"]
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 30, 1)
    time.sleep(60)
    with pool.fault("claims_fail", notifies=True):
        for number in range(1, 4):
            firewall(pool, "add", "all", address(number), 9618)
        work(pool, 360, 1)
        for number in range(1, 4):
            firewall(pool, "del", "all", address(number), 9618)
    time.sleep(60)

import time

from machines import CENTRAL, boot, work

CONFIG = CENTRAL


def run(pool):
    pool.note = "No fault: the pool has no nodes until jobs have waited seven minutes, and gives them back afterwards."
    work(pool, 45, 2)
    time.sleep(380)
    for number in range(1, 5):
        boot(pool, number)
    time.sleep(90)
    for number in range(1, 5):
        pool.sh(f"condor_off -master -name ep{number}.example.org")
    time.sleep(20)

"""A small pool that is idle most of the hour. HTCondor's own timers, statistics and debug levels."""

import time

HOST = "ap9.example.org"
TZ = "UTC"
POLL_S = 120
STOCK_TIMERS = True
CONFIG = "NUM_CPUS = 24"


def run(pool):
    for user, count, pause in (("alice", 60, 1500), ("bob", 3, 900), ("carol", 100, 1200)):
        pool.submit(user, f"executable=/bin/sleep\narguments=$RANDOM_INTEGER(20,90)\nlog=jobs.log\nqueue {count}\n")
        time.sleep(pause)
    pool.note = "No fault: three batches of jobs with long silences between them."

"""Five condor_q loops: a storm that never uses all of the schedd's workers."""

import os
import signal
import time

HOST = "ap7.example.edu"


def run(pool):
    pool.background_jobs()
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nrequest_memory=7000\nqueue 1500\n")
    time.sleep(80)
    with pool.fault("query_storm"):
        loops = [pool.spawn("while :; do condor_q -all -af JobStatus; done", "carol") for _ in range(5)]
        time.sleep(70)
        for loop in loops:
            os.killpg(loop.pid, signal.SIGTERM)
    time.sleep(90)
    pool.allow += ["schedd_overloaded"]
    pool.note = "carol ran five loops of condor_q over 1,500 jobs for 70 s."

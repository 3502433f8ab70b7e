"""The collector is killed without a word, again and again, as the kernel does when memory runs out."""

import os
import signal
import time

HOST = "cm7.example.org"


def run(pool):
    pool.note = "SIGKILL to the collector three times, 50 s apart. Only a kernel log could prove the reason."
    pool.allow = ["collector_unreachable", "daemon_crash_loop"]
    pool.background_jobs(count=2)
    time.sleep(50)
    with pool.fault("out_of_memory", daemon="collector") as fault:
        fault["or"] = ["daemon_crash_loop"]
        for pause in (50, 50, 15):
            os.kill(pool.pid("collector"), signal.SIGKILL)
            time.sleep(pause)
    time.sleep(65)

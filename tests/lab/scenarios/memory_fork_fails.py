"""The schedd cannot fork, as under strict overcommit."""

import os
import signal
import time

HOST = "ap10.example.org"
TZ = "Africa/Nairobi"


def run(pool):
    pool.note = "Every clone by the schedd failed with ENOMEM for 100 s."
    pool.background_jobs(count=2)
    pool.background_jobs("bob", every=15, count=1)
    time.sleep(50)
    with pool.fault("out_of_memory", daemon="schedd"):
        failing = pool.spawn(
            f"exec strace -o /dev/null -p {pool.pid('schedd')} -e trace=clone,clone3 "
            "-e inject=clone,clone3:error=ENOMEM"
        )
        for _ in range(5):
            pool.sh("condor_q", "bob")
            time.sleep(20)
        os.killpg(failing.pid, signal.SIGTERM)
    time.sleep(70)

"""An overloaded file server answers only in short spurts while the schedd writes job events to it."""

import random
import threading
import time

HOST = "submit1.example.org"
CONFIG = """
STATISTICS_WINDOW_SECONDS = 60
STATISTICS_WINDOW_QUANTUM = 15
STATISTICS_TO_PUBLISH = DC:2
"""


def run(pool):
    nfs = pool.shared_mount("/srv/nfs/home")
    pool.sh("install -d -o alice -g alice /srv/nfs/home/alice")
    pool.background_jobs()
    pool.submit(
        "alice",
        "executable=/bin/sleep\narguments=$RANDOM_INTEGER(25,50)\nrequest_memory=5000\n"
        "log=/srv/nfs/home/alice/sweep.log\nqueue 300\n",
    )
    time.sleep(40)

    def prune():  # alice's script drops sweep points it no longer needs; the schedd logs each removal
        for proc in range(299, 100, -1):
            pool.sh(f"condor_rm -constraint 'Owner==\"alice\" && ProcId=={proc}'", "alice", 60)
            if pool.done.wait(4):
                return

    threading.Thread(target=prune, daemon=True).start()
    time.sleep(45)
    before, during = pool.timed(), []
    with pool.fault("schedd_blocked_on_filesystem"):
        end = time.time() + 180
        for at in (50, 100, 140):
            threading.Timer(at, lambda: during.append(pool.timed())).start()
        while time.time() < end:
            with pool.stalled(nfs):
                time.sleep(random.uniform(8, 24))
            time.sleep(0.01)
    time.sleep(100)
    pool.allow += ["schedd_overloaded", "slow_negotiation"]
    pool.note = (
        "The mount holding alice's job event log froze for 8 to 24 s at a time, with 10 ms of service between, "
        f"for three minutes. condor_q took {', '.join(during)} against {before} before."
    )

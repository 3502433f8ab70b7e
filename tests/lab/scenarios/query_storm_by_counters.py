"""From 25.4 a schedd does not log queries. Its own answer counts them, and times them by user."""

import threading
import time

HOST = "ap4.example.org"
LOOP = "until [ -e /srv/stop ]; do condor_q -af ClusterId ProcId JobStatus; sleep 0.1; done"
ASK = f"condor_status -schedd -direct {HOST} -statistics DC:2 -json"


def ask_the_schedd(pool):
    while not pool.done.wait(15):
        pool.sh(f"{ASK} > /out/input/ads/schedd-$(date -u +%Y%m%dT%H%M%SZ).json")


def run(pool):
    pool.note = "bob ran 12 loops of condor_q over his 4,000 jobs for 100 s, while carol looked every 5 s."
    threading.Thread(target=ask_the_schedd, args=(pool,), daemon=True).start()
    pool.background_jobs()
    pool.submit("bob", "executable=/bin/sleep\narguments=1800\nrequest_memory=90000\nqueue 4000\n")
    pool.spawn("while sleep 5; do condor_q; done", "carol")
    time.sleep(90)
    with pool.fault("query_storm", user="bob"):
        loops = [pool.spawn(f"exec timeout 140 sh -c '{LOOP}'", "bob") for _ in range(12)]
        time.sleep(100)
        pool.sh("touch /srv/stop")
        for loop in loops:
            loop.wait()
    time.sleep(70)
    pool.allow += ["schedd_overloaded"]

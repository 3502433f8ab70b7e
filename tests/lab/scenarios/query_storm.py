"""Scripts poll the whole queue with condor_q in tight loops."""

import time

HOST = "ap4.example.org"
LOOP = "until [ -e /srv/stop ]; do condor_q -all -af ClusterId ProcId JobStatus; sleep 0.2; done"


def run(pool):
    pool.background_jobs()
    for _ in range(4):
        pool.submit("alice", "executable=/bin/sleep\narguments=1800\nrequest_memory=3800\nqueue 1000\n")
    for _ in range(4):
        time.sleep(20)
        before = pool.timed("condor_q -all")
    with pool.fault("query_storm"):
        loops = [pool.spawn(f"exec timeout 160 sh -c '{LOOP}'", "bob") for _ in range(24)]
        during = []
        for _ in range(3):
            time.sleep(38)
            during.append(pool.timed("condor_q -all"))
        pool.sh("touch /srv/stop")
        for loop in loops:
            loop.wait()
    for _ in range(4):
        time.sleep(20)
        pool.timed("condor_q -all")
    pool.allow += ["schedd_overloaded"]
    pool.note = (
        "bob ran 24 loops of condor_q over a queue of 4,000 jobs for two minutes. "
        f"condor_q -all took {', '.join(during)} against {before} before."
    )

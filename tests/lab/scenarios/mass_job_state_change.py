"""A user removes 31,000 queued jobs with one command.

The job and site event logs are on a healthy real disk and are synced. With everything in memory it is over in 16 s.
"""

import shutil
import tempfile
import threading
import time

HOST = "ap3.example.org"
CONFIG = """
NUM_CPUS = 10
ENABLE_USERLOG_FSYNC = true
EVENT_LOG = /srv/data/site/events
EVENT_LOG_FSYNC = true
EVENT_LOG_MAX_SIZE = 0
EVENT_LOG_JOB_AD_INFORMATION_ATTRS = Owner, RequestMemory
"""
POLL_S = 15
DISK = tempfile.mkdtemp(dir="/var/tmp")


def prepare(pool):
    pool.sh(f"mkdir /srv/data && mount --bind {DISK} /srv/data && chmod 755 /srv/data")
    pool.sh("install -d -o alice /srv/data/alice && install -d -o condor /srv/data/site")


def run(pool):
    pool.background_jobs()
    for batch in range(10):
        pool.submit(
            "alice",
            f"executable=/bin/sleep\narguments=3600\nrequest_memory=3800\nlog=scan{batch}.log\nqueue 3100\n",
            "/srv/data/alice",
        )
        time.sleep(6)
    time.sleep(85)
    before, during = pool.timed(), []
    with pool.fault("mass_job_state_change", user="alice"):
        for at in (0.2, 8, 25):
            threading.Timer(at, lambda: during.append(pool.timed())).start()
        start = time.time()
        pool.sh("condor_rm alice", "alice", 200)
        while time.time() < start + 240 and pool.sh("condor_q alice -limit 1 -af ClusterId", "alice"):
            time.sleep(5)
        drained = time.time() - start
    time.sleep(90)
    shutil.rmtree(DISK, ignore_errors=True)
    pool.allow += ["schedd_overloaded"]
    pool.note = (
        f"alice removed her 31,000 jobs with one condor_rm; they took {drained:.0f} s to leave the queue. "
        f"condor_q took {', '.join(during)} against {before} before."
    )

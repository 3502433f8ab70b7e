"""A file server freezes at regular intervals; each time, the shadows writing job events to it are killed as hung."""

import time

HOST = "sched01.example.org"
CONFIG = """
NUM_CPUS = 24
MEMORY = 48000
SHADOW_NOT_RESPONDING_TIMEOUT = 30
"""
POLL_S = 25


def run(pool):
    nfs = pool.shared_mount("/srv/nfs/home")
    pool.sh("install -d -o alice -g alice /srv/nfs/home/alice")
    pool.background_jobs()
    pool.submit(
        "alice",
        "executable=/bin/sleep\narguments=$RANDOM_INTEGER(12,22)\nrequest_memory=3300\n"
        "log=/srv/nfs/home/alice/reco.log\nqueue 400\n",
    )
    time.sleep(80)
    before, during = pool.timed(), []
    with pool.fault("shadows_hung_on_filesystem", user="alice"):
        for wave in range(3):
            start = time.time()
            with pool.stalled(nfs):
                time.sleep(35)
                during.append(pool.timed())
                time.sleep(max(0, start + 58 - time.time()))
            if wave < 2:
                time.sleep(start + 120 - time.time())
    time.sleep(80)
    pool.allow += ["shadow_exception_storm"]
    pool.note = (
        "The mount holding alice's job event log froze for 58 s every 120 s, three times, with the shadow hang "
        f"timeout cut to 30 s. Her jobs were restarted; condor_q took {', '.join(during)} against {before} before."
    )

import os
import time
from pathlib import Path

MASTER = (
    "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketime.so.1 FAKETIME_TIMESTAMP_FILE=/srv/offset "
    "FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 exec condor_master -f"
)


def offset(seconds):
    Path("/srv/offset.new").write_text(f"{seconds:+d}\n")
    os.rename("/srv/offset.new", "/srv/offset")


def prepare(pool):
    pool.sh("mount -t tmpfs -o mode=1777 tmpfs /dev/shm")
    offset(0)


def run(pool):
    pool.note = (
        "The daemons' clock (faketime) stepped two hours forward and was stepped back 120 s later. Times here and in "
        "snapshot names are true; those in logs and ads are two hours ahead during the fault."
    )
    pool.background_jobs()
    time.sleep(85)
    with pool.fault("clock_jump"):
        offset(7200)
        time.sleep(120)
        offset(0)
    time.sleep(110)

"""The clock is set forward by less than the master notices."""

import os
import time
from pathlib import Path

HOST = "ap14.example.org"
TZ = "UTC"
MASTER = (
    "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketime.so.1 FAKETIME_TIMESTAMP_FILE=/srv/offset "
    "FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 exec condor_master -f"
)
STEP = 600


def offset(seconds):
    Path("/srv/offset.new").write_text(f"{seconds:+d}\n")
    os.rename("/srv/offset.new", "/srv/offset")


def prepare(pool):
    pool.sh("mount -t tmpfs -o mode=1777 tmpfs /dev/shm")
    offset(0)


def run(pool):
    pool.note = f"The daemons' clock (faketime) stepped {STEP:+d} s and stayed there. Snapshot names keep true time."
    pool.background_jobs(count=2)
    time.sleep(65)
    with pool.fault("clock_jump"):
        offset(STEP)
        time.sleep(10)
    time.sleep(110)

"""The clock is set back by less than the master notices."""

import time

from faults import MASTER_ON_FAKE_CLOCK, prepare_fake_clock, set_clock_offset

HOST = "ap13.example.org"
TZ = "America/New_York"
MASTER = MASTER_ON_FAKE_CLOCK
STEP = -150
prepare = prepare_fake_clock


def run(pool):
    pool.note = f"The daemons' clock (faketime) stepped {STEP:+d} s and stayed there. Snapshot names keep true time."
    pool.background_jobs(count=2)
    time.sleep(65)
    with pool.fault("clock_jump"):
        set_clock_offset(STEP)
        time.sleep(10)
    time.sleep(190)

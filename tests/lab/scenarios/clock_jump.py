import time

from faults import MASTER_ON_FAKE_CLOCK, prepare_fake_clock, set_clock_offset

MASTER = MASTER_ON_FAKE_CLOCK
prepare = prepare_fake_clock


def run(pool):
    pool.note = (
        "The daemons' clock (faketime) stepped two hours forward and was stepped back 120 s later. Times here and in "
        "snapshot names are true; those in logs and ads are two hours ahead during the fault."
    )
    pool.background_jobs()
    time.sleep(85)
    with pool.fault("clock_jump"):
        set_clock_offset(7200)
        time.sleep(120)
        set_clock_offset(0)
    time.sleep(110)

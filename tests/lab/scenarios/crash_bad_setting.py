"""A typo in the configuration stops the negotiator and the collector, which both read it, at every start."""

import time
from pathlib import Path

HOST = "cm2.example.org"
TZ = "Europe/Berlin"
CONFIG = """
CREATE_CORE_FILES = false
ALL_DEBUG = D_SUB_SECOND D_CAT
"""


def run(pool):
    pool.note = "NEGOTIATOR_CONSIDER_PREEMPTION was given a value that is not a boolean, and mended 100 s later."
    pool.allow = ["negotiator_stalled", "collector_unreachable"]
    pool.background_jobs(count=2)
    time.sleep(50)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("daemon_crash_loop"):
        config.write_text(good + 'NEGOTIATOR_CONSIDER_PREEMPTION = "nope"\n')
        pool.sh("condor_reconfig")
        time.sleep(100)
        config.write_text(good)
        time.sleep(25)
    time.sleep(70)

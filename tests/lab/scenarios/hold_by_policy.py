import time
from pathlib import Path

TZ = "America/Los_Angeles"
CONFIG = 'DEBUG_TIME_FORMAT = "%Y-%m-%d %H:%M:%S "\n'


def run(pool):
    pool.note = "A new SYSTEM_PERIODIC_HOLD had its unit wrong and held the idle and running jobs of three users."
    pool.allow = ["mass_job_state_change"]
    for user, count in (("alice", 60), ("bob", 200), ("carol", 40)):
        pool.submit(user, f"executable=/bin/sleep\narguments=100\nrequest_memory=500\nqueue {count}\n")
    time.sleep(70)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("hold_storm", user="bob"):
        config.write_text(good + "SYSTEM_PERIODIC_HOLD = RequestMemory > 64\n")
        pool.sh("condor_reconfig")
        time.sleep(90)
        config.write_text(good)
        pool.sh("condor_reconfig")
    time.sleep(70)

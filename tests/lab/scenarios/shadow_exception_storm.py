import time
from pathlib import Path

from machines import boot

HOST = "ap1.example.org"
CONFIG = f"""
CONDOR_HOST = {HOST}
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
NUM_CPUS = 4
"""


def run(pool):
    pool.note = (
        "For 130 s the access point's configuration had a value that shadows cannot parse, so every new shadow "
        "excepted, on any of three execute nodes, and its job went back to idle. Only ap1's logs are recorded."
    )
    boot(pool, 1)
    boot(pool, 2)
    pool.background_jobs()
    time.sleep(80)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("shadow_exception_storm"):
        config.write_text(good + "ENABLE_USERLOG_FSYNC = off\n")
        pool.submit("alice", "executable=/bin/sleep\narguments=20\nlog=fit.log\nqueue 12\n")
        time.sleep(130)
        config.write_text(good)
    time.sleep(80)

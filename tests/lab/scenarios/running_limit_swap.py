import time
from pathlib import Path

TZ = "Pacific/Auckland"
CONFIG = "SCHEDD_INTERVAL = 300\nUPDATE_INTERVAL = 300\n"


def run(pool):
    pool.note = "RESERVED_SWAP was set above the host's virtual memory, so the schedd started no job."
    pool.background_jobs()
    time.sleep(50)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("running_job_limit"):
        config.write_text(good + "RESERVED_SWAP = 1000000\n")
        pool.sh("condor_reconfig")
        time.sleep(130)
        config.write_text(good)
        pool.sh("condor_reconfig")
    time.sleep(50)

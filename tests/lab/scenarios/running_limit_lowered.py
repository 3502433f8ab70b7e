import time
from pathlib import Path

CONFIG = "NUM_CPUS = 24\n"


def run(pool):
    pool.note = "MAX_JOBS_RUNNING was lowered to 4 under 24 long jobs, which were evicted and then sat idle."
    pool.submit("bob", "executable=/bin/sleep\narguments=900\nqueue 24\n")
    time.sleep(60)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("running_job_limit"):
        config.write_text(good + "MAX_JOBS_RUNNING = 4\n")
        pool.sh("condor_reconfig")
        time.sleep(140)
        config.write_text(good)
        pool.sh("condor_reconfig")
    time.sleep(60)

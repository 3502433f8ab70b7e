"""A harmless push of policy, and soon after it one user's jobs are held by their own fault."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "Asia/Kolkata"
CONFIG = CENTRAL
CENTRAL_PUSH = (
    "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - EnteredCurrentStatus > 172800\nMAX_JOBS_RUNNING = 5000"
)
JOBS = "executable=/bin/true\nshould_transfer_files=YES\ntransfer_output_files=result.dat\nqueue 60\n"


def run(pool):
    pool.note = "carol's jobs write no output file. The push before them did no harm."
    central, *nodes = working_pool(pool)
    central.push("50-limits.conf", CENTRAL_PUSH)
    for node in nodes:
        node.push("60-policy.conf", "START = TARGET.RequestMemory < 64000")
    with pool.fault("hold_storm", user="carol"):
        pool.submit("carol", JOBS)
        time.sleep(130)
    save_configurations(central, *nodes)

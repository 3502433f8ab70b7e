"""A push makes the schedd add a requirement that no node meets to each new job."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "UTC"
CONFIG = CENTRAL
NOTE = "JOB_TRANSFORM_Os asks for a system that no node runs."
PUSHED = """JOB_TRANSFORM_NAMES = Os
JOB_TRANSFORM_Os @=end
  SET Requirements ($(MY.Requirements)) && TARGET.OpSysAndVer == "AlmaLinux9"
@end
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["no_jobs_start", "jobs_never_match"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("45-transform.conf", PUSHED)
        time.sleep(270)
        save_configurations(*hosts)

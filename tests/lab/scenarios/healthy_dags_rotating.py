import time
from pathlib import Path

TZ = "Pacific/Chatham"
CONFIG = """
MAX_DEFAULT_LOG = 40 Kb
MAX_SCHEDD_LOG = 40 Kb
MAX_SHADOW_LOG = 40 Kb
NUM_CPUS = 16
DAGMAN_USER_LOG_SCAN_INTERVAL = 2
"""


def run(pool):
    pool.note = "No fault: three DAGs with retries, one of them removed halfway, while the logs rotate at 40 KB."
    for user in ("alice", "bob", "carol"):
        home = Path("/srv/home", user)
        (home / "step.sh").write_text("#!/bin/sh\nsleep $((3 + $$ % 9))\nexit $(($$ % 5 == 0))\n")
        (home / "step.sh").chmod(0o755)
        (home / "step.sub").write_text("executable=step.sh\nqueue\n")
        (home / "work.dag").write_text("".join(f"JOB n{n} step.sub\nRETRY n{n} 3\n" for n in range(120)))
        pool.sh(f"cd {home} && condor_submit_dag -maxjobs 15 work.dag", user)
        time.sleep(40)
    pool.sh("condor_rm -constraint 'JobUniverse == 7'", "bob")
    time.sleep(180)

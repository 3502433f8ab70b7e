"""A harmless push, and in the same second the first of several crashes that have nothing to do with it."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = "MAX_HISTORY_LOG = 50000000\nMAX_JOBS_PER_OWNER = 50000\nPRIORITY_HALFLIFE = 43200\nSCHEDD_INTERVAL = 40"


def run(pool):
    pool.note = "The schedd was sent SIGSEGV four times, just after a push that did no harm."
    hosts = working_pool(pool)
    with pool.fault("daemon_crash_loop", daemon="schedd"):
        hosts[0].push("40-tuning.conf", PUSHED)
        for _ in range(4):
            pool.sh("kill -SEGV $(pgrep -x condor_schedd)")
            time.sleep(28)
    time.sleep(40)
    save_configurations(*hosts)

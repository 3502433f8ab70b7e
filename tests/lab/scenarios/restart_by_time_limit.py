from machines import CENTRAL, boot, work

TZ = "Europe/Lisbon"
CONFIG = f"""{CENTRAL}
POLLING_INTERVAL = 2
WANT_SUSPEND = false
PREEMPT = TotalJobRunTime > 50
"""


def run(pool):
    pool.note = "Every node evicts a job after 50 s. carol's four jobs need longer, and start over and over."
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 30, 1)
    with pool.fault("jobs_restart_in_loop", user="carol"):
        pool.submit("carol", "executable=/bin/sleep\narguments=600\nqueue 4\n")
        work(pool, 420, 1, users=("alice",))
        pool.sh("condor_rm carol")
    work(pool, 45, 1)

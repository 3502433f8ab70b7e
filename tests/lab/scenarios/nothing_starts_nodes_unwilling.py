import time

from machines import CENTRAL, boot, configured, work

TZ = "America/Denver"
CONFIG = CENTRAL


def run(pool):
    pool.note = "Every node's START came to need a health attribute that nothing sets; they went to the Owner state."
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 60, 3, users=("carol",))
    unwilling = "START = NODE_IS_HEALTHY =?= true\nIS_OWNER = NODE_IS_HEALTHY =!= true"
    with pool.fault("no_jobs_start", also=["nodes_refuse_jobs"]), configured(pool, unwilling, (1, 2, 3)):
        work(pool, 450, 4, users=("carol",))
    time.sleep(45)

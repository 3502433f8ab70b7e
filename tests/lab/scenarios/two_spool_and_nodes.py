"""Two unrelated faults at once."""

import time

from faults import slow_down_fsync
from machines import CENTRAL, address, boot, power_off

CONFIG = f"""{CENTRAL}
UPDATE_INTERVAL = 25
MASTER_UPDATE_INTERVAL = 25
CLASSAD_LIFETIME = 70
JOB_DEFAULT_LEASE_DURATION = 90
STATISTICS_TO_PUBLISH = DC:2
"""


def run(pool):
    pool.note = "Four of six nodes lost power while each fsync by the schedd took two seconds."
    machines = {number: boot(pool, number) for number in range(1, 7)}
    pool.background_jobs(every=12, count=1)
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nqueue 14\n")
    time.sleep(90)
    with pool.fault("execute_nodes_lost"), pool.fault("slow_spool_disk"):
        for number in range(3, 7):
            power_off(machines[number])
            pool.sh(f"ip route add unreachable {address(number)} table local")
        slow_down_fsync(pool, milliseconds=2000, seconds=170)
    time.sleep(70)

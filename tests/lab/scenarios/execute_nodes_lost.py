import time

from machines import CENTRAL, address, boot, power_off

HOST = "ap1.example.org"
CONFIG = f"""{CENTRAL}
UPDATE_INTERVAL = 25
MASTER_UPDATE_INTERVAL = 25
CLASSAD_LIFETIME = 60
JOB_DEFAULT_LEASE_DURATION = 90
"""


def run(pool):
    pool.note = (
        "Four of six busy execute nodes lost power together and booted again 170 s later. Ads live 60 s and job "
        "leases 90 s. Execute nodes' own logs are not recorded."
    )

    machines = {n: boot(pool, n) for n in range(1, 7)}
    pool.background_jobs(count=2)
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nlog=long.log\nqueue 14\n")
    time.sleep(95)
    lost = [3, 4, 5, 6]
    with pool.fault("execute_nodes_lost"):
        for n in lost:
            power_off(machines[n])
            pool.sh(f"ip route add unreachable {address(n)} table local")
        time.sleep(170)
        for n in lost:
            pool.sh(f"ip route del unreachable {address(n)} table local")
            boot(pool, n)
    time.sleep(80)

import time

from machines import BEHIND_NAT, CENTRAL, address, boot, power_off, work

TZ = "America/Denver"
CONFIG = CENTRAL + "UPDATE_INTERVAL = 300\n"
BROKER = "DAEMON_LIST = MASTER, COLLECTOR\nCONDOR_HOST = ccb9.example.org"


def run(pool):
    pool.note = "The separate CCB broker of three nodes was down for 150 s, so nothing could connect to them."
    pool.allow = ["execute_nodes_lost", "shadow_exception_storm"]
    broker = boot(pool, 9, BROKER, "ccb")
    time.sleep(10)
    for number in range(1, 4):
        boot(pool, number, BEHIND_NAT + "CCB_ADDRESS = ccb9.example.org")
    work(pool, 60, 1)
    with pool.fault("ccb_failures"):
        power_off(broker)
        pool.sh(f"ip route add unreachable {address(9)} table local")
        work(pool, 150, 1)
        pool.sh(f"ip route del unreachable {address(9)} table local")
        boot(pool, 9, BROKER, "ccb")
    work(pool, 75, 1)

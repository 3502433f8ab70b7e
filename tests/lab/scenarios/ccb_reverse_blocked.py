from machines import BEHIND_NAT, CENTRAL, address, boot, firewall, work

CONFIG = CENTRAL + "SCHEDD.USE_SHARED_PORT = false\nSCHEDD_ARGS = -p 9700\nCCB_TIMEOUT = 20\n"


def run(pool):
    pool.note = "Three nodes are behind CCB, and a firewall rejected their reversed connections to the schedd."
    pool.allow = ["execute_nodes_lost", "shadow_exception_storm"]
    for number in range(1, 4):
        boot(pool, number, BEHIND_NAT)
    work(pool, 60, 1)
    with pool.fault("ccb_failures"):
        for number in range(1, 4):
            firewall(pool, "add", address(number), "127.0.0.1", 9700)
        work(pool, 150, 1)
        for number in range(1, 4):
            firewall(pool, "del", address(number), "127.0.0.1", 9700)
    work(pool, 60, 1)

from machines import CENTRAL, address, boot, firewall, work

CONFIG = CENTRAL + "COLLECTOR_HOST = ap1.example.org:9620\nCOLLECTOR_USES_SHARED_PORT = false\n"
BEHIND_NAT = "CCB_ADDRESS = $(COLLECTOR_HOST)\nPRIVATE_NETWORK_NAME = site"


def run(pool):
    pool.note = "Three nodes are behind CCB, and a firewall rejected their reversed connections to the access point."
    pool.allow = ["execute_nodes_lost", "shadow_exception_storm"]
    for number in range(1, 4):
        boot(pool, number, BEHIND_NAT)
    work(pool, 60, 1)
    with pool.fault("ccb_failures"):
        for number in range(1, 4):
            firewall(pool, "add", address(number), "127.0.0.1", 9618)
        work(pool, 150, 1)
        for number in range(1, 4):
            firewall(pool, "del", address(number), "127.0.0.1", 9618)
    work(pool, 60, 1)

import time

from machines import CENTRAL, address, boot, firewall

CONFIG = CENTRAL + "UPDATE_INTERVAL = 25\nMASTER_UPDATE_INTERVAL = 25\nCLASSAD_LIFETIME = 60\n"


def run(pool):
    pool.note = "A firewall cut three of five idle nodes off from the collector. No job ran, and ads live 60 s."
    for number in range(1, 6):
        boot(pool, number)
    time.sleep(70)
    with pool.fault("execute_nodes_lost"):
        for number in (2, 3, 4):
            firewall(pool, "add", address(number), "127.0.0.1", 9618)
        time.sleep(160)
        for number in (2, 3, 4):
            firewall(pool, "del", address(number), "127.0.0.1", 9618)
    time.sleep(70)

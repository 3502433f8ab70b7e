import time

from machines import CENTRAL, address, boot, power_off

TZ = "America/Sao_Paulo"
CONFIG = CENTRAL + "SCHEDD_INTERVAL = 300\nUPDATE_INTERVAL = 300\nNEGOTIATOR_INTERVAL = 60\nNUM_CPUS = 2\n"


def run(pool):
    pool.note = "Three of five busy nodes lost power. With HTCondor's own timers their ads outlive the recording."
    machines = {number: boot(pool, number) for number in range(1, 6)}
    time.sleep(25)
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nqueue 10\n")
    time.sleep(75)
    with pool.fault("execute_nodes_lost"):
        for number in (1, 2, 5):
            power_off(machines[number])
            pool.sh(f"ip route add unreachable {address(number)} table local")
        time.sleep(200)

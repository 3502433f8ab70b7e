from machines import CENTRAL, boot, power_off, work

CONFIG = CENTRAL + "CLAIM_WORKLIFE = 0\n"


def run(pool):
    pool.note = "No fault: ep2 reboots three times without notice, and is matched while it is away."
    machines = {number: boot(pool, number) for number in range(1, 5)}
    work(pool, 45, 1)
    for _ in range(3):
        power_off(machines[2])
        work(pool, 45, 2)
        machines[2] = boot(pool, 2)
        work(pool, 75, 2)

from machines import BEHIND_NAT, CENTRAL, boot, power_off, work

CONFIG = CENTRAL + "UPDATE_INTERVAL = 25\nMASTER_UPDATE_INTERVAL = 25\nCLASSAD_LIFETIME = 60\n"


def run(pool):
    pool.note = (
        "No fault: nodes behind CCB come and go, three on request and one without notice; carol's jobs fail at "
        "once on every node, and dave's, which also fail, may only run on ep1."
    )
    machines = {number: boot(pool, number, BEHIND_NAT) for number in range(1, 6)}
    work(pool, 45, 2)
    pool.submit("carol", "executable=/bin/false\nqueue 60\n")
    work(pool, 45, 2)
    for number in (3, 4, 5):
        pool.sh(f"condor_off -fast -master -name ep{number}.example.org")
    boot(pool, 6, BEHIND_NAT)
    boot(pool, 7, BEHIND_NAT)
    work(pool, 45, 1)
    power_off(machines[2])
    pool.submit("dave", 'executable=/bin/false\nrequirements=Machine=="ep1.example.org"\nqueue 30\n')
    work(pool, 135, 1)

"""For scenarios with further access points."""

from machines import boot
from pool import wait_for


def boot_access_point(pool, number):
    machine = boot(pool, number, "DAEMON_LIST = MASTER, SCHEDD", role="ap")
    wait_for(lambda: "Total for" in pool.sh(f"condor_q -name ap{number}.example.org"), "a schedd", every=1)
    return machine


def submit_at(pool, number, user, description):
    command = f"cd /srv/home/{user} && condor_submit -terse -name ap{number}.example.org"
    print(pool.sh(command, user, stdin=description), flush=True)

import time

from access_points import boot_access_point, submit_at
from machines import CENTRAL, boot

CONFIG = CENTRAL


def run(pool):
    pool.note = (
        "No fault: of three further access points with jobs, one has its schedd turned off, one is shut down for "
        "good, and one is restarted. Their logs are not recorded."
    )
    boot(pool, 1)
    for number in (2, 3, 4):
        boot_access_point(pool, number)
        submit_at(pool, number, "alice", "executable=/bin/sleep\narguments=40\nqueue 10\n")
    time.sleep(90)
    pool.sh("CONDOR_CONFIG=/srv/ap2/config condor_off -schedd")
    time.sleep(20)
    pool.sh("CONDOR_CONFIG=/srv/ap3/config condor_off -fast -master")
    time.sleep(20)
    pool.sh("CONDOR_CONFIG=/srv/ap4/config condor_restart")
    time.sleep(450)

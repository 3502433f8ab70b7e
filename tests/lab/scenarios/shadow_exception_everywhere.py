from pathlib import Path

from machines import CENTRAL, boot, work

TZ = "Asia/Tokyo"
CONFIG = CENTRAL + "USER_JOB_WRAPPER = /srv/wrapper\nSHADOW_DEBUG = D_PID\n"
WRAPPER = '#!/bin/sh\nexec "$@"\n'


def run(pool):
    pool.note = "The job wrapper lost its execute bit on all three nodes, so no starter could run a job."
    Path("/srv/wrapper").write_text(WRAPPER)
    Path("/srv/wrapper").chmod(0o755)
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 60, 2)
    with pool.fault("shadow_exception_storm"):
        Path("/srv/wrapper").chmod(0o644)
        work(pool, 105, 1)
        Path("/srv/wrapper").chmod(0o755)
    work(pool, 60, 1)

from pathlib import Path

from machines import CENTRAL, boot, work

TZ = "Asia/Tokyo"
CONFIG = CENTRAL + "USER_JOB_WRAPPER = /srv/wrapper\nSHADOW_DEBUG = D_PID\n"
WRAPPER = """#!/bin/sh
[ -e /srv/broken ] && echo "cannot mount the site's container image" > "$_CONDOR_WRAPPER_ERROR_FILE" && exit 1
exec "$@"
"""


def run(pool):
    pool.note = "The job wrapper failed on all three nodes, so every shadow excepted with the starter's error."
    Path("/srv/wrapper").write_text(WRAPPER)
    Path("/srv/wrapper").chmod(0o755)
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 60, 2)
    with pool.fault("shadow_exception_storm"):
        Path("/srv/broken").touch()
        work(pool, 105, 1)
        Path("/srv/broken").unlink()
    work(pool, 60, 1)

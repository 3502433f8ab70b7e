import os
from pathlib import Path

from machines import CENTRAL, boot, work

TZ = "Asia/Kathmandu"
CONFIG = CENTRAL


def run(pool):
    pool.note = "The job wrapper on ep4, one of four nodes, exited 0 without running the job."
    Path("/srv/wrapper").write_text('#!/bin/sh\n[ -e "/srv/broken.$(hostname)" ] && exit 0\nexec "$@"\n')
    os.chmod("/srv/wrapper", 0o755)
    for number in range(1, 5):
        boot(pool, number, "USER_JOB_WRAPPER = /srv/wrapper")
    work(pool, 75, 2)
    with pool.fault("black_hole_node", node="ep4.example.org"):
        Path("/srv/broken.ep4.example.org").touch()
        work(pool, 135, 8)
        os.unlink("/srv/broken.ep4.example.org")
    work(pool, 60, 1)

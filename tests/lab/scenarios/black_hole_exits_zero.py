import os
from pathlib import Path

from faults import job_wrapper
from machines import CENTRAL, boot, work

TZ = "Asia/Kathmandu"
CONFIG = CENTRAL


def run(pool):
    pool.note = "The job wrapper on ep4, one of four nodes, exited 0 without running the job."
    wrapper = job_wrapper("exit 0")
    for number in range(1, 5):
        boot(pool, number, wrapper)
    work(pool, 75, 2)
    with pool.fault("black_hole_node", node="ep4.example.org"):
        Path("/srv/broken.ep4.example.org").touch()
        work(pool, 135, 8)
        os.unlink("/srv/broken.ep4.example.org")
    work(pool, 60, 1)

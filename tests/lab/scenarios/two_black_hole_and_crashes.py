"""Two unrelated faults at once."""

import os
import signal
from pathlib import Path

from faults import job_wrapper
from machines import CENTRAL, boot, work

TZ = "Europe/Lisbon"
CONFIG = CENTRAL + "CREATE_CORE_FILES = false\n"


def run(pool):
    pool.note = "Every job on ep1, one of three nodes, died of SIGILL at once. Meanwhile the negotiator crashed thrice."
    wrapper = job_wrapper("kill -ILL $$")
    for number in range(1, 4):
        boot(pool, number, wrapper)
    work(pool, 60, 2)
    with pool.fault("black_hole_node", node="ep1.example.org"):
        Path("/srv/broken.ep1.example.org").touch()
        work(pool, 45, 5)
        with pool.fault("daemon_crash_loop", daemon="negotiator"):
            for _ in range(3):
                os.kill(pool.pid("negotiator"), signal.SIGBUS)
                work(pool, 30, 5)
        os.unlink("/srv/broken.ep1.example.org")
    work(pool, 60, 1)

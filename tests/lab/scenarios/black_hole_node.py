import os
import time
from pathlib import Path

from faults import job_wrapper
from machines import CENTRAL, boot

HOST = "ap1.example.org"
CONFIG = CENTRAL


def run(pool):
    pool.note = (
        "Of four execute nodes, ep3 lost the software its job wrapper needs, so every job there exited 127 at "
        "once and it swallowed most of the queue. Execute nodes' own logs are not recorded."
    )
    wrapper = job_wrapper("exit 127")
    for n in range(1, 5):
        boot(pool, n, wrapper)
    pool.background_jobs()

    def work(rounds, count):
        for _ in range(rounds):
            pool.submit(
                "alice", f"executable=/bin/sleep\narguments=$RANDOM_INTEGER(25,40)\nlog=sim.log\nqueue {count}\n"
            )
            time.sleep(15)

    work(1, 10)
    work(5, 3)
    with pool.fault("black_hole_node", node="ep3.example.org"):
        Path("/srv/broken.ep3.example.org").touch()
        work(8, 18)
        os.unlink("/srv/broken.ep3.example.org")
    work(5, 2)

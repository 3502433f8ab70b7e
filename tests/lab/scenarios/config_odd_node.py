"""One node has always differed from its peers, in a setting that fails each job. There is one dump of each host."""

import time

from host_dumps import CENTRAL, Machine, save_configurations

CONFIG = CENTRAL


def run(pool):
    pool.note = "USER_JOB_WRAPPER on ep3 alone is a program that fails."
    pool.allow = ["black_hole_node"]
    hosts = [Machine(pool), Machine(pool, 1), Machine(pool, 2, "MEMORY = 32000")]
    for user in ("alice", "bob"):
        pool.background_jobs(user, every=15, count=4)
    time.sleep(60)
    with pool.fault("bad_configuration", node="ep3.example.org", notifies=True):
        hosts.append(Machine(pool, 3, "USER_JOB_WRAPPER = /bin/false\nMEMORY = 24000"))
        time.sleep(170)
        save_configurations(*hosts)

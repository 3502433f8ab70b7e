import time

import machines
import queues

CONFIG = machines.CENTRAL + "NUM_CPUS = 2\n"


def run(pool):
    pool.note = (
        "Beside a waiting queue, ep1 was given START = False, ep2 was drained and never resumed, and ep3's START "
        "names an attribute that nothing defines."
    )
    queues.boot(pool, "", "", "", "")
    queues.keep_saving(pool)
    pool.submit("alice", queues.sleepers(60, seconds="$RANDOM_INTEGER(30,45)"))
    time.sleep(45)
    queues.reconfigure(pool, 1, "START = False")
    pool.sh("condor_drain -quick -reason kernel-update ep2.example.org")
    queues.reconfigure(pool, 3, "START = ScratchIsMounted && Cpus > 0")
    queues.lasting(pool, *({"kind": "nodes_refuse_jobs", "node": f"ep{n}.example.org"} for n in (1, 2, 3)), seconds=380)

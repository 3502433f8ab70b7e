import time

import queues

CONFIG = "NUM_CPUS = 16"


def run(pool):
    pool.note = "alice's two jobs reserve eight cores each and leave them idle, while bob's wait."
    queues.keep_saving(pool)
    pool.submit("alice", queues.sleepers(2, "request_cpus = 8", 3000))
    time.sleep(25)
    pool.submit("bob", queues.sleepers(12, "request_memory = 1000\nrequest_disk = 1GB"))
    queues.lasting(pool, {"kind": "resources_wasted", "user": "alice"}, seconds=400)

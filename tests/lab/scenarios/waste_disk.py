import time

import queues
from pool import wait_for


def run(pool):
    pool.note = "alice's two jobs reserve nearly all scratch space and write nothing, while bob's wait."
    queues.keep_saving(pool)
    disk = int(wait_for(lambda: pool.sh("condor_status -af Disk"), "the slot"))
    pool.submit("alice", queues.sleepers(2, f"request_disk = {disk * 48 // 100}", 3000))
    time.sleep(25)
    pool.submit("bob", queues.sleepers(12, f"request_disk = {disk // 10}"))
    queues.lasting(pool, {"kind": "resources_wasted", "user": "alice"}, seconds=400)

"""No fault: a dashboard polls the queue, a script submits at a steady beat, and one submission is large."""

import time

HOST = "ap9.example.edu"


def run(pool):
    pool.spawn("while :; do condor_q -all -totals; sleep 3; done", "bob")
    time.sleep(70)
    for _ in range(30):
        pool.submit("carol", "executable=/bin/true\nqueue 1\n")
        time.sleep(4)
    pool.submit(
        "alice", "executable=/bin/sleep\narguments=40\nrequest_memory=2000 + 1000 * ($(Process) % 4)\nqueue 12000\n"
    )
    time.sleep(130)
    pool.note = "No fault: condor_q every 3 s, a submission every 4 s, then 12,000 autoclusters that cost 5 s a cycle."

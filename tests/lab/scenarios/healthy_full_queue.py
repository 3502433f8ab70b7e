import machines
import queues

CONFIG = machines.CENTRAL + queues.CONFIG + "MATLAB_LIMIT = 2\nMEMORY = 1200\n"
HOLDS_MEMORY = "import time; held = b'x' * 400_000_000; time.sleep(600)"


def run(pool):
    pool.note = (
        "No fault: the open node is full, a licence limit is reached meanwhile, a job uses the memory that it "
        "reserved, a DAG waits its turn, a job is held by its owner, and the other node is kept for its buyers."
    )
    queues.boot(pool, "", 'START = TARGET.Owner == "buyer"')
    queues.keep_saving(pool)
    pool.sh(f'echo "{HOLDS_MEMORY}" > /srv/tmp/hold.py')
    pool.submit("alice", "executable=/usr/bin/python3\narguments=/srv/tmp/hold.py\nrequest_memory=512\nqueue\n")
    pool.submit("bob", queues.sleepers(20, "concurrency_limits = matlab"))
    pool.submit("carol", queues.sleepers(1, "hold = true"))
    queues.submit_dag(
        pool, "dave", slow_dag="JOB a a.sub\nJOB b a.sub\nPARENT a CHILD b\n", a_sub=queues.sleepers(1, "", 400)
    )
    queues.lasting(pool, seconds=380)

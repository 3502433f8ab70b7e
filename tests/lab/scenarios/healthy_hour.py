"""An hour of work and idleness with nothing wrong, under HTCondor's own timers."""

import time

STOCK_TIMERS = True
CONFIG = "NUM_CPUS = 16"
POLL_S = 300


def jobs(low, high, count, log="jobs.log", extra=""):
    return f"executable=/bin/sleep\narguments=$RANDOM_INTEGER({low},{high})\nlog={log}\n{extra}\nqueue {count}\n"


def run(pool):
    began = time.monotonic()

    def until(minute):
        time.sleep(max(0, began + 60 * minute - time.monotonic()))

    pool.shared_mount("/srv/nfs/home")
    pool.submit("alice", jobs(20, 90, 150, "/srv/nfs/home/alice.log"))
    pool.spawn("timeout 900 sh -c 'while sleep 5; do condor_q; done'", "alice")
    until(3)
    pool.submit("bob", jobs(15, 45, 600, extra="request_memory=2048"))
    until(5)
    nodes = " ".join(f"N{n}" for n in range(6))
    dag = "".join(f"JOB {node} node.sub\n" for node in ("split", *nodes.split())) + f"PARENT split CHILD {nodes}\n"
    pool.sh("cat >/srv/home/carol/node.sub", "carol", stdin=jobs(5, 15, 1))
    pool.sh("cd /srv/home/carol && cat >analysis.dag && condor_submit_dag analysis.dag", "carol", stdin=dag)
    until(8)
    pool.sh("condor_hold -constraint 'Owner==\"bob\" && ProcId>=595'", "bob")
    pool.submit("dave", jobs(5, 10, 2, extra="should_transfer_files=YES\ntransfer_output_files=missing.dat"))
    until(11)
    pool.sh("condor_reconfig")
    until(14)
    pool.sh("condor_rm bob", "bob")
    until(42)  # the pool has been idle for over twenty minutes
    pool.submit("carol", jobs(20, 90, 100, "/srv/nfs/home/carol.log"))
    until(52)
    pool.sh("condor_restart -schedd")
    until(55)
    pool.submit("dave", jobs(10, 30, 20))
    until(60)
    pool.note = "No fault: batches of jobs, a DAG, holds, a removal, a reconfig and a restart, with idleness between."

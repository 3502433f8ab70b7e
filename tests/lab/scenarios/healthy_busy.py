"""A busy pool with nothing wrong."""

import threading
import time

HOST = "ap5.example.org"
CONFIG = """
NUM_CPUS = 20
MEMORY = 40000
CLAIM_WORKLIFE = 60
"""
POLL_S = 25


def run(pool):
    def jobs(low, high, count, extra=""):
        return f"executable=/bin/sleep\narguments=$RANDOM_INTEGER({low},{high})\nlog=jobs.log\n{extra}\nqueue {count}\n"

    def watch(user, command, every):
        while not pool.done.wait(every):
            pool.sh(command, user)

    pool.background_jobs()
    for args in (
        ("alice", "condor_q", 15),
        ("bob", "condor_q -nobatch", 40),
        ("carol", "condor_q -dag; condor_status", 30),
    ):
        threading.Thread(target=watch, args=args, daemon=True).start()
    pool.submit("alice", jobs(10, 30, 1500))
    time.sleep(40)
    pool.submit("bob", jobs(15, 45, 800, "request_memory=2048"))
    time.sleep(30)
    nodes = [f"N{n}" for n in range(10)]
    dag = "".join(f"JOB {n} node.sub\n" for n in ["split", *nodes, "merge"])
    dag += f"PARENT split CHILD {' '.join(nodes)}\nPARENT {' '.join(nodes)} CHILD merge\n"
    pool.sh("cat >/srv/home/carol/node.sub", "carol", stdin=jobs(5, 15, 1))
    pool.sh("cd /srv/home/carol && cat >analysis.dag && condor_submit_dag analysis.dag", "carol", stdin=dag)
    time.sleep(60)
    pool.submit("bob", jobs(5, 10, 3, "priority=10\nshould_transfer_files=YES\ntransfer_output_files=result.dat"))
    time.sleep(50)
    pool.sh("condor_rm -constraint 'Owner==\"alice\" && ProcId>=1460'", "alice")
    time.sleep(40)
    pool.sh("condor_hold -constraint 'Owner==\"bob\" && ProcId>=795'", "bob")
    time.sleep(40)
    pool.sh("condor_reconfig")
    time.sleep(50)
    pool.submit("alice", jobs(10, 30, 1200, "request_memory=1024"))
    time.sleep(60)
    pool.sh("condor_release -constraint 'Owner==\"bob\" && ProcId>=795'", "bob")
    waited = pool.timed()
    time.sleep(120)
    pool.note = (
        "No fault: 3,500 jobs from four users with steady churn, a DAG, 40 removals, three jobs held for a missing "
        f"output file, five held and released by their owner, and a reconfig. condor_q took {waited}."
    )

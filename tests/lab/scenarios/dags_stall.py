import queues

CONFIG = queues.CONFIG
QUICK = queues.sleepers(1, seconds=1)
CHAIN = "JOB first quick.sub\n{}\nJOB last quick.sub\nPARENT first CHILD middle\nPARENT middle CHILD last\n"


def run(pool):
    pool.note = (
        "A node of alice's DAG asks for more memory than there is, a node of bob's sub-DAG is held for a missing "
        "output file, and the PRE script of one of carol's nodes never returns."
    )
    queues.keep_saving(pool)
    queues.submit_dag(
        pool,
        "alice",
        fit_dag=CHAIN.format("JOB middle huge.sub"),
        quick_sub=QUICK,
        huge_sub=queues.sleepers(1, "request_memory = 500GB"),
    )
    queues.submit_dag(
        pool,
        "bob",
        outer_dag=CHAIN.format("SUBDAG EXTERNAL middle inner.dag"),
        inner_dag="JOB plot plot.sub\n",
        quick_sub=QUICK,
        plot_sub=queues.sleepers(1, "should_transfer_files = yes\ntransfer_output_files = plot.png", 1),
    )
    queues.submit_dag(
        pool,
        "carol",
        stage_dag=CHAIN.format("JOB middle quick.sub\nSCRIPT PRE middle /bin/sleep 9999"),
        quick_sub=QUICK,
    )
    queues.lasting(pool, *({"kind": "dag_stalled", "user": user} for user in ("alice", "bob", "carol")), seconds=420)

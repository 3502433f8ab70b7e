import queues

CONFIG = queues.CONFIG
QUICK = queues.sleepers(1, seconds=1)


def run(pool):
    pool.note = (
        "A node of alice's DAG exits 1 at each retry, a POST script fails in bob's sub-DAG, and carol's DAG names a "
        "node that it does not define. dave's succeeds at its second try."
    )
    queues.keep_saving(pool)
    queues.submit_dag(
        pool,
        "alice",
        fit_dag="JOB fit false.sub\nRETRY fit 1\nJOB plot quick.sub\nPARENT fit CHILD plot\n",
        false_sub="executable=/bin/false\nqueue\n",
        quick_sub=QUICK,
    )
    queues.submit_dag(
        pool,
        "bob",
        outer_dag="SUBDAG EXTERNAL part inner.dag\n",
        inner_dag="JOB sum quick.sub\nSCRIPT POST sum /bin/false\n",
        quick_sub=QUICK,
    )
    queues.submit_dag(pool, "carol", typo_dag="JOB one quick.sub\nPARENT one CHILD two\n", quick_sub=QUICK)
    queues.submit_dag(
        pool,
        "dave",
        flaky_dag="JOB try flaky.sub\nRETRY try 2\n",
        flaky_sub="executable=flaky.sh\nshould_transfer_files=no\nqueue\n",
        flaky_sh="#!/bin/sh\n[ -e /srv/tmp/tried ] || { touch /srv/tmp/tried; exit 1; }\n",
    )
    queues.lasting(pool, *({"kind": "dag_failed", "user": user} for user in ("alice", "bob", "carol")), seconds=130)

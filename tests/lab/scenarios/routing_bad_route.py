import queues

CONFIG = queues.router("REQUIREMENTS (RequestCpus < 8")


def run(pool):
    pool.note = "The only route has a syntax error."
    queues.keep_saving(pool)
    with pool.fault("job_routing_fails"):
        queues.routed_work(pool, 140)

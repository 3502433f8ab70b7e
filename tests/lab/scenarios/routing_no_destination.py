import queues

CONFIG = queues.router(settings="JOB_ROUTER_SCHEDD2_NAME = gone.example.org\nJOB_ROUTER_SCHEDD2_SPOOL = /srv/tmp")


def run(pool):
    pool.note = "The router submits to a schedd that does not exist."
    queues.keep_saving(pool)
    with pool.fault("job_routing_fails"):
        queues.routed_work(pool, 140)

import queues

CONFIG = queues.router(
    settings="SUBMIT_REQUIREMENT_NAMES = Project\nSUBMIT_REQUIREMENT_Project = WantRouting || Project =!= undefined"
)


def run(pool):
    pool.note = "A submit requirement of the schedd refuses every routed copy."
    queues.keep_saving(pool)
    with pool.fault("job_routing_fails"):
        queues.routed_work(pool, 140)

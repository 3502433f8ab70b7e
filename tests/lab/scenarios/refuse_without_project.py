import queues

CONFIG = queues.CONFIG + "START = TARGET.ProjectName =!= undefined && TARGET.MaxHours <= 48\n"


def run(pool):
    pool.note = (
        "The node takes only jobs with a project and a limit of 48 hours. alice has no project; bob asks for 96."
    )
    queues.keep_saving(pool)
    pool.submit("alice", queues.sleepers(5, "+MaxHours = 1"))
    pool.submit("bob", queues.sleepers(5, '+MaxHours = 96\n+ProjectName = "ice"'))
    pool.submit("carol", queues.sleepers(3, '+MaxHours = 2\n+ProjectName = "ice"', 300))
    queues.lasting(pool, *({"kind": "nodes_refuse_jobs", "user": user} for user in ("alice", "bob")))

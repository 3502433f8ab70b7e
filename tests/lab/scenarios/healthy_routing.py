import queues

CONFIG = queues.router()


def run(pool):
    pool.note = "No fault: jobs that no slot matches are routed, and their copies run. One user removes some meanwhile."
    queues.keep_saving(pool)
    pool.submit("bob", queues.sleepers(3, "+WantRouting = true\nrequirements = WantRouting is false", 900))
    queues.routed_work(pool, 340)
    pool.sh("condor_rm bob")
    queues.routed_work(pool, 40)

import queues

CONFIG = queues.CONFIG


def run(pool):
    pool.note = "alice asks for more cores than any node has, bob for more disk, and carol for a GPU; there is none."
    queues.keep_saving(pool)
    pool.background_jobs(every=60, count=2)
    asks = {"alice": "request_cpus=64", "bob": "request_disk=900TB", "carol": "request_gpus=1"}
    for user, ask in asks.items():
        pool.submit(user, queues.sleepers(4, ask))
    queues.lasting(pool, *({"kind": "jobs_never_match", "user": user} for user in asks))

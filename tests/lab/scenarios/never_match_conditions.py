import machines
import queues

CONFIG = machines.CENTRAL + queues.CONFIG


def run(pool):
    pool.note = (
        "alice asks for an OS that has been retired, bob misspells an attribute, and carol wants much memory together "
        "with a scratch disk, which only the small node has."
    )
    queues.boot(pool, "MEMORY = 64000", "MEMORY = 8000\nHasFastScratch = true\nSTARTD_ATTRS = HasFastScratch")
    queues.keep_saving(pool)
    pool.background_jobs(every=60, count=2)
    asks = {
        "alice": 'requirements = OpSysAndVer == "CentOS7"',
        "bob": "requirements = TARGET.HasFastScrach",
        "carol": "requirements = HasFastScratch\nrequest_memory = 32GB",
    }
    for user, ask in asks.items():
        pool.submit(user, queues.sleepers(4, ask))
    queues.lasting(pool, *({"kind": "jobs_never_match", "user": user} for user in asks))

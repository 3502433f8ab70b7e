import queues

CONFIG = "FLOCK_TO = cm.partner.example.org\n"


def run(pool):
    pool.note = "No fault that this pool could see: alice's jobs fit no node here, and are offered to a partner's pool."
    with open("/etc/hosts", "a") as hosts:
        hosts.write("127.0.0.77 cm.partner.example.org\n")
    queues.keep_saving(pool)
    pool.background_jobs(every=60, count=2)
    pool.submit("alice", queues.sleepers(4, "request_memory = 200GB"))
    queues.lasting(pool)

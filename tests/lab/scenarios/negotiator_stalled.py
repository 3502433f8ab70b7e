import time


def run(pool):
    pool.note = (
        "The negotiator was stopped with SIGSTOP for 220 s, so jobs sat idle beside free slots; nothing killed it."
    )
    pool.background_jobs()
    time.sleep(90)
    with pool.fault("negotiator_stalled"), pool.stalled(pool.pid("negotiator")):
        pool.submit("alice", "executable=/bin/sleep\narguments=15\nqueue 12\n")
        time.sleep(220)
    time.sleep(80)

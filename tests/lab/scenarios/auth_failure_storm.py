import time

CONFIG = """
ALLOW_WRITE = alice@example.org, bob@example.org, dave@example.org, condor@*, root@*
ALLOW_DAEMON = condor@*, root@*
ALLOW_ADMINISTRATOR = condor@*, root@*
"""


def run(pool):
    pool.note = (
        "carol is missing from ALLOW_WRITE and her script retried condor_submit about once a second for two minutes."
    )
    pool.background_jobs()
    time.sleep(75)
    with pool.fault("auth_failure_storm", user="carol", daemon="schedd"):
        end = time.time() + 120
        while time.time() < end:
            pool.submit("carol", "executable=/bin/sleep\narguments=5\nqueue\n")
            time.sleep(0.8)
    time.sleep(70)

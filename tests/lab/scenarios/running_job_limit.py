import time

CONFIG = """
MAX_JOBS_RUNNING = 10
NUM_CPUS = 40
"""


def run(pool):
    pool.note = (
        "MAX_JOBS_RUNNING is 10 on a 40-core pool; alice submitted 80 jobs, which sat idle beside free cores until "
        "she removed them."
    )
    pool.allow = ["mass_job_state_change"]
    pool.background_jobs(count=2)
    time.sleep(75)
    with pool.fault("running_job_limit"):
        pool.submit("alice", "executable=/bin/sleep\narguments=$RANDOM_INTEGER(50,80)\nqueue 80\n")
        time.sleep(170)
        pool.sh("condor_rm alice")
    time.sleep(80)

"""A user releases thousands of held jobs, which logs nothing."""

import time

HOST = "ap8.example.edu"
POLL_S = 30


def run(pool):
    pool.background_jobs()
    pool.submit("carol", "executable=/bin/sleep\narguments=900\nrequest_memory=7000\nhold=true\nqueue 4000\n")
    pool.submit("bob", "executable=/bin/sleep\narguments=900\nrequest_memory=7000\nqueue 800\n")
    time.sleep(170)
    with pool.fault("mass_job_state_change", user="carol"):
        pool.sh("condor_release carol", "carol")
        time.sleep(10)
    time.sleep(100)
    pool.note = "carol released her 4,000 held jobs with one condor_release."

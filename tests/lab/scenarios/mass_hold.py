"""A user holds thousands of idle jobs with one command."""

import time

HOST = "ap4.example.edu"
POLL_S = 60
CONFIG = """
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_UPDATE_INTERVAL = 300
COLLECTOR_UPDATE_INTERVAL = 900
LOGS_USE_TIMESTAMP = true
"""


def run(pool):
    pool.background_jobs(every=40)
    pool.submit("bob", "executable=/bin/sleep\narguments=900\nrequest_memory=7000\nqueue 6000\n")
    time.sleep(170)
    with pool.fault("mass_job_state_change", user="bob"):
        pool.sh("condor_hold bob", "bob")
        time.sleep(30)
    time.sleep(200)
    pool.note = "bob held his 6,000 jobs with one condor_hold."

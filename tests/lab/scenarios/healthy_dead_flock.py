import time

HOST = "ap9.example.org"
CONFIG = """
FLOCK_TO = 127.0.0.77:9700
CONDOR_VIEW_HOST = 127.0.0.78:9700
"""


def run(pool):
    pool.note = "No fault: a flocking target and a view collector are gone, and the only jobs can match nowhere."
    pool.submit("alice", "executable=/bin/sleep\narguments=20\nrequest_memory=900000\nqueue 20\n")
    time.sleep(330)

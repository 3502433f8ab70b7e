import time

TZ = "Europe/London"
CONFIG = """
MAX_CONCURRENT_DOWNLOADS = 1
BYTES_REQUIRED_TO_QUEUE_FOR_TRANSFER = 1000000
NUM_CPUS = 18
SCHEDD_INTERVAL = 300
"""
JOBS = """executable=/usr/bin/truncate
arguments=-s 3M out.$(Process)
should_transfer_files=YES
transfer_executable=false
queue 16
"""


def run(pool):
    pool.note = "bob's jobs queued for minutes to return their output to a slow filesystem, one at a time."
    pool.sh("mkdir -p /srv/export /srv/data; chmod 1777 /srv/export")
    pool.spawn("exec bindfs -f -o allow_other,direct_io --write-rate=250k /srv/export /srv/data")
    pool.background_jobs(count=1)
    time.sleep(45)
    with pool.fault("transfer_queue_backlog"):
        pool.submit("bob", JOBS, "/srv/data")
        time.sleep(215)
    time.sleep(45)

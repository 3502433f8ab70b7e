import time

CONFIG = """
MAX_CONCURRENT_UPLOADS = 2
BYTES_REQUIRED_TO_QUEUE_FOR_TRANSFER = 1000000
NUM_CPUS = 26
"""


def run(pool):
    pool.note = (
        "MAX_CONCURRENT_UPLOADS is 2 and alice's 20 jobs each read a 4 MB input from a slow filesystem, so "
        "they waited minutes in the transfer queue while holding slots."
    )
    pool.sh("mkdir -p /srv/export /srv/data; head -c 4000000 /dev/urandom > /srv/export/events.root")
    pool.spawn("exec bindfs -f -o allow_other,direct_io --read-rate=400k /srv/export /srv/data")
    pool.background_jobs()
    time.sleep(75)
    with pool.fault("transfer_queue_backlog"):
        pool.submit(
            "alice",
            "executable=/bin/sleep\narguments=10\nshould_transfer_files=YES\n"
            "transfer_input_files=/srv/data/events.root\nlog=reco.log\nqueue 20\n",
        )
        end = time.time() + 290
        time.sleep(40)
        while time.time() < end and "true" in pool.sh("condor_q alice -af TransferQueued"):
            time.sleep(5)
    time.sleep(75)

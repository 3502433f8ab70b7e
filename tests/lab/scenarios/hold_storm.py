import os
import time


def run(pool):
    pool.note = "alice's 250 jobs name an input file that was deleted after submission; each was held when it started."
    pool.allow = ["mass_job_state_change"]
    pool.background_jobs()
    time.sleep(75)
    pool.sh("echo 1 > /srv/home/alice/calib.dat", "alice")
    with pool.fault("hold_storm", user="alice"):
        pool.submit(
            "alice",
            "executable=/bin/sleep\narguments=20\nshould_transfer_files=YES\n"
            "transfer_input_files=calib.dat\nlog=scan.log\nqueue 250\n",
        )
        os.unlink("/srv/home/alice/calib.dat")
        end = time.time() + 220
        time.sleep(60)
        while time.time() < end and pool.sh("condor_q alice -constraint JobStatus!=5 -af ProcId"):
            time.sleep(5)
    time.sleep(110)

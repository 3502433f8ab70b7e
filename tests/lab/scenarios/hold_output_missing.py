import time

CONFIG = "NUM_CPUS = 12\n"


def run(pool):
    pool.note = "carol's jobs ran but wrote no output file, so they were held one after another as they finished."
    pool.allow = ["mass_job_state_change"]
    pool.background_jobs(count=2)
    time.sleep(50)
    with pool.fault("hold_storm", user="carol"):
        jobs = "executable=/bin/sleep\narguments=8\nshould_transfer_files=YES\ntransfer_output_files=result.root\n"
        pool.submit("carol", jobs + "queue 90\n")
        time.sleep(140)
    time.sleep(60)

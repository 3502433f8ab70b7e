import os
import time

from machines import boot

HOST = "ap1.example.org"
CONFIG = f"""
CONDOR_HOST = {HOST}
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
ALLOW_ADMINISTRATOR = root@*, condor@*
SEC_ADMINISTRATOR_AUTHENTICATION = REQUIRED
NUM_CPUS = 4
"""
JOBS = "executable=/bin/sleep\narguments=$RANDOM_INTEGER(10,30)\nlog=run.log\n"


def run(pool):
    pool.note = (
        "No fault: ordinary work, a condor_reconfig, one denied condor_off, two held jobs, ep2 drained and turned "
        "off, a clean condor_restart of ap1 and an idle stretch."
    )
    boot(pool, 1)
    boot(pool, 2)
    pool.background_jobs(every=170, count=4)
    pool.submit("alice", JOBS + "queue 24\n")
    time.sleep(60)
    print(pool.sh("condor_reconfig"), pool.sh("condor_off -schedd", "bob"), flush=True)
    pool.sh("touch /srv/home/carol/in.dat", "carol")
    pool.submit("carol", JOBS + "should_transfer_files=YES\ntransfer_input_files=in.dat\nqueue 2\n")
    os.unlink("/srv/home/carol/in.dat")
    pool.submit("bob", JOBS + "queue 10\n")
    time.sleep(25)
    print(pool.sh("condor_drain -graceful ep2.example.org"), flush=True)
    time.sleep(40)
    print(pool.sh("condor_off -peaceful -startd -name ep2.example.org"), flush=True)
    time.sleep(15)
    print(pool.sh("condor_restart"), flush=True)
    time.sleep(40)
    pool.submit("alice", JOBS + "queue 8\n")
    time.sleep(230)

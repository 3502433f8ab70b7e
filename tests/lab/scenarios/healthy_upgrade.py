"""No fault: an upgrade, and daemons that are restarted, turned off and turned on by their administrator."""

import time

HOST = "ap15.example.org"
TZ = "Europe/Rome"
CONFIG = """
SCHEDD = /srv/sbin/condor_schedd
COLLECTOR = /srv/sbin/condor_collector
MASTER_CHECK_NEW_EXEC_INTERVAL = 10
MASTER_NEW_BINARY_DELAY = 5
"""


def prepare(pool):
    pool.sh("mkdir /srv/sbin; cp /usr/sbin/condor_schedd /usr/sbin/condor_collector /srv/sbin")


def run(pool):
    pool.note = (
        "No fault: new schedd and collector binaries, three restarts of the schedd, a fast restart of everything, "
        "the collector off for 45 s and the negotiator off for 150 s."
    )
    pool.background_jobs(count=2)
    time.sleep(45)
    pool.sh("touch /srv/sbin/*")
    time.sleep(40)
    for _ in range(3):
        pool.sh("condor_restart -schedd")
        time.sleep(16)
    pool.sh("condor_restart -fast")
    time.sleep(45)
    pool.sh("condor_off -collector")
    time.sleep(45)
    pool.sh("condor_on -collector")
    time.sleep(25)
    pool.sh("condor_off -negotiator")
    time.sleep(150)
    pool.sh("condor_on -negotiator")
    time.sleep(45)

"""An access point loses its route to the central manager. Only the access point's logs are recorded."""

import time
from pathlib import Path

HOST = "ap5.example.org"
TZ = "Australia/Sydney"
POLL_S = 30
CONFIG = """
CONDOR_HOST = cm.example.org
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
DAEMON_LIST = MASTER, SCHEDD
"""
MANAGER = "127.0.0.20"


def prepare(pool):
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{MANAGER} cm.example.org\n")
    pool.sh("for d in log spool execute lock run; do install -d -o condor -g condor /srv/cm/$d; done")
    Path("/srv/cm/config").write_text(
        Path("/srv/condor_config").read_text()
        + f"LOCAL_DIR = /srv/cm\nNETWORK_INTERFACE = {MANAGER}\nDAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR\n"
    )
    pool.spawn(
        "CONDOR_CONFIG=/srv/cm/config exec unshare --uts --pid --kill-child --mount-proc "
        "--propagation unchanged sh -c 'hostname cm.example.org; condor_master -f & wait'"
    )
    time.sleep(8)


def run(pool):
    pool.note = "The route to the central manager was gone for 170 s. Its daemons stayed up."
    pool.allow = ["negotiator_stalled"]
    pool.background_jobs(count=1)
    time.sleep(55)
    with pool.fault("collector_unreachable"):
        pool.sh(f"ip route add unreachable {MANAGER} table local")
        time.sleep(170)
        pool.sh(f"ip route del unreachable {MANAGER} table local")
    time.sleep(60)

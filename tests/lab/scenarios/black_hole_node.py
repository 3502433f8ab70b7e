import os
import time
from pathlib import Path

HOST = "ap1.example.org"
CONFIG = f"""
CONDOR_HOST = {HOST}
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD
NUM_CPUS = 3
"""


def node(pool, name, address, extra=""):
    """Starts another machine, with its own host name, pids and loopback address. Its logs are not recorded."""
    home = f"/srv/{name}"
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{address} {name}\n")
    pool.sh(f"for d in log spool execute lock run; do install -d -o condor -g condor {home}/$d; done")
    Path(home, "config").write_text(
        Path("/srv/condor_config").read_text()
        + f"LOCAL_DIR = {home}\nNETWORK_INTERFACE = {address}\nDAEMON_LIST = MASTER, STARTD\n{extra}\n"
    )
    return pool.spawn(
        f"CONDOR_CONFIG={home}/config exec unshare --uts --pid --kill-child --mount-proc "
        f"--propagation unchanged sh -c 'hostname {name}; condor_master -f & wait'"
    )


def run(pool):
    pool.note = (
        "Of four execute nodes, ep3 lost the software its job wrapper needs, so every job there exited 127 at "
        "once and it swallowed most of the queue. Execute nodes' own logs are not recorded."
    )
    Path("/srv/wrapper").write_text('#!/bin/sh\n[ -e "/srv/broken.$(hostname)" ] && exit 127\nexec "$@"\n')
    os.chmod("/srv/wrapper", 0o755)
    for n in range(1, 5):
        node(pool, f"ep{n}.example.org", f"127.0.0.{10 + n}", "USER_JOB_WRAPPER = /srv/wrapper")
    pool.background_jobs()

    def work(rounds, count):
        for _ in range(rounds):
            pool.submit(
                "alice", f"executable=/bin/sleep\narguments=$RANDOM_INTEGER(25,40)\nlog=sim.log\nqueue {count}\n"
            )
            time.sleep(15)

    work(1, 10)
    work(5, 3)
    with pool.fault("black_hole_node", node="ep3.example.org"):
        Path("/srv/broken.ep3.example.org").touch()
        work(8, 18)
        os.unlink("/srv/broken.ep3.example.org")
    work(5, 2)

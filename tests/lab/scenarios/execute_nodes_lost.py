import os
import signal
import time
from pathlib import Path

HOST = "ap1.example.org"
CONFIG = f"""
CONDOR_HOST = {HOST}
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD
NUM_CPUS = 3
UPDATE_INTERVAL = 25
MASTER_UPDATE_INTERVAL = 25
CLASSAD_LIFETIME = 60
JOB_DEFAULT_LEASE_DURATION = 90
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
        "Four of six busy execute nodes lost power together and booted again 170 s later. Ads live 60 s and job "
        "leases 90 s. Execute nodes' own logs are not recorded."
    )

    def boot(n):
        return node(pool, f"ep{n}.example.org", f"127.0.0.{10 + n}")

    machines = {n: boot(n) for n in range(1, 7)}
    pool.background_jobs(count=2)
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nlog=long.log\nqueue 14\n")
    time.sleep(95)
    lost = [3, 4, 5, 6]
    with pool.fault("execute_nodes_lost"):
        for n in lost:
            os.killpg(machines[n].pid, signal.SIGKILL)
            pool.sh(f"ip route add unreachable 127.0.0.{10 + n} table local")
        time.sleep(170)
        for n in lost:
            pool.sh(f"ip route del unreachable 127.0.0.{10 + n} table local")
            boot(n)
    time.sleep(80)

import time
from pathlib import Path

HOST = "ap1.example.org"
CONFIG = f"""
CONDOR_HOST = {HOST}
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
NUM_CPUS = 4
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
        "For 130 s the access point's configuration had a value that shadows cannot parse, so every new shadow "
        "excepted, on any of three execute nodes, and its job went back to idle. Only ap1's logs are recorded."
    )
    node(pool, "ep1.example.org", "127.0.0.11")
    node(pool, "ep2.example.org", "127.0.0.12")
    pool.background_jobs()
    time.sleep(80)
    config = Path("/srv/condor_config")
    good = config.read_text()
    with pool.fault("shadow_exception_storm"):
        config.write_text(good + "ENABLE_USERLOG_FSYNC = off\n")
        pool.submit("alice", "executable=/bin/sleep\narguments=20\nlog=fit.log\nqueue 12\n")
        time.sleep(130)
        config.write_text(good)
    time.sleep(80)

"""For scenarios with several machines. Only the first machine's logs are recorded."""

import contextlib
import os
import signal
import time
from pathlib import Path

CENTRAL = """
CONDOR_HOST = ap1.example.org
BIND_ALL_INTERFACES = false
SEC_USE_FAMILY_SESSION = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD
NUM_CPUS = 3
"""
BEHIND_NAT = "CCB_ADDRESS = $(COLLECTOR_HOST)\nPRIVATE_NETWORK_NAME = site\nUSE_SHARED_PORT = false\n"


def address(number):
    return f"127.0.0.{10 + number}"


def boot(pool, number, extra="", role="ep"):
    """Starts a machine with its own host name, pids and loopback address. Its files are in /srv/ROLENUMBER."""
    name, home = f"{role}{number}.example.org", f"/srv/{role}{number}"
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{address(number)} {name}\n")
    pool.sh(f"for d in log spool execute lock run; do install -d -o condor -g condor {home}/$d; done")
    own = f"LOCAL_DIR = {home}\nNETWORK_INTERFACE = {address(number)}\nDAEMON_LIST = MASTER, STARTD\n{extra}\n"
    Path(home, "config").write_text(Path("/srv/condor_config").read_text() + own)
    return pool.spawn(
        f"CONDOR_CONFIG={home}/config exec unshare --uts --pid --kill-child --mount-proc "
        f"--propagation unchanged sh -c 'hostname {name}; condor_master -f & wait'"
    )


def power_off(machine):
    os.killpg(machine.pid, signal.SIGKILL)


def firewall(pool, change, source, target, port):
    """Adds or deletes a rule that rejects TCP between two of the pool's own loopback addresses."""
    pool.sh("ip rule add pref 100 lookup local; ip rule del pref 0")
    pool.sh(f"ip rule {change} pref 10 from {source} to {target} ipproto tcp dport {port} prohibit")


def work(pool, seconds, count, description="executable=/bin/sleep\n", users=("alice", "bob")):
    """Each user submits `count` jobs of about half a minute every 15 s."""
    for _ in range(seconds // 15):
        for user in users:
            pool.submit(user, f"{description}arguments=$RANDOM_INTEGER(25,40)\nqueue {count}\n")
        time.sleep(15)


@contextlib.contextmanager
def configured(pool, settings, numbers=()):
    """Adds settings for a while: on some nodes, or else on the first machine."""
    files = {f"-name ep{number}.example.org": Path(f"/srv/ep{number}/config") for number in numbers}
    files = files or {"": Path("/srv/condor_config")}
    for target, file in files.items():
        file.write_text(file.read_text() + settings + "\n")
        pool.sh(f"condor_reconfig {target}")
    yield
    for target, file in files.items():
        file.write_text(file.read_text().removesuffix(settings + "\n"))
        pool.sh(f"condor_reconfig {target}")

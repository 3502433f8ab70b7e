"""The pool's first process: starts the daemons, and on request runs the scenario and saves the recording.

It says `ready`, runs the scenario when it reads a line, says `done`, and ends the pool when its input closes.
"""

import json
import os
import runpy
import shutil
import subprocess
import threading
import traceback
from pathlib import Path

from pool import Pool, stamp, wait_for

OUT = Path("/out")
USERS = {"alice": 2001, "bob": 2002, "carol": 2003, "dave": 2004}
BASE_CONFIG = """
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = /srv/condor
LOG = $(LOCAL_DIR)/log
SPOOL = $(LOCAL_DIR)/spool
EXECUTE = $(LOCAL_DIR)/execute
LOCK = $(LOCAL_DIR)/lock
RUN = $(LOCAL_DIR)/run
CONDOR_HOST = $(FULL_HOSTNAME)
NETWORK_INTERFACE = 127.0.0.1
ENABLE_IPV6 = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD, STARTD
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
FS_LOCAL_DIR = /srv/tmp
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
ALLOW_ADMINISTRATOR = *
UID_DOMAIN = example.org
FILESYSTEM_DOMAIN = example.org
TRUST_UID_DOMAIN = true
MAIL = /bin/true
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
RunBenchmarks = false
NUM_CPUS = 8
MEMORY = 16000
"""
SHORT_TIMERS = """
SCHEDD_INTERVAL = 30
UPDATE_INTERVAL = 60
NEGOTIATOR_INTERVAL = 20
NEGOTIATOR_UPDATE_INTERVAL = 30
COLLECTOR_UPDATE_INTERVAL = 30
"""


def start(pool, scenario):
    pool.sh(f"ip link set lo up; hostname {pool.host}")
    Path("/etc/hosts").write_text(f"127.0.0.1 {pool.host} localhost\n")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
        users.writelines(f"{user}:x:{uid}:{uid}::/srv/home/{user}:/bin/sh\n" for user, uid in USERS.items())
        groups.writelines(f"{user}:x:{uid}:\n" for user, uid in USERS.items())
    for user in USERS:
        pool.sh(f"install -d -o {user} -g {user} /srv/home/{user}")
    pool.sh("for d in log spool execute lock run; do install -d -o condor -g condor /srv/condor/$d; done")
    timers = "" if scenario.get("STOCK_TIMERS") else SHORT_TIMERS
    Path("/srv/condor_config").write_text(BASE_CONFIG + timers + scenario.get("CONFIG", ""))
    if "prepare" in scenario:
        scenario["prepare"](pool)
    pool.spawn(scenario.get("MASTER", "exec condor_master -f"))
    wait_for(lambda: "Total for" in pool.sh("condor_q", timeout=10), "the schedd", every=1)


def poll_ads(pool, every):
    ads = OUT / "input/ads"
    ads.mkdir(parents=True)
    while not pool.done.is_set():
        name = stamp("%Y%m%dT%H%M%SZ")
        done = subprocess.run(["timeout", "20", "condor_status", "-any", "-json"], capture_output=True, text=True)
        if done.returncode == 0:
            (ads / f"{name}.json").write_text(done.stdout)
        else:
            (ads / f"{name}.err").write_text(done.stderr or "timed out after 20 s\n")
        pool.done.wait(every)


def record(pool, scenario):
    shutil.rmtree(OUT / "input", ignore_errors=True)
    threading.Thread(target=poll_ads, args=(pool, scenario.get("POLL_S", 20)), daemon=True).start()
    try:
        scenario["run"](pool)
    finally:
        pool.done.set()
        shutil.copytree("/srv/condor/log", OUT / "input/log", ignore=_not_logs)
    truth = {
        "expect": pool.faults,
        "allow": pool.allow,
        "host": pool.host,
        "timezone": os.environ["TZ"],
        "version": pool.sh("condor_version").split()[1],
        "note": pool.note,
    }
    (OUT / "truth.json").write_text(json.dumps(truth, indent=2) + "\n")


def _not_logs(_directory, names):
    return [name for name in names if "Log" not in name or name.startswith(".")]


def serve(replies, asked):
    try:
        scenario = runpy.run_path("/scenario.py")
        pool = Pool(scenario.get("HOST", "ap1.example.org"))
        os.environ["TZ"] = scenario.get("TZ", "UTC")
        start(pool, scenario)
        print("ready", os.getpid(), pool.host, os.environ["TZ"], file=replies, flush=True)
        asked.wait()
        record(pool, scenario)
        print("done", file=replies, flush=True)
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    replies, asked = os.fdopen(os.dup(1), "w"), threading.Event()
    os.dup2(2, 1)  # a scenario may print
    threading.Thread(target=serve, args=(replies, asked), daemon=True).start()
    while os.read(0, 1):
        asked.set()
    os._exit(0)

"""For scenarios about the queue."""

import threading
import time
from pathlib import Path

import machines
from pool import stamp, wait_for

INPUT = Path("/out/input")
CONFIG = "EVENT_LOG = $(LOG)/EventLog\n"
LONG_ENOUGH = 335
"""Five minutes of evidence, and a dump after them."""


def keep_saving(pool, every=30):
    """Saves the job ads as an administrator's cron job would."""

    def loop():
        while not pool.done.wait(every):
            pool.sh(f"condor_q -allusers -json > {INPUT}/ads/jobs.{stamp('%Y%m%dT%H%M%SZ')}.json")

    threading.Thread(target=loop, daemon=True).start()


def save_records(pool):
    pool.sh(f"cd {INPUT}; cp /srv/condor/spool/history .; mkdir dags; cp /srv/home/*/*.dagman.out dags")


def boot(pool, *settings):
    """One execute node for each piece of configuration."""
    for number, extra in enumerate(settings, 1):
        machines.boot(pool, number, extra)
    wait_for(lambda: len(set(pool.sh("condor_status -af Machine").split())) >= len(settings), "the nodes", every=2)


def reconfigure(pool, number, setting):
    with open(f"/srv/ep{number}/config", "a") as config:
        config.write(f"{setting}\n")
    pool.sh(f"condor_reconfig -name ep{number}.example.org")


def sleepers(count, extra="", seconds="$RANDOM_INTEGER(50,80)"):
    return f"executable=/bin/sleep\narguments={seconds}\n{extra}\nqueue {count}\n"


def submit_dag(pool, user, **files):
    """Each keyword is a file's name, with `_` for the dot. The first is the DAG."""
    for name, content in files.items():
        name = name.replace("_", ".")
        pool.sh(f"cd /srv/home/{user} && cat > {name} && chmod +x {name}", user, stdin=content)
    pool.sh(f"cd /srv/home/{user} && condor_submit_dag {next(iter(files)).replace('_', '.')}", user)


def lasting(pool, *faults, seconds=LONG_ENOUGH):
    """Marks faults that have just been injected, lets them last, and saves what records there are."""
    start = stamp()
    time.sleep(seconds)
    pool.faults += [{**fault, "start": start, "end": stamp()} for fault in faults]
    save_records(pool)


def router(route="", settings=""):
    """The configuration of a job router with one route, which hands jobs that ask for it to the same schedd."""
    return f"""
DAEMON_LIST = $(DAEMON_LIST), JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 10
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = WantRouting is true
JOB_ROUTER_ROUTE_NAMES = Local
JOB_ROUTER_ROUTE_Local @=end
  UNIVERSE VANILLA
  SET Requirements true
  SET WantRouting false
  {route}
@end
{settings}
"""


def routed_work(pool, seconds):
    for _ in range(seconds // 20):
        pool.submit("alice", sleepers(2, "+WantRouting = true\nrequirements = WantRouting is false", 10))
        time.sleep(20)

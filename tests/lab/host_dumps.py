"""For scenarios that change a machine's configuration or fill its disks, and record both as a cron job would."""

import threading
import time
from pathlib import Path

import machines
from pool import stamp, wait_for

INPUT = Path("/out/input")
CENTRAL = (
    machines.CENTRAL + "LOCAL_CONFIG_DIR = $(LOCAL_DIR)/config.d\nCLAIM_WORKLIFE = 30\nCREATE_CORE_FILES = false\n"
)


class Machine:
    """The central manager and access point, or with a number an execute node."""

    def __init__(self, pool, number=0, extra=""):
        self.pool = pool
        self.name = f"ep{number}.example.org" if number else pool.host
        self.home = Path(f"/srv/ep{number}" if number else "/srv/condor")
        self._config = self.home / "config" if number else "/srv/condor_config"
        (self.home / "config.d").mkdir(parents=True, exist_ok=True)
        if number:
            machines.boot(pool, number, extra)
            wait_for(lambda: self.name in pool.sh("condor_status -af Machine"), self.name, every=2)

    def sh(self, command):
        return self.pool.sh(f"export CONDOR_CONFIG={self._config}; {command}")

    def push(self, file, text):
        """Writes a file of config.d and has the master reconfigure its daemons."""
        (self.home / "config.d" / file).write_text(text + "\n")
        masters = self.sh(
            f"grep -l 'CONDOR_CONFIG={self._config}' $(pgrep -x condor_master | sed 's,.*,/proc/&/environ,')"
        )
        for environment in masters.split():
            self.sh(f"kill -HUP {Path(environment).parent.name}")

    def save(self, folder, command):
        (INPUT / folder).mkdir(parents=True, exist_ok=True)
        (INPUT / folder / f"{self.name}.{stamp('%Y%m%dT%H%M%SZ')}.txt").write_text(self.sh(command))


def save_configurations(*hosts):
    for host in hosts:
        host.save("config", "condor_config_val -summary")


def keep_saving_disks(*hosts, every=30, options="-P"):
    def loop():
        while not hosts[0].pool.done.is_set():
            for host in hosts:
                host.save("df", f"df {options} {host.home}/spool {host.home}/log {host.home}/execute")
            hosts[0].pool.done.wait(every)

    threading.Thread(target=loop, daemon=True).start()


def working_pool(pool, nodes=2, extra=""):
    """The central machine and its nodes, after a minute of ordinary work that goes on. The first dumps are saved."""
    hosts = [Machine(pool), *(Machine(pool, number, extra) for number in range(1, nodes + 1))]
    save_configurations(*hosts)
    for user in ("alice", "bob"):
        pool.background_jobs(user, every=30, count=2)
    time.sleep(70)
    return hosts


def small_disk(pool, directory, options):
    pool.sh(f"mkdir -p {directory}; mount -t tmpfs -o {options},mode=755 tmpfs {directory}; chown condor: {directory}")


def grow(pool, file, kilobytes, seconds, user="root"):
    """Appends that much every five seconds."""
    for _ in range(seconds // 5):
        pool.sh(f"head -c {kilobytes}k /dev/zero >> {file}", user)
        time.sleep(5)

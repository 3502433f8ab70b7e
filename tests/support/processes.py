"""The product's commands as real processes."""

import os
import subprocess
import sys
import time

from condor_triage.messages.incident import Incident
from condor_triage.report.analysis import Analysis

TRIAGE = (sys.executable, "-m", "condor_triage")
DEFAULTS = {
    "CONDOR_TRIAGE_HOST": "ap1.example.org",
    "CONDOR_TRIAGE_POOL": "campus",
    "CONDOR_TRIAGE_TIMEZONE": "UTC",
    "CONDOR_TRIAGE_MIN_FREE": "0",
    "CONDOR_TRIAGE_CONSOLE_LISTEN": "127.0.0.1:0",
    "CONDOR_TRIAGE_SHIPPER_PROBE": "false",
    "PATH": os.devnull,  # so that no HTCondor of this machine is found
}


class Service:
    """Runs while it is entered. Its stderr goes to `log`."""

    def __init__(self, log, *arguments, env=(), program=TRIAGE):
        self.log, self.command, self.env = log, [*program, *map(str, arguments)], os.environ | DEFAULTS | dict(env)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdin=subprocess.DEVNULL, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def said(self, text):
        """How often so far. It must still be running."""
        assert self.process.poll() is None, self.log.read_text()
        return self.log.read_text().count(text)


def triage(*arguments, env=()):
    command = [*TRIAGE, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | DEFAULTS | dict(env), capture_output=True, text=True, timeout=120)


def listed_incidents(*arguments, env=()) -> list[Incident]:
    done = triage("incidents", "--format", "json", *arguments, env=env)
    assert done.returncode == 0, done.stderr
    return Analysis.model_validate_json(done.stdout).incidents


def append(log, *messages):
    """Lines stamped now, in UTC."""
    stamp = time.strftime("%m/%d/%y %H:%M:%S", time.gmtime())
    with open(log, "a") as file:
        file.write("".join(f"{stamp} {message}\n" for message in messages))


DECISIVE_LINES = [
    ("SchedLog", 'ERROR "Error: failed recovering from corrupt log record 15" at line 1 in file classad_log.cpp'),
    ("StartLog", 'ERROR "Out of memory!  9s ago: vsize=2100000 KB, rss=1900000 KB" at line 1 in file x'),
    ("CollectorLog", "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in ./src/condor_io/reli_sock.cpp"),
]
"""Each is an incident of its own."""

"""The schedd reaches a limit on its address space, so that allocations fail."""

import time
from pathlib import Path

HOST = "ap9.example.org"
CONFIG = """
CREATE_CORE_FILES = false
SCHEDD = /srv/sbin/condor_schedd
"""


def prepare(pool):
    wrapper = Path("/srv/sbin/condor_schedd")
    wrapper.parent.mkdir()
    wrapper.write_text('#!/bin/sh\nulimit -v 45000\nexec /usr/sbin/condor_schedd "$@"\n')
    wrapper.chmod(0o755)


def run(pool):
    pool.note = "The schedd may use 45 MB, and was given a larger submission three times."
    pool.allow = ["daemon_crash_loop"]
    pool.background_jobs(count=2)
    time.sleep(50)
    with pool.fault("out_of_memory", daemon="schedd") as fault:
        fault["or"] = ["daemon_crash_loop"]
        for _ in range(3):
            jobs = f'executable=/bin/true\nhold=true\nMY.Pad="$(Process){"x" * 20000}"\nqueue 2000\n'
            print(pool.submit("alice", jobs)[:300], flush=True)
            time.sleep(30)
    time.sleep(55)

"""The schedd reaches a limit on its address space, so that allocations fail."""

import re
import time
from pathlib import Path

HOST = "ap9.example.org"
CONFIG = """
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = "Three schedds in turn were allowed 2 MB more than they had, then given a large submission."
    pool.allow = ["daemon_crash_loop"]
    pool.background_jobs(count=2)
    time.sleep(50)
    with pool.fault("out_of_memory", daemon="schedd") as fault:
        fault["or"] = ["daemon_crash_loop"]
        for _ in range(3):
            schedd = pool.pid("schedd")
            size = int(re.search(r"VmSize:\s+(\d+)", Path(f"/proc/{schedd}/status").read_text())[1])
            pool.sh(f"prlimit --pid {schedd} --as={(size + 2048) * 1024}", "root")
            pool.submit("alice", f'executable=/bin/true\nhold=true\n+Pad="$(Process){"x" * 20000}"\nqueue 400\n')
            time.sleep(30)
    time.sleep(55)

"""In the guest: prints what /proc shows of HTCondor's processes, for tests/shipper/test_probe_on_real_nfs.py."""

import contextlib
import json
import os
from pathlib import Path

FILES = ("stat", "status", "wchan", "syscall", "io", "cmdline", "limits")
AUTOMOUNTERS = ("/etc/auto.guest", "/run/systemd/generator/nfs-lazy.mount")


def process(folder):
    files = {name: (folder / name).read_text() for name in FILES}
    links = {str(link.relative_to(folder)): os.readlink(link) for link in [folder / "cwd", *(folder / "fd").iterdir()]}
    paths = {}
    for address in (int(argument, 16) for argument in files["syscall"].split()[1:3]):
        with contextlib.suppress(OSError, OverflowError, UnicodeError), open(folder / "mem", "rb", 0) as memory:
            if "/" in (text := os.pread(memory.fileno(), 256, address).partition(b"\0")[0].decode()) or "." in text:
                paths[address] = text
    return {"files": files, "links": links, "memory": paths}


processes = {}
for folder in Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        if folder.name == "1" or (folder / "comm").read_text().startswith("condor_"):
            processes[folder.name] = process(folder)
names = ("/proc/self/mountinfo", "/proc/self/mountstats", *AUTOMOUNTERS)
print(json.dumps({"processes": processes, "files": {name: Path(name).read_text() for name in names}}))

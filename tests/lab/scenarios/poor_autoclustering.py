"""A user gives each of 3,600 jobs its own memory request, so each is matched against every slot by itself."""

import time
from pathlib import Path

HOST = "cm.example.org"
POLL_S = 30
CONFIG = "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = false"  # or 25 offers only 20 of a user's requests a cycle
START = (
    'regexp("^(cms|atlas|lhcb)(prd|plt|sgm)[0-9]{2,3}$", TARGET.Owner, "i") || '
    'regexp("^(astro|chem|geo)_[a-z]+[0-9]*$", TARGET.Owner, "i") || regexp("^(ops|nagios)[0-9]+$", TARGET.Owner) || '
    'regexp("^(belle|dune|icecube)(prd|plt)[0-9]{2,3}$", TARGET.Owner, "i") || regexp("^guest[0-9]+$", TARGET.Owner)'
)


def advertise_slots(pool, nodes, cores, domain, start):
    """Idle execute nodes, as ads only. Their START turns every job of this pool away, so nothing contacts them."""
    ads = [
        f"""MyType = "Machine"
Name = "slot{core}@node{node:03}.{domain}"
Machine = "node{node:03}.{domain}"
MyAddress = "<127.0.0.1:{20000 + node}>"
State = "Unclaimed"
Activity = "Idle"
Arch = "X86_64"
OpSys = "LINUX"
Cpus = 1
Memory = 8192
Disk = 40000000
HasFileTransfer = true
Rank = 0.0
Requirements = START
START = {start}
"""
        for node in range(nodes)
        for core in range(1, cores + 1)
    ]
    Path("/srv/slots").write_text("\n".join(ads))
    pool.sh("condor_advertise -multiple UPDATE_STARTD_AD /srv/slots")


def run(pool):
    def wait(seconds):
        advertise_slots(pool, 110, 8, "example.org", START)
        time.sleep(seconds)

    job = "executable=/bin/sleep\narguments=1800\n"
    pool.background_jobs()
    for _ in range(4):  # a large queue that clusters well
        pool.submit("bob", f"{job}request_memory=6000\nqueue 500\n")
    wait(85)
    before = pool.timed()
    with pool.fault("poor_autoclustering", user="alice"):
        for batch in range(3):
            pool.submit("alice", f"{job}request_memory={4100 + 1200 * batch} + $(Process)\nqueue 1200\n")
            wait(35)
        wait(45)
        during = pool.timed()
        wait(80)
        cycle = pool.sh("condor_status -negotiator -af LastNegotiationCycleDuration0").strip()
        pool.sh("condor_qedit alice RequestMemory 8000", "alice")
    wait(70)
    wait(50)
    pool.allow += ["slow_negotiation"]
    pool.note = (
        "alice submitted 3,600 jobs with a different request_memory each into a pool of 880 mostly reserved slots, and "
        f"later gave them one value. A cycle took {cycle} s; condor_q took {during} against {before} before."
    )

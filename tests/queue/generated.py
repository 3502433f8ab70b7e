"""Random queues and pools, with the sorts of expression that sites and users write."""

import random

from tests.support.queues import claim, job, node, q

SYSTEMS = ("AlmaLinux9", "CentOS7", "Ubuntu24")
USERS = tuple(f"user{number}" for number in range(40))


def pool(rng: random.Random, slots: int, varied=True):
    ads = []
    while len(ads) < slots:
        cpus, memory = rng.choice([(8, 16000), (16, 64000), (32, 128000), (64, 512000)])
        claims = [
            claim(rng.choice(USERS), rng.choice([1, 1, 2]), rng.choice([1000, 2000])) for _ in range(rng.randrange(5))
        ]
        own = {
            "OpSysAndVer": q(rng.choice(SYSTEMS)),
            "Disk": rng.randrange(10**5, 10**9),
            "Rack": rng.randrange(30),
            "HasSingularity": rng.choice(["true", "true", "false"]),
            "FileSystemDomain": q(rng.choice(["example.org", "other.org"])),
            "Healthy": rng.choice(["true"] * 9 + ["false"]),
            "Start": _start(rng) if varied else rng.choice(["true", "Healthy", "TARGET.RequestCpus >= 2"]),
        }
        if rng.random() < 0.2:
            gpu = f"[ Capability = {rng.choice([6.0, 7.5, 8.0])}; GlobalMemoryMb = {rng.choice([16000, 40000])} ]"
            own |= {"GPUs": 1, "TotalSlotGPUs": 1, "AvailableGPUs": "{ GPUs_a }", "GPUs_a": gpu}
        if varied and rng.random() < 0.3:
            own[rng.choice(["HasAvx", "HASAVX", "Project"])] = rng.choice(["true", "1", q("ice"), "Rack > 10"])
        if varied and rng.random() < 0.05:
            own[rng.choice(["Offline", "Requirements"])] = rng.choice(["true", "false"])
        ads += node(f"ep{len(ads)}", cpus, memory, claims, **own)
    return ads[:slots]


def _start(rng):
    parts = [
        "true",
        "Healthy =?= true",
        f"TARGET.RequestCpus >= {rng.choice([1, 2, 4])}",
        f"RequestMemory <= {rng.choice([2000, 8000])} * RequestCpus",
        f'TARGET.Owner != "{rng.choice(USERS)}"',
        "ifThenElse(GPUs > 0, TARGET.RequestGPUs > 0, true)",
        'Project =?= "ice" || Rack < 20',
        f"(TARGET.Hours ?: 1) < Rack + {rng.randrange(9)}",
        "MY.Disk > 2 * TARGET.RequestDisk",
        'regexp("^user1", Owner) ? Rack % 2 == 0 : true',
    ]
    return rng.choice([" && ", " && ", " || "]).join(f"({part})" for part in rng.sample(parts, rng.randint(1, 3)))


def _need(rng, slots):
    system, rack = rng.choice(SYSTEMS), rng.randrange(32)
    name = f"ep{rng.randrange(slots)}.example.org"
    return rng.choice(
        [
            f'OpSysAndVer == "{system.upper()}"',
            f'TARGET.OpSysAndVer =!= "{system}"',
            f'stringListMember(OpSysAndVer, "{system},Debian13")',
            f'TARGET.Machine != "{name.upper()}"',
            f'Machine =?= "{name}" || Machine == "ep0.example.org" || Rack > 25',
            f"Rack {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rack}",
            f"!({rack} > TARGET.Rack)",
            f"Rack % 7 > 2 && Rack * 2 < {rack + 20}",
            f"Rack > {rack} || Rack < 3",
            f"Rack > {rack} ? HasSingularity : Memory > 20000",
            "TARGET.HasSingularity",
            "HasAvx",
            "HasAvx =!= true",
            "TARGET.FileSystemDomain == MY.FileSystemDomain",
            "TARGET.Memory / TARGET.Cpus >= 3000",
            'regexp("ep\\d*[0-4]\\.", Machine)',
            '"a && b)" != TARGET.OpSysAndVer',
        ]
    )


def queue(rng: random.Random, groups: int, each: int, slots: int):
    """A cluster for each group."""
    ads = []
    for cluster in range(1, groups + 1):
        own = {
            "owner": rng.choice(USERS),
            "needs": " && ".join(f"({_need(rng, slots)})" for _ in range(rng.randrange(3))),
            "RequestCpus": rng.choice([1, 1, 2, 4, 8, 48]),
            "RequestMemory": rng.choice([1000, 4000, 30000, 200000, 900000, "ifThenElse(Hours > 5, 9000, 2000)"]),
            "RequestDisk": rng.choice(["DiskUsage", rng.randrange(10**9)]),
            "DiskUsage": rng.randrange(10**6),
            "AutoClusterId": cluster,
            "TotalSubmitProcs": each,
        }
        own |= {"Hours": rng.randrange(30)} if rng.random() < 0.7 else {}
        own |= {"FileSystemDomain": q("example.org")} if rng.random() < 0.8 else {}
        own |= {"Project": q("ice")} if rng.random() < 0.3 else {}
        if rng.random() < 0.1:
            own |= {"RequestGPUs": 1, "RequireGPUs": f"Capability >= {rng.choice([7.0, 8.0, 9.0])}"}
            own["needs"] = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"
        ads += [job(f"{cluster}.{proc}", **own) for proc in range(each)]
    return ads

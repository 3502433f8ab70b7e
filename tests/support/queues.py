"""Job and slot ads by hand, as `-long` prints them. A string value is an expression; `q` makes a string."""

import json
from datetime import UTC, datetime

from click.testing import CliRunner

from condor_triage.cli.main import main
from tests.support.story import HOST, START

q = json.dumps
FITS = '(TARGET.Arch == "X86_64") && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory)'
WITHIN_LIMITS = (
    "(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory && "
    "TARGET.RequestDisk <= MY.Disk && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs))"
)
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5


def job(number="1.0", owner="alice", status=IDLE, since=0, needs="", **attributes):
    cluster, proc = number.split(".")
    return {
        "MyType": q("Job"),
        "ClusterId": cluster,
        "ProcId": proc,
        "GlobalJobId": q(f"{HOST}#{number}#1"),
        "Owner": q(owner),
        "User": q(f"{owner}@example.org"),
        "JobStatus": status,
        "JobUniverse": 5,
        "QDate": START + since,
        "EnteredCurrentStatus": START + since,
        "RequestCpus": 1,
        "RequestMemory": 1000,
        "RequestDisk": 1000,
        "Requirements": f"({needs}) && {FITS}" if needs else FITS,
        **attributes,
    }


def jobs(count, cluster=1, **attributes):
    return [job(f"{cluster}.{proc}", TotalSubmitProcs=count, **attributes) for proc in range(count)]


def dagman(number="1.0", status=RUNNING, name="work.dag", **attributes):
    own = {"JobUniverse": 7, "DAG_NodesTotal": 3, "DAG_NodesDone": 1, "JobSubmitFile": q(f"{name}.condor.sub")}
    return job(number, status=status, **own | attributes)


def node(name="ep1", cpus=8, memory=16000, claims=(), **attributes):
    """A partitionable slot and a dynamic one for each claim, which gives its RemoteUser, Cpus and Memory."""
    host = f"{name}.example.org"
    common = {
        "MyType": q("Machine"),
        "Machine": q(host),
        "Arch": q("X86_64"),
        "SlotID": 1,
        "Disk": 10**8,
        "GPUs": 0,
        "Start": "true",
        "Requirements": "START && (WithinResourceLimits)",
        "WithinResourceLimits": WITHIN_LIMITS,
    }
    parent = {
        "Name": q(f"slot1@{host}"),
        "PartitionableSlot": "true",
        "State": q("Unclaimed"),
        "TotalSlotCpus": cpus,
        "TotalSlotMemory": memory,
        "NumDynamicSlots": len(claims),
        "Cpus": cpus - sum(claim["Cpus"] for claim in claims),
        "Memory": memory - sum(claim["Memory"] for claim in claims),
    }
    children = [
        {"Name": q(f"slot1_{number}@{host}"), "DynamicSlot": "true", "State": q("Claimed"), "JobStart": START} | claim
        for number, claim in enumerate(claims, 1)
    ]
    return [common | parent | attributes, *(common | attributes | child for child in children)]


def claim(user="bob", cpus=1, memory=1000, **attributes):
    return {"RemoteUser": q(f"{user}@example.org"), "JobId": q("99.0"), "Cpus": cpus, "Memory": memory, **attributes}


def daemon(ad_type, name=HOST, **attributes):
    return [{"MyType": q(ad_type), "Name": q(name), "Machine": q(HOST), **attributes}]


def long(ads, after="\n"):
    return "".join("".join(f"{name} = {value}\n" for name, value in ad.items()) + after for ad in ads)


def save(folder, at, queue, pool):
    stamp = datetime.fromtimestamp(START + at, UTC).strftime("%Y%m%dT%H%M%SZ")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"jobs.{stamp}.long").write_text(long(queue))
    (folder / f"pool.{stamp}.long").write_text(long(pool))


def keep(story, start, end, queue, pool):
    """The same ads every minute."""
    for at in range(start, end, 60):
        save(story.folder / "dumps", at, queue, pool)


def ask(*arguments):
    return CliRunner().invoke(main, ["why", "--timezone", "UTC", *map(str, arguments)])


def answers(path, *subject):
    result = ask(*subject, "--from", path, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["answers"]

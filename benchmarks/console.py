"""How fast the console starts and answers, and `report` sums up, on a year of 100 pools: 100,000 incidents of 10 kB."""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import httpx

from condor_triage.bus.interface import Bus, Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from condor_triage.messages.control import Acknowledgement, Match, Silence, Watched
from condor_triage.messages.incident import Chart, Evidence, Incident
from tests.support.console import TOKEN, coverage, incident, record
from tests.support.kafka import Cluster, env
from tests.support.ports import free_port
from tests.support.processes import TRIAGE

GOAL_MS = 200
GOAL_SECONDS = 5
BEGAN = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
POOLS = 100
BUDGET = "16GiB"
PAGES = {
    "overview": "/",
    "pool with 3,000 logs": "/pools/pool0",
    "incident list": "/incidents",
    "list by pool and kind": "/incidents?pool=pool7&kind=kind3",
    "list by severity": "/incidents?severity=critical&state=ended",
    "last page": "/incidents?offset={last_page}",
    "search, many hits": "/incidents?q=shadows+killed",
    "search, one hit": "/incidents?q=000000000007",
    "search, no hit": "/incidents?q=nowhere",
    "incident": "/incidents/000000000500",
    "silences": "/silences",
    "report of a day": "/report",
    "API, 200 incidents": "/api/v1/incidents?limit=200",
}


def made_up(number: int, chance: random.Random, charts: list[Chart], lines: list[Evidence]) -> Incident:
    pool, user = chance.randrange(POOLS), f"user{chance.randrange(5000)}"
    began = BEGAN - timedelta(minutes=5 * number)
    return incident(
        f"{number:012d}",
        pool=f"pool{pool}",
        host=f"ap{chance.randrange(3)}.pool{pool}.example.org",
        kind=f"kind{chance.randrange(25)}",
        severity=chance.choice(["info", "warning", "critical"]),
        summary=f"{chance.randrange(900)} shadows of {user} were killed as hung while writing job event logs under "
        f"/nfs/{user}, and the schedd's duty cycle rose to 0.{chance.randrange(90, 99)}.",
        culprits={"user": [user], "path": [f"/nfs/{user}"]},
        started_at=began,
        ended_at=None if number % 500 == 0 else began + timedelta(minutes=9),
        advice=[
            f"Step {step}: " + "check the file server and move the logs to a local disk; " * 3 for step in range(5)
        ],
        charts=chance.sample(charts, 5),
        evidence=chance.sample(lines, 8),
    )


def fill(bus: Bus, count: int) -> float:
    """Returns the mean size of an incident."""
    chance, start = random.Random(1), int(BEGAN.timestamp())

    def line() -> str:
        stamp = f"01/02/27 06:{chance.randrange(60):02}:{chance.randrange(60):02}"
        return f"{stamp} Shadow pid {chance.randrange(10**6)} for job {chance.randrange(10**6)}.0 exited with status 4"

    def series() -> list[float | None]:
        return [round(chance.random() * 100, 1) if 20 < index < 70 else 0 for index in range(90)]

    charts = [Chart(title="Events", start=start, step=10, values=series()) for _ in range(2000)]
    lines = [
        Evidence(type="line", time=BEGAN, text=line(), before=[line(), line(), line()], after=[line(), line(), line()])
        for _ in range(5000)
    ]
    records, size = (record(made_up(number, chance, charts, lines)) for number in range(count)), 0
    while batch := list(islice(records, 1000)):
        bus.publish(batch)
        size += sum(len(item.value or b"") for item in batch)
    bus.publish([record(coverage(f"pool{n}", silences=[0] * (50 if n else 3000))) for n in range(POOLS)])
    return size / count


def responses(count: int) -> list[Outgoing]:
    """Each week every pool's watching is interrupted and one has maintenance. One incident in ten is acknowledged."""
    records: dict[str, Watched | Silence | Acknowledgement] = {}
    for week in range(53):
        start = BEGAN - timedelta(weeks=week + 1)
        window = {"starts_at": start, "expires_at": start + timedelta(hours=8)}
        records[f"silence/{week}"] = Silence(id=str(week), match=Match(host=f"ap1.pool{week}.*"), **window)
        for pool, since in ((f"pool{number}", int(start.timestamp())) for number in range(POOLS)):
            records[f"watched/{pool}/{since}"] = Watched(pool=pool, since=since, until=since + 7 * 86400 - 600)
    for number in range(0, count, 10):
        at = BEGAN - timedelta(minutes=5 * number - 4)
        records[f"ack/{number:012d}"] = Acknowledgement(incident_id=f"{number:012d}", at=at)
    return [Outgoing(Topic.CONTROL, key, message.encode()) for key, message in records.items()]


def against_goal(seconds: float, cpu: float) -> str:
    return (
        f"{seconds:.1f} s ({cpu:.1f} s of CPU); goal {GOAL_SECONDS} s: {'met' if seconds <= GOAL_SECONDS else 'MISSED'}"
    )


def time_report(state: str, variables: dict[str, str]) -> None:
    command = [*TRIAGE, "report", "--state", state, "--since", "365d", "--format", "json"]
    began = time.monotonic()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        took, used = time.monotonic() - began, os.wait4(process.pid, 0)[2]
    size = f"{len(report['pools'])} pools, {sum(report['counts'].values()):,} incidents"
    print(f"report on a year ({size}): {against_goal(took, used.ru_utime + used.ru_stime)}")
    print(f"its peak memory: {used.ru_maxrss / 1024:.0f} MB")


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def wait_until_complete(client: httpx.Client, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with suppress(httpx.TransportError):
            if client.get("/api/v1/incidents?state=open&limit=1").json()["complete"]:
                return
        time.sleep(0.2)
    raise SystemExit("the console ended")


def milliseconds(client: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    client.get(path).raise_for_status()
    return (time.perf_counter() - began) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", type=int, default=100_000)
    parser.add_argument("--kafka", action="store_true", help="on a real broker, instead of the embedded bus")
    options, address = parser.parse_args(), f"127.0.0.1:{free_port()}"
    count, variables = options.incidents, {"CONDOR_TRIAGE_CONSOLE_TOKEN": TOKEN, "CONDOR_TRIAGE_BUDGET": BUDGET}
    with tempfile.TemporaryDirectory() as state, ExitStack() as stack:
        settings = Settings(state=state, budget=BUDGET, min_free=0)
        if options.kafka:
            settings.kafka = stack.enter_context(Cluster(Path(state, "kafka"), quick_start=False)).new_settings()
            variables |= env(settings.kafka)
        with closing(open_bus(settings)) as bus:
            size = fill(bus, count)
            bus.publish(responses(count))
        time_report(state, variables)
        command = [*TRIAGE, "serve", "--state", state, "--listen", address]
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        client = httpx.Client(base_url=f"http://{address}", headers=bearer, trust_env=False, timeout=60)
        began = time.monotonic()
        with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as server, client:
            try:
                wait_until_complete(client, server)
                started = against_goal(time.monotonic() - began, cpu_seconds(server.pid))
                total = client.get("/api/v1/incidents?limit=1").json()["total"]
                print(f"the console has all {total:,} incidents of {size / 1000:.1f} kB after {started}")
                print(f"{'page':<24}{'median':>9}{'worst':>9}   goal: {GOAL_MS} ms")
                for name, path in PAGES.items():
                    times = [milliseconds(client, path.format(last_page=count - 50)) for _ in range(10)]
                    verdict = "met" if max(times) <= GOAL_MS else "MISSED"
                    print(f"{name:<24}{statistics.median(times):>6.0f} ms{max(times):>6.0f} ms   {verdict}")
                peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
                print(f"peak memory: {int(peak) / 1024:.0f} MB")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

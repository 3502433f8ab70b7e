"""Times `watch`, and `ship` with `correlate` on a real broker, as whole processes.

python -m benchmarks.live [--only watch|kafka] [--megabytes 400]

Linux only. The broker needs Java 17 and Maven, and shares the machine's cores with the services.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import workload
from benchmarks.shipper import Row, cpu_seconds, megabytes
from condor_triage.bus import checkpoints
from condor_triage.bus.interface import Bus, Outgoing, Topic
from condor_triage.bus.kafka import KafkaBus
from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import decode_observation
from tests.support.buses import read_all, until
from tests.support.kafka import Cluster, env
from tests.support.processes import DECISIVE_LINES, Service, append

IDLE_SECONDS = 30


class Alarms:
    """Waits for incidents as a notifier would."""

    def __init__(self, bus: Bus) -> None:
        self._reader = bus.reader([Topic.INCIDENTS])
        self._seen: set[str] = set()
        self._reader.poll(0)

    def wait(self, pool: str, kind: str = "") -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for record in self._reader.poll(0.02):
                incident = Incident.model_validate_json(record.value or b"")
                if incident.pool == pool and kind in ("", incident.kind) and incident.id not in self._seen:
                    self._seen.add(incident.id)
                    return
        raise TimeoutError(f"no incident in pool {pool}")

    def delay(self, pool: str, logs: Path, number: int) -> float:
        name, line = DECISIVE_LINES[number]
        started = time.monotonic()
        append(logs / name, line)
        self.wait(pool)
        return time.monotonic() - started

    def worst_delay(self, pool: str, logs: Path) -> Row:
        delays = []
        for number in range(len(DECISIVE_LINES)):
            time.sleep(1.3)
            delays.append(self.delay(pool, logs, number))
        return f"decisive line to incident, worst of {len(delays)}", "2 s", f"{max(delays):.2f} s"

    def close(self) -> None:
        self._reader.close()


def quiet_logs(folder: Path) -> Path:
    folder.mkdir()
    for name, _ in DECISIVE_LINES:
        append(folder / name, "Started")
    return folder


def idle(what: str, goal: str, service: Service) -> Row:
    time.sleep(3)
    before = cpu_seconds(service.process.pid)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(service.process.pid) - before) / IDLE_SECONDS
    return what, goal, f"{share:.1%} of a core, {megabytes(service.process.pid, 'VmHWM'):.0f} MB"


def watch(folder: Path) -> Iterator[Row]:
    logs, state = quiet_logs(folder / "watched"), folder / "watch"
    with Service(folder / "watch.log", "watch", "--logs", logs, "--state", state) as service:
        until(lambda: service.said("now watching"))
        yield idle("on a quiet host", "about 1%", service)
        with closing(open_bus(Settings(state=state))) as bus, closing(Alarms(bus)) as alarms:
            yield alarms.worst_delay("campus", logs)


def kafka(folder: Path, megabytes: int) -> Iterator[Row]:
    written = workload.write(folder / "big", megabytes * 10**6)
    with open(folder / "big" / "SchedLog", "a") as log:
        stamp = time.strftime(workload.STAMP, time.gmtime(workload.START + written.seconds))
        log.write(f"{stamp} {DECISIVE_LINES[0][1]}\n")
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder / "kafka", quick_start=False))
        settings = cluster.new_settings()
        bus = stack.enter_context(closing(KafkaBus(settings)))
        alarms = stack.enter_context(closing(Alarms(bus)))

        def start(name: str, *arguments: object) -> Service:
            variables = env(settings) | {"CONDOR_TRIAGE_SHIPPER_HISTORY": "100GB"}
            return stack.enter_context(Service(folder / f"{name}.log", *arguments, env=variables))

        def ship(pool: str, logs: Path) -> Service:
            return start(pool, "ship", "--pool", pool, "--logs", logs, "--state", folder / f"{pool}.state")

        correlator = start("first", "correlate")
        logs = {pool: quiet_logs(folder / pool) for pool in ("quiet", "other")}
        for pool, directory in logs.items():
            ship(pool, directory)
            until(lambda pool=pool: correlator.said(f"now watching pool {pool}"))
        yield alarms.worst_delay("quiet", logs["quiet"])

        broker = cluster.processes[0].pid
        started, before = time.monotonic(), [cpu_seconds(correlator.process.pid), cpu_seconds(broker), 0]
        shipper = ship("big", folder / "big")
        alarms.wait("big", "job_queue_corrupt")
        pids = (correlator.process.pid, broker, shipper.process.pid)
        used = [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
        seconds = time.monotonic() - started
        correlator.stop()  # its last checkpoint tells how many lines it has had
        checkpoint = checkpoints.load(bus, "big")
        assert checkpoint
        lines = sum(log.lines for log in Engine.restore(checkpoint.engine).coverage().logs)
        yield f"file to correlator, {lines:,} lines", "300,000/s", f"{lines / seconds:,.0f}/s"
        yield "  CPU of correlator, broker, shipper", "", ", ".join(f"{part:.1f} s" for part in used)
        shipper.stop()

        correlator = start("second", "correlate")
        until(lambda: correlator.said("known pool"))
        batches = (decode_observation(item.value) for item in read_all(bus, Topic.OBSERVATIONS) if item.key == "big")
        storm = [item.model_copy(update={"pool": "storm"}).encode() for item in batches if item.type == "log_batch"]
        bus.publish([Outgoing(Topic.OBSERVATIONS, "storm", value) for value in storm])
        yield (
            "line to incident, behind another pool's backlog",
            "10 s",
            f"{alarms.delay('other', logs['other'], 0):.2f} s",
        )
        alarms.wait("storm", "job_queue_corrupt")

        successor = start("third", "correlate")
        until(lambda: successor.said("has 12 partition"))
        correlator.kill()
        started = time.monotonic()
        until(lambda: successor.said("has 24 partition"))
        alarms.delay("other", logs["other"], 1)
        yield "kill -9 to the successor's first incident", "30 s", f"{time.monotonic() - started:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["watch", "kafka"])
    parser.add_argument("--megabytes", type=int, default=400)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for title, rows in (("watch", watch(Path(name))), ("kafka", kafka(Path(name), options.megabytes))):
            if options.only in (None, title):
                print(f"{title:52}{'goal':12}result")
                for what, goal, result in rows:
                    print(f"  {what:50}{goal:12}{result}", flush=True)


if __name__ == "__main__":
    main()

"""A site of 100 pools and 500 shipping hosts on three brokers: failures, a log storm, and a soak.

It takes about 5 minutes. The full run, about 45: python -m benchmarks.site --soak 30
"""

import argparse
import contextlib
import itertools
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.site import tapes
from benchmarks.site.services import Measured, Witness
from benchmarks.site.traffic import RECORDED, SILENCE, SUDDEN, Fault, Injected, Traffic
from condor_triage.bus.kafka.bus import KafkaBus
from condor_triage.bus.results import current_coverage
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.messages.control import UNEXPLAINED
from condor_triage.messages.incident import Incident
from tests.lab import wait_for
from tests.support.kafka import Cluster, env

STORM_LINES_PER_SECOND = 50_000
STORM_SECONDS = 40
STORM_HOST = "storm.pool000.example.org"
STORM_LINE = '{stamp} ({job}.0) ({pid}): ERROR "Can no longer talk to condor_starter <192.0.2.{node}:9618>" at line 2 in file NTreceivers.cpp\n'  # noqa: E501
MAX_DELAY = 10
MAX_GROWTH = 0.05
CAUGHT_UP = 500
"""Records of lag. A few seconds' worth is always on its way."""
Row = tuple[str, str, str, bool]


def say(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def give_time(condition: Callable[[], object], seconds: float) -> None:
    """What has not happened by then shows in the results."""
    with contextlib.suppress(TimeoutError):
        wait_for(condition, "it", seconds, every=1)


class Site:
    def __init__(self, stack: contextlib.ExitStack, folder: Path, pools: int, past: int) -> None:
        say("starting three brokers")
        self.cluster = stack.enter_context(Cluster(folder / "kafka", size=3))
        settings = self.cluster.new_settings(partitions=pools)
        self.bus = stack.enter_context(contextlib.closing(KafkaBus(settings)))
        self.witness = stack.enter_context(Witness(self.bus))
        say(f"sending {past} s of the pools' past")
        self.traffic = stack.enter_context(Traffic(self.bus, pools, past))
        self.injected: list[Injected] = []
        self._storm_log = folder / "storm" / "ShadowLog"
        self._storm_log.parent.mkdir()
        self._storm_log.write_text(f"{tapes.stamp(int(time.time()))} Initializing a VANILLA shadow for job 1.0\n")

        def service(name: str, *arguments: object, **variables: str) -> Measured:
            own = {f"CONDOR_TRIAGE_{name.upper()}": value for name, value in variables.items()}
            return stack.enter_context(Measured(folder, name, *arguments, env=env(settings) | own))

        self.correlators = [service(f"correlator{number}", "correlate") for number in range(3)]
        self.others = [
            service("notifier", "notify", webhook_url=self.witness.url, webhook_secret="benchmark-only-secret"),
            service("archiver", "archive", budget="20GiB"),
            service("console", "serve"),
            service("shipper", "ship", "--logs", self._storm_log.parent, pool="pool000", host=STORM_HOST),
        ]
        self.settle()

    def total(self) -> Counter[str]:
        return sum((correlator.metrics() for correlator in self.correlators), Counter())

    def settle(self) -> None:
        def settled() -> bool:
            each = [correlator.metrics() for correlator in self.correlators]
            ready = all(one["ready"] and one["pools"] and one["lag"] < CAUGHT_UP for one in each)
            return ready and sum(one["pools"] for one in each) == len(self.traffic.pools)

        say("waiting for the correlators to catch up")
        wait_for(settled, "the correlators to catch up", 900, every=1)

    def inject(self, *faults: Fault) -> list[Injected]:
        self.injected += (injected := list(map(self.traffic.inject, faults)))
        return injected

    def incidents_of(self, fault: Injected) -> list[Incident]:
        wanted = (fault.kind, fault.pool, fault.host)
        return [each for each in list(self.witness.latest.values()) if (each.kind, each.pool, each.host) == wanted]

    def delays(self, faults: list[Injected]) -> list[float]:
        """From the fault's line to its incident on the bus."""
        give_time(lambda: all(map(self.incidents_of, faults)), 120)
        seen = self.witness.first_seen
        return [min((seen[each.id] for each in self.incidents_of(one)), default=1e12) - one.at for one in faults]

    def break_things(self) -> list[Row]:
        """Faults begin and go on while each service is killed in turn, and one broker is down."""
        first, second, third = self.correlators
        faults = itertools.cycle(RECORDED)
        steps: list[tuple[str, Callable[[], object]]] = [
            ("killing a correlator", first.kill),
            ("killing a broker", lambda: self.cluster.stop(0, kill=True)),
            ("killing a second correlator", second.kill),
            ("starting both again", lambda: (first.start(), second.start())),
            ("killing the other services", lambda: [service.kill() for service in self.others]),
            ("starting them again", lambda: [service.start() for service in self.others]),
            ("killing and starting the third correlator", lambda: (third.kill(), third.start())),
            ("starting the broker again", lambda: self.cluster.start(0)),
        ]
        self.inject(SILENCE, SILENCE)
        sudden = []
        for words, step in steps:
            self.inject(next(faults), next(faults))
            sudden += self.inject(*SUDDEN)
            say(words)
            step()
            time.sleep(15)
        self.settle()
        return [("slowest incident during failures", "", f"{max(self.delays(sudden)):.1f} s", True)]

    def storm(self) -> list[Row]:
        """One real shipper's ShadowLog fills with exceptions, each for another job."""
        say("timing incidents in calm")
        calm = []
        for fault in SUDDEN * 4:
            calm += self.inject(fault)
            time.sleep(1)
        usual = statistics.median(self.delays(calm))
        say("storm")
        cpu = self.total()["process_cpu_seconds_total"]
        self.injected.append(Injected("shadow_exception_storm", "pool000", STORM_HOST, started := time.time()))
        during, faults, jobs = [], itertools.cycle(SUDDEN), itertools.count(1)
        for second in range(STORM_SECONDS):
            stamp = tapes.stamp(int(time.time()))
            with self._storm_log.open("a") as log:
                for job in itertools.islice(jobs, STORM_LINES_PER_SECOND):
                    log.write(STORM_LINE.format(stamp=stamp, job=job, pid=job % 4_000_000, node=job % 250))
            if second % 2:
                during += self.inject(next(faults))
            time.sleep(max(started + second + 1 - time.time(), 0))
        rate = STORM_LINES_PER_SECOND * STORM_SECONDS / (time.time() - started)
        added = max(self.delays(during)) - usual
        self.settle()
        cores = (self.total()["process_cpu_seconds_total"] - cpu) / (time.time() - started)
        return [
            ("line to incident in calm, median", "", f"{usual:.1f} s", True),
            (f"worst delay added by {rate:,.0f} lines/s", f"< {MAX_DELAY} s", f"{added:.1f} s", added < MAX_DELAY),
            ("correlators' CPU meanwhile, all three", "", f"{cores:.2f} cores", True),
        ]

    def soak(self, minutes: int) -> list[Row]:
        """Nothing is killed, so that no restart can hide growth. A fault begins every other minute."""
        before, lines, started = self.total(), self.traffic.lines, time.monotonic()
        services, faults = [*self.correlators, *self.others], itertools.cycle(RECORDED)
        sizes = [[service.megabytes() for service in services]]
        for minute in range(minutes):
            if minute % 2 == 0 and minute < minutes - 3:
                self.inject(next(faults))
            time.sleep(max(started + 60 * (minute + 1) - time.monotonic(), 0))
            sizes.append([service.megabytes() for service in services])
            say(f"soak, minute {minute + 1}, MiB: " + " ".join(f"{size:.1f}" for size in sizes[-1]))
        used, seconds, pools = self.total() - before, time.monotonic() - started, len(self.traffic.pools)
        cpu, lines = used["process_cpu_seconds_total"], self.traffic.lines - lines
        records = used["observations_total"]
        rows: list[Row] = [
            ("load", "", f"{records / seconds:,.0f} records/s for {lines / seconds:,.0f} lines/s", True),
            ("per correlator core", "", f"{records / cpu:,.0f} records/s, {pools * seconds / cpu:,.0f} pools", True),
            ("correlators' memory, all three", "", f"{sum(sizes[-1][:3]):.0f} MiB", True),
        ]
        # The correlators count as one, since pools may move between them.
        names = ["correlators", *(service.name for service in self.others)]
        third, summed = max(minutes // 3, 1), [(sum(each[:3]), *each[3:]) for each in sizes]
        for name, series in zip(names, zip(*summed, strict=True), strict=True):
            early, late = statistics.median(series[:third]), statistics.median(series[-third:])
            result, flat = f"{early:.0f} to {late:.0f} MiB", late < early * (1 + MAX_GROWTH)
            rows.append((f"{name}, first and last third", f"< +{MAX_GROWTH:.0%}", result, flat))
        return rows

    def memory_per_pool(self, idle: float) -> list[Row]:
        each = sum(correlator.megabytes() - idle for correlator in self.correlators) / len(self.traffic.pools)
        return [("memory per pool", "", f"{each:.1f} MiB, plus {idle:.0f} MiB a correlator", True)]

    def verdict(self) -> list[Row]:
        def untold() -> list[Incident]:
            due = [each for fault in self.injected for each in self.incidents_of(fault) if each.severity != "info"]
            return [each for each in due if each.id not in self.witness.told]

        give_time(lambda: all(map(self.incidents_of, self.injected)) and not untold(), 180)
        found = {fault: self.incidents_of(fault) for fault in self.injected}
        wrong = [fault for fault, each in found.items() if len(each) != 1 or each[0].withdrawn]
        true = {incident.id for each in found.values() for incident in each}
        others = [incident for incident in list(self.witness.latest.values()) if incident.id not in true]
        # The recordings hold a few real errors, such as held jobs, which are listed as leads and notify nobody.
        false = [incident for incident in others if incident.kind != UNEXPLAINED]
        twice = sum(count > 1 for count in self.witness.revisions.values())
        broken = {rule: why for each in current_coverage(self.bus) for rule, why in each.failed_rules.items()}
        for fault in wrong:
            say(f"found {len(found[fault])} times: {fault}")
        for each in false:
            say(f"false: {each.kind} ({each.severity}) on {each.host} at {each.detected_at}: {each.summary}")
        for each in untold():
            say(f"not delivered: {each.kind} on {each.host}")
        return [
            ("faults found once", "all", f"{len(found) - len(wrong)} of {len(found)}", not wrong),
            ("false incidents", "0", str(len(false)), not false),
            ("errors listed without a diagnosis", "", str(len(others) - len(false)), True),
            ("revisions published twice", "0", str(twice), not twice),
            ("incidents never delivered", "0", str(len(untold())), not untold()),
            ("rules that failed", "0", str(broken or 0), not broken),
        ]


def idle_correlator(site: Site, folder: Path) -> float:
    """MiB of one that has no pool."""
    with Measured(folder, "idle", "correlate", env=env(site.cluster.new_settings(partitions=1))) as idle:
        wait_for(lambda: idle.metrics()["ready"], "a correlator without pools")
        return idle.megabytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, default=0, metavar="MINUTES", help="first fills the engines' memory")
    parser.add_argument("--pools", type=int, default=100, help="at least 100, since each fault has its own")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the services' logs and the brokers' data")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # so that no broker is left behind
    with contextlib.ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = Site(stack, folder, max(options.pools, 100), HORIZON + 1800 if options.soak else 600)
        rows = site.break_things() + site.storm()
        say("so far: " + "; ".join(f"{name}: {result}" for name, _, result, _ in rows))
        rows += site.soak(options.soak or 1)[: None if options.soak else 3]
        if options.soak:
            rows += site.memory_per_pool(idle_correlator(site, folder))
        rows = site.verdict() + rows
    print(f"{'':44}{'goal':10}result")
    for name, goal, result, met in rows:
        print(f"{name:44}{goal:10}{result}{'' if met else '  MISSED'}")
    return not all(met for *_, met in rows)


if __name__ == "__main__":
    sys.exit(main())

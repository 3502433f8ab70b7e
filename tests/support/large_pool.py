"""Simulates the logs and ads of a very large, healthy pool, and reads them as shippers and a collector would.

Three access points run some 40,000 jobs on 4,000 nodes, a third of them glideins. Load follows the day and the week.
The duty cycles, negotiation times and autoclusters are those that one such pool publishes; the error rates are guesses.
"""

import math
import random
import time
from collections import Counter, defaultdict
from datetime import UTC
from itertools import count
from operator import itemgetter

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs.naming import from_file_name
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import LogFile, LogStream
from condor_triage.messages.observations import Heartbeat
from condor_triage.messages.snapshot import Ad, Node, Snapshot
from tests.support.jobs import SCHED, SHADOW, run_lines
from tests.support.story import START, address

STEP, HOUR, DAY = 300, 3600, 86400
CENTRAL = "cm.example.org"
ACCESS_POINTS = ("ap1.example.org", "ap2.example.org", "ap3.example.org")
USERS = [f"user{number}" for number in range(40)]
STARTS_PER_HOUR = 2400
RUNNING_LIMIT = 16_000
ENDINGS = {"well": 890, "fails": 55, "killed": 5, "evicted": 34, "held": 7, "excepts": 4, "refused": 4, "no proxy": 1}
"""Of a thousand runs."""
CLIENT_GONE = "condor_write(): Socket closed when trying to write 181 bytes to <{ip}:4383>, fd is 17"
DENIED = "PERMISSION DENIED to {user}@example.org from host {ip} for command 1112 (QMGMT_WRITE_CMD), access level WRITE"
NO_METHOD = "DC_AUTHENTICATE: required authentication of {ip} failed: AUTHENTICATE:1003:Failed to authenticate"
ACCESS_POINT_NOISE = {
    (SCHED, "Number of Active Workers {few}"): 2000,
    (SCHED, "ForkWork: not forking because reached max workers 8"): 4,
    (SCHED, CLIENT_GONE): 30,
    (SCHED, "AUTHENTICATE: handshake failed!"): 3,
    (SCHED, DENIED): 6,
    (SCHED, "condor_read(): timeout reading 5 bytes from startd slot1@{node}."): 20,
    (SCHED, "Failed to send REQUEST_CLAIM to startd slot1@{node} <{ip}:9618> for {user}: CEDAR:6001:Failed"): 25,
    (SCHED, "Request was NOT accepted for claim slot1@{node} <{ip}:9618> for {user} 12.0"): 100,
    (SCHED, "Job 9.{n} put on hold: via condor_hold (by user {user})"): 10,
    (SCHED, "ERROR: Child pid 9{n} appears hung! Killing it hard."): 0.02,
    (SCHED, "WARNING: Saw slow DNS query, which may impact entire system: getaddrinfo({node}) took 2.3 seconds."): 0.2,
    (SHADOW, "(9.{n}) (9{n}): condor_read(): timeout reading 5 bytes from <{ip}:9618>."): 30,
    (SHADOW, "(9.{n}) (9{n}): Error from slot1@{node}: write to x failed: (errno 28) No space left on device"): 0.5,
    ("SharedPortLog", "SharedPortServer: failed to receive request from <{ip}:4000>."): 40,
    (
        "SharedPortLog",
        "SharedPortServer: server was busy, failed to connect shadow_81_{n} as requested by STARTER on <{ip}:4000>: "
        "primary (<cookie>/shadow_81_{n}): Connection refused (111); alt (/run/x): No such file or directory (2)",
    ): 30,
}
CENTRAL_NOISE = {
    (
        "CollectorLog",
        "Query info: matched=900; skipped=0; query_time=0.02; send_time=0.1; type=Machine; requirements={{true}}; "
        "locate=0; limit=0; from=TOOL; peer=<{ip}:4000>; projection={{}}",
    ): 1500,
    ("CollectorLog", 'StartdAd     : Inserting ** "< slot1_{few}@{node} >"'): 3000,
    ("CollectorLog", NO_METHOD): 150,
    ("CollectorLog", NO_METHOD.replace("{ip}", "203.0.113.9")): 12,
    ("CollectorLog", CLIENT_GONE): 60,
    ("CollectorLog", "DC_AUTHENTICATE: attempt to open invalid session {node}:1:2, failing"): 100,
    ("CollectorLog", "QueryWorker: dropping stale query request because client gone ( max 4 active 4 pending 2 )"): 3,
}
"""Lines an hour, at average load."""


def rhythm(at):
    """Load relative to the average."""
    weekend = at // DAY % 7 >= 5
    return (1 + 0.45 * math.sin(2 * math.pi * (at % DAY) / DAY)) * (0.7 if weekend else 1)


class LargePool:
    def __init__(self, seed=1):
        self.chance = random.Random(seed)
        self.lines = 0
        self._numbers = count(1000)
        self._due = defaultdict(lambda: defaultdict(list))
        self._scanner, self._streams = Scanner(built_in().signatures), {}
        self._own = [f"n{number}.example.org" for number in range(2700)]
        self._glideins = [self._new_glidein() for _ in range(1300)]
        self._silent, self._draining, self._away = {}, {}, {}
        self._nodes = self._own + self._glideins
        self._clusters, self._totals = {}, Counter()
        self._held, self._removed, self._cycles = Counter(), Counter(), []
        self._longest_wait = Counter()

    def observations(self, seconds):
        for at in range(0, seconds, STEP):
            self._turn_nodes_over(at)
            self._negotiate(at)
            self._noise(at, CENTRAL, CENTRAL_NOISE)
            for host in ACCESS_POINTS:
                self._run_jobs(at, host)
                self._noise(at, host, ACCESS_POINT_NOISE)
                self._daily_life(at, host)
            snapshot = self._snapshot(at + STEP - 1)
            yield from self._ship(at)
            yield snapshot

    def write(self, at, host, log, message):
        self._due[at // STEP][host, log].append((at, message))

    def run(self, at, host, node, user, ends, after, cluster=None):
        pid = next(self._numbers)
        job = f"{cluster or self._cluster(host, user)}.{pid}"
        for when, log, message in run_lines(at, job, pid, node, user, ends, after):
            self.write(when, host, log, message)
        self._totals[host, "JobsExited"] += 1
        self._totals[host, "JobsExitException"] += ends == "excepts"
        self._held[host] += ends in ("held", "no proxy")

    def _times(self, at, per_hour):
        mean = per_hour * STEP / HOUR * rhythm(at) * self.chance.lognormvariate(0, 0.3)
        moment = self.chance.expovariate(mean / STEP)
        while moment < STEP:
            yield at + int(moment)
            moment += self.chance.expovariate(mean / STEP)

    def _happens(self, times_a_day):
        return self.chance.random() < times_a_day * STEP / DAY

    def _cluster(self, host, user):
        if (host, user) not in self._clusters or self.chance.random() < 0.02:
            self._clusters[host, user] = next(self._numbers)
        return self._clusters[host, user]

    def _new_glidein(self):
        return f"wn{next(self._numbers)}.site.example.net"

    def _run_jobs(self, at, host):
        times = list(self._times(at, STARTS_PER_HOUR))
        users = self.chance.choices(USERS, [1 / rank for rank in range(1, len(USERS) + 1)], k=len(times))
        endings = self.chance.choices(list(ENDINGS), list(ENDINGS.values()), k=len(times))
        for start, user, ends in zip(times, users, endings, strict=True):
            slow = ends == "well" or (ends in ("fails", "evicted") and self.chance.random() < 0.6)
            after = 1 + int(self.chance.expovariate(1 / (5.5 * HOUR if slow else 20)))
            self.run(start, host, self.chance.choice(self._nodes), user, ends, after)

    def _noise(self, at, host, rates):
        for (log, message), per_hour in rates.items():
            for moment in self._times(at, per_hour):
                number = next(self._numbers)
                ip = f"10.{self.chance.randrange(20)}.{self.chance.randrange(250)}.7"
                node, user = self.chance.choice(self._nodes), self.chance.choice(USERS)
                self.write(moment, host, log, message.format(n=number, few=number % 4, ip=ip, node=node, user=user))

    def _daily_life(self, at, host):
        """What users and administrators do to a pool every day."""
        user, cluster = self.chance.choice(USERS), next(self._numbers)
        for ends, times_a_day in (("fails", 2), ("held", 1), ("excepts", 0.3), ("no proxy", 0.3)):
            if self._happens(times_a_day):
                claims = self.chance.sample(self._nodes, self.chance.choice([1, 2, 5, 40, 300]))
                jobs, lasting = self.chance.choice([60, 400, 2000]), self.chance.choice([120, 900, 3000])
                for _ in range(jobs):
                    self.run(
                        at + self.chance.randrange(lasting), host, self.chance.choice(claims), user, ends, 3, cluster
                    )
        if self._happens(1):
            self._removed[host] = self.chance.choice([2000, 15_000])
        if self._happens(1):
            for second in range(60):
                self.write(at + second, host, SCHED, "IO: Incoming packet header unrecognized : 47 45 54 20 2f")
                self.write(at + second, host, SCHED, "DaemonCore: Can't receive command request from 198.51.100.4")
        if self._happens(1):
            self.write(at, host, "MasterLog", "Got SIGHUP.  Re-reading config files.")
            self.write(at, host, SCHED, "Got SIGHUP.  Re-reading config files.")
        if at % (8 * HOUR) == 0:
            self.write(at, host, SCHED, "About to rotate ClassAd log /var/lib/condor/spool/job_queue.log")
        if self._running(at, host) >= RUNNING_LIMIT:
            self.write(at + 100, host, SCHED, "Reached MAX_JOBS_RUNNING: no more can run")

    def _turn_nodes_over(self, at):
        """Glideins end, some without a word; now and then a site takes its own back, and a rack is drained."""
        ending = len(list(self._times(at, 110))) + 150 * self._happens(0.3)
        abrupt = 0.25 if ending < 100 else 1
        for node in self.chance.sample(self._glideins, ending):
            self._glideins[self._glideins.index(node)] = self._new_glidein()
            if self.chance.random() < abrupt:
                self._silent[node] = at
                self._cut_off(at, node)
        if self._happens(0.5):
            self._draining |= dict.fromkeys(self.chance.sample(self._own, 60), at + 2 * HOUR)
        for node in [node for node, until in self._draining.items() if until <= at]:
            self._away[node] = self._draining.pop(node) + 3 * HOUR
        self._away = {node: until for node, until in self._away.items() if until > at}
        for node in [node for node, since in self._silent.items() if at % 900 == 0 and at - since >= 900]:
            del self._silent[node]
            self.write(at, CENTRAL, "CollectorLog", f'\t\t**** Removing stale ad: "< slot1@glidein_7_1@{node} >"')
        self._nodes = [node for node in self._own if node not in self._away] + self._glideins

    def _cut_off(self, at, node):
        host, number = self.chance.choice(ACCESS_POINTS), next(self._numbers)
        self.run(at, host, node, self.chance.choice(USERS), "cut off", self.chance.randrange(STEP))
        rejection = f"for ccbid {number} because no daemon is currently registered with that id"
        for delay in (0, 8, 24, 56, 120, 250, 500, 800, 1100, 1400, 1700, 2000, 2300):
            self.write(at + STEP + delay, CENTRAL, "CollectorLog", f"CCB: rejecting request from SHADOW {rejection}")
            self.write(at + STEP + delay, host, SHADOW, f"CCBClient: received failure message: rejecting {rejection}")
            self.write(at + STEP + delay, host, SHADOW, f"CCBClient: no more CCB servers to try for <{node}:9618>")
            self._totals.update([(CENTRAL, "CCBRequestsNotFound"), (CENTRAL, "CCBRequests")])

    def _negotiate(self, at):
        while not self._cycles or self._cycles[-1][0] + self._cycles[-1][1] < at + STEP:
            start = sum(self._cycles[-1]) + 20 if self._cycles else 0
            length = int(150 * rhythm(start) * self.chance.lognormvariate(0, 0.15))
            self._cycles = [*self._cycles[-5:], (start, length)]
            lines = [
                (0, "---------- Started Negotiation Cycle ----------"),
                (0, "Phase 1:  Obtaining ads from collector ..."),
                (0.15, "Phase 2:  Performing accounting ..."),
                (0.2, "Phase 3:  Sorting submitter ads by priority ..."),
            ]
            for turn, user in enumerate(USERS):
                share, schedd = 0.25 + 0.7 * turn / len(USERS), address("schedd", ACCESS_POINTS[turn % 3])
                lines.append((share, f"  Negotiating with {user}@example.org at {schedd}"))
                for jobs in (1, 12, 300):
                    lines.append((share, f"    Request 00052.00000: autocluster {turn} (request count 1 of {jobs})"))
                    lines.append((share, f"      Rejected 52.0 {user}@example.org {schedd}: no match found"))
            for share, message in [*lines, (1, "---------- Finished Negotiation Cycle ----------")]:
                self.write(start + int(share * length), CENTRAL, "NegotiatorLog", message)
            self.write(start, CENTRAL, "CollectorLog", "Got QUERY_STARTD_PVT_ADS")

    def _running(self, at, host):
        return min(int((14_000 if host == ACCESS_POINTS[0] else 12_000) * rhythm(at) ** 0.5), RUNNING_LIMIT)

    def _snapshot(self, at):
        load = rhythm(at)
        self._totals.update({(CENTRAL, "CCBRequests"): 600, (CENTRAL, "UpdatesTotal"): 50_000})
        self._totals.update({(CENTRAL, "CCBRequestsFailed"): 4, (CENTRAL, "UpdatesLost"): 500})
        ads = [self._ad(at, "Collector", CENTRAL, RecentDaemonCoreDutyCycle=0.55 * load, RecentUpdatesLostRatio=0.01)]
        cycles = {}
        for age, (start, length) in enumerate([cycle for cycle in reversed(self._cycles) if sum(cycle) <= at][:3]):
            facts = {"Time": START + start, "Duration": length, "Phase4Duration": length * 3 // 4}
            facts |= {"NumIdleJobs": 40_466, "NumJobsConsidered": 5000, "Phase4CpuTime": 0.6 * length}
            cycles |= {f"LastNegotiationCycle{name}{age}": value for name, value in facts.items()}
        ads.append(self._ad(at, "Negotiator", CENTRAL, RecentDaemonCoreDutyCycle=0.91, **cycles))
        for host in ACCESS_POINTS:
            ads += self._schedd_ads(at, host, load * self.chance.lognormvariate(0, 0.05))
        nodes = self._listed_nodes(at) if at // STEP % 3 == 2 else None
        return Snapshot(pool="pool", source="collector", at=START + at, host=CENTRAL, ads=ads, nodes=nodes)

    def _listed_nodes(self, at):
        common = {"cpus": 12, "free_cpus": int(rhythm(at) < 1), "heard": START + at - 100}
        glideins = set(self._glideins)
        nodes = [
            Node(name=name, leaving=name in self._draining, glidein=name in glideins, **common) for name in self._nodes
        ]
        silent = self._silent.items()
        return nodes + [Node(name=name, cpus=12, glidein=True, heard=START + since) for name, since in silent]

    def _schedd_ads(self, at, host, load):
        running, idle, removed = self._running(at, host), int(40_466 * load), self._removed.pop(host, 0)
        self._held[host] = held = int(self._held[host] * 0.98)
        waiting, wait = int(200 * load**3), int(self.chance.lognormvariate(3, 0.8) * load**2)
        self._longest_wait[host] = wait = min(wait, self._longest_wait[host] + STEP)  # no job ages faster than time
        queue = f"active up=100/100 down=9/100; waiting up={waiting} down=0; wait time up={wait}s down=0s"
        self.write(at, host, SCHED, f"TransferQueueManager stats: {queue}")
        duty = min(0.73 * load**0.5, 0.96)
        yield self._ad(
            at,
            "Scheduler",
            host,
            RecentDaemonCoreDutyCycle=duty,
            DaemonCoreDutyCycle=0.7,
            MonitorSelfCPUUsage=85 * duty,
            MonitorSelfTime=START + at,
            Autoclusters=int(3271 * load),
            MaxJobsRunning=RUNNING_LIMIT,
            ShadowsRunning=running,
            TotalRunningJobs=running,
            TotalIdleJobs=idle - removed,
            TotalHeldJobs=held,
            TotalRemovedJobs=removed // 2,
            TotalJobAds=running + idle + held - removed // 2,
            TransferQueueNumWaitingToUpload=waiting,
            TransferQueueUploadWaitTime=wait,
        )
        for user in USERS:
            jobs = {"IdleJobs": (idle - removed) // 40, "RunningJobs": running // 40, "HeldJobs": held // 40}
            attributes = {"LastHeardFrom": START + at, "ScheddName": host, **jobs}
            yield Ad(type="Submitter", name=f"{user}@example.org", host=host, attributes=attributes)

    def _ad(self, at, ad_type, host, **attributes):
        attributes |= {name: total for (owner, name), total in self._totals.items() if owner == host}
        attributes |= {"LastHeardFrom": START + at, "MyCurrentTime": START + at, "DaemonStartTime": START - 9 * DAY}
        attributes |= {"MyAddress": address("schedd" if ad_type == "Scheduler" else ad_type.lower(), host)}
        attributes |= {"DetectedMemory": 256_000, "MonitorSelfResidentSetSize": 20_000_000}
        return Ad(type=ad_type, name=host, host=host, attributes=attributes)

    def _ship(self, at):
        stamps = [time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(START + at + second)) for second in range(STEP)]
        now = START + at + STEP - 1
        for (host, log), lines in sorted(self._due.pop(at // STEP).items()):
            if (host, log) not in self._streams:
                file = LogFile("pool", f"shipper@{host}", host, from_file_name(log), log, log)
                self._streams[host, log] = LogStream(self._scanner, file, UTC)
            lines.sort(key=itemgetter(0))
            self.lines += len(lines)
            text = "".join([f"{stamps[moment - at]} {message}\n" for moment, message in lines])
            yield from self._streams[host, log].feed(text.encode(), now=now)
        for host in (CENTRAL, *ACCESS_POINTS):
            logs = [from_file_name(log) for owner, log in self._streams if owner == host]
            yield Heartbeat(pool="pool", source=f"shipper@{host}", at=now, host=host, logs=logs, through=now)

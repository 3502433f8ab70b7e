"""Who holds the pool's resources, and whether they use them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from condor_triage.diagnosis.evidence import plural
from condor_triage.messages.queue import Answer
from condor_triage.queue.ads import Ad, as_number, flag, text, time_of
from condor_triage.queue.expressions import amount
from condor_triage.queue.groups import Group
from condor_triage.queue.match import Match
from condor_triage.queue.pool import RESOURCES, Pool
from condor_triage.queue.slots import Condition, members
from condor_triage.queue.wording import noun, quantity, size

UNUSED = "unused "
SETTLED = 180
"""Seconds after which what a job uses says something."""
LITTLE_USED = 0.25
LARGE = {"cpus": 3.5, "memory": 2048, "disk": 2 * 2**20, "gpus": 0.9}
"""The least that one job must leave unused for it to matter."""
HEADROOM = 1.5
LEAST_MEGABYTES = 256


@dataclass
class Claim:
    slot: Ad
    user: str
    host: str
    started: int

    def holds(self, resource: str) -> float:
        return as_number(self.slot.get(resource)) or 0

    def uses(self, resource: str) -> float | None:
        if resource == "memory" and (kib := as_number(self.slot.get("residentsetsize"))) is not None:
            return kib / 1024
        return amount(self.slot, "gpusaverageusage" if resource == "gpus" else f"{resource}usage")


@dataclass
class Waste:
    """What one user's jobs hold of one resource and leave unused."""

    claims: list[Claim] = field(default_factory=list)
    waiting: list[Group] = field(default_factory=list)


class Usage:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.claims: dict[str, list[Claim]] = defaultdict(list)
        """By node."""
        for slot, host in zip(pool.slots.ads, pool.hosts, strict=True):
            if user := text(slot, "remoteuser").partition("@")[0]:
                self.claims[host].append(Claim(slot, user, host, time_of(slot, "jobstart")))
        self.scarce, self.holders = cache(self._scarce), cache(self._holders)
        self._unused = {resource: self._idle_claims(resource) for resource in RESOURCES}

    def shortage(self, match: Match, among: int = -1) -> str:
        """The resource for lack of which most of the nodes that would take the job cannot do so now."""
        pool = self._pool
        short = {
            key: match.willing & ~self._enough(key, match.job) for key in RESOURCES if f"request{key}" in match.job
        }
        with_cores = among & match.willing & ~short.get("cpus", 0) & pool.unclaimed
        others = {key: (slots & with_cores).bit_count() for key, slots in short.items() if slots & with_cores}
        return max(others, key=others.__getitem__, default="cpus")

    def _enough(self, resource: str, job: Ad) -> int:
        return self._pool.slots.meeting(Condition(f"TARGET.{resource} >= MY.request{resource}", True), job)

    def _scarce(self, resource: str, slots: int) -> str:
        free = self._pool.total("cpus", slots & self._pool.unclaimed)
        if resource == "cpus":
            return "too few cores are free together" if free else "all cores are taken"
        return f"{plural(free, 'core is', 'cores are')} free, but on nodes with too little {noun(resource)} left"

    def _holders(self, resource: str, slots: int) -> str:
        """Of the nodes of these slots."""
        by_user: dict[str, list[Claim]] = defaultdict(list)
        for host in self._pool.nodes(slots):
            for claim in self.claims.get(host, ()):
                by_user[claim.user].append(claim)
        held = Counter(
            {user: round(sum(claim.holds(resource) for claim in claims)) for user, claims in by_user.items()}
        )
        words = []
        for user, total in held.most_common(3):
            uses = [claim.uses(resource) for claim in by_user[user] if self._settled(claim)]
            known = [use for use in uses if use is not None]
            using = f" and uses {size(resource, sum(known))}" if len(known) == len(by_user[user]) else ""
            words.append(f"{user} holds {quantity(resource, total)}{using}")
        return "; ".join(words)

    def _settled(self, claim: Claim) -> bool:
        return 0 < claim.started <= self._pool.now - SETTLED

    def _idle_claims(self, resource: str) -> dict[str, list[Claim]]:
        """By node. The size of a static slot is not its user's choice."""
        found: dict[str, list[Claim]] = defaultdict(list)
        for claim in (claim for claims in self.claims.values() for claim in claims):
            held = claim.holds(resource)
            if held >= LARGE[resource] and flag(claim.slot, "dynamicslot") and self._settled(claim):
                use = claim.uses(resource)
                if use is not None and use < LITTLE_USED * held and held - use >= LARGE[resource]:
                    found[claim.host].append(claim)
        return found

    def wasted(self, waiting: Iterable[tuple[Group, Match]]) -> Iterator[Answer]:
        """Reservations whose unused part would let a waiting job start."""
        found: dict[tuple[str, str], Waste] = defaultdict(Waste)
        in_the_way = cache(self._in_the_way)
        for group, match in waiting if any(self._unused.values()) else ():
            resource = self.shortage(match)
            for user, claims in in_the_way(resource, match.willing, group.asks(resource)).items():
                waste = found[user, resource]
                waste.claims = max(waste.claims, claims, key=len)
                waste.waiting.append(group)
        return (self._answer(user, resource, waste) for (user, resource), waste in sorted(found.items()))

    def _in_the_way(self, resource: str, slots: int, wanted: float) -> dict[str, list[Claim]]:
        by_user: dict[str, list[Claim]] = defaultdict(list)
        for host, claims in self._unused[resource].items():
            own = slots & self._pool.slots_of(host)
            free = max(
                (as_number(self._pool.slots.ads[number].get(resource)) or 0 for number in members(own)), default=-1
            )
            if (
                0
                <= free
                < wanted
                <= free + sum(claim.holds(resource) - (claim.uses(resource) or 0) for claim in claims)
            ):
                for claim in claims:
                    by_user[claim.user].append(claim)
        return by_user

    def _answer(self, user: str, resource: str, waste: Waste) -> Answer:
        claims, waiting = waste.claims, sum(group.count for group in waste.waiting)
        held, uses = sum(claim.holds(resource) for claim in claims), [claim.uses(resource) or 0 for claim in claims]
        needed = max(uses) * HEADROOM
        megabytes = max(round(needed / 1024 if resource == "disk" else needed), LEAST_MEGABYTES)
        enough = {"cpus": max(round(needed), 1), "gpus": 0}.get(resource, f"{megabytes}MB")
        one = "s" * (len(claims) == 1)
        hosts = list(dict.fromkeys(claim.host for claim in claims))
        stranded = self._pool.total("cpus", sum(map(self._pool.slots_of, hosts)) & self._pool.unclaimed)
        idle_cores = held - sum(uses) if resource == "cpus" else stranded
        first = waste.waiting[0]
        return Answer(
            job=min(text(claim.slot, "jobid") for claim in claims),
            jobs=len(claims),
            user=user,
            verdict="running",
            summary=f"{plural(len(claims), 'job')} of {user} reserve{one} {quantity(resource, held)} "
            f"and use{one} {size(resource, sum(uses))}, while {plural(waiting, 'job')} "
            f"wait{'s' * (waiting == 1)} for {noun(resource)}.",
            evidence=[
                first.fact(
                    f"{text(claim.slot, 'name')} (job {text(claim.slot, 'jobid')}) holds "
                    f"{quantity(resource, claim.holds(resource))} and uses {size(resource, use)}",
                    path=self._pool.path,
                )
                for claim, use in zip(claims[:3], uses, strict=False)
            ],
            advice=[
                f"Unless the jobs need more later on, ask for less in the next ones: `request_{resource} = {enough}`.",
                f"See what they use now: `condor_q -allusers -run -af:jh Owner Request{resource.title()} "
                f"{'GPUsAverage' if resource == 'gpus' else resource.title()}Usage`.",
            ],
            cause=UNUSED + noun(resource),
            whose="user",
            since=max(min(claim.started for claim in claims), min(group.since for group in waste.waiting)),
            cpus=int(min(idle_cores, sum(group.count * group.asks("cpus") for group in waste.waiting))),
            nodes=hosts[:10],
        )

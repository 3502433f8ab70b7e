"""The nodes' side: which of them take none of the waiting jobs, and why."""

from collections import defaultdict
from collections.abc import Iterator

from condor_triage.diagnosis.evidence import moment, plural
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import Answer, Verdict
from condor_triage.queue.ads import time_of, whole
from condor_triage.queue.expressions import NO_EVALUATOR, has_evaluator
from condor_triage.queue.groups import safe
from condor_triage.queue.idle import IdleJobs
from condor_triage.queue.match import Match, TestedCondition
from condor_triage.queue.pool import Pool
from condor_triage.queue.refusals import DRAINING, Refusal, refusal_of
from condor_triage.queue.slots import members, set_of
from condor_triage.queue.wording import listed, noun, quantity

MAX_NAMED = 200
ANY_JOB = {"requirements": "true", "requestcpus": "1", "requestmemory": "1", "requestdisk": "1"}


def closed_nodes(pool: Pool, idle: IdleJobs) -> Iterator[Answer]:
    """By cause. Nodes that are kept for other kinds of job count only if a reconfiguration has just made them so."""
    if not idle.matches:
        return
    wanted = open_to_some = 0
    for _, match, _ in idle.matches:
        wanted, open_to_some = wanted | match.fitting, open_to_some | match.willing | match.now
    open_nodes = set(pool.nodes(open_to_some))
    left = set_of(number for number in members(wanted & pool.unclaimed) if pool.hosts[number] not in open_nodes)
    found: dict[str, tuple[Refusal, int]] = {}
    for _, match, _ in idle.matches:
        for test in match.policy_tests if left & match.fitting else ():
            refusing = left & match.fitting & ~test.met
            left ^= refusing
            for slots in filter(None, (refusing & pool.draining, refusing & ~pool.draining)):
                refusal = refusal_of(test, match, slots)
                slots = _in_trouble(refusal, slots, pool, idle)
                found[refusal.cause] = (refusal, slots | found.get(refusal.cause, (None, 0))[1])
    for refusal, slots in found.values():
        if slots:
            yield _refusing(pool, idle, refusal, slots).model_copy(update={"whose": "node"})


def _in_trouble(refusal: Refusal, slots: int, pool: Pool, idle: IdleJobs) -> int:
    def counts(number: int) -> bool:
        slot = pool.slots.ads[number]
        if refusal.cause == DRAINING:
            return not idle.usage.claims.get(pool.hosts[number])
        changed = time_of(slot, "daemonlastreconfigtime") > time_of(slot, "daemonstarttime") > 0
        emptied = changed and whole(slot, "recentjobstarts") > 0 and not idle.usage.claims.get(pool.hosts[number])
        return refusal.whose == "node" or (refusal.whose == "user" and emptied)

    return set_of(filter(counts, members(slots)))


def _refusing(pool: Pool, idle: IdleJobs, refusal: Refusal, slots: int) -> Answer:
    waiting = [group for group, match, _ in idle.matches if match.fitting & slots and not match.now]
    names, cores, jobs = (
        pool.nodes(slots),
        pool.total("cpus", slots & pool.unclaimed),
        sum(group.count for group in waiting),
    )
    first = pool.first(slots)
    idle_since = (
        time_of(first, "numdynamicslotstime", "enteredcurrentstate") if not whole(first, "numdynamicslots") else 0
    )
    return Answer(
        verdict="refused_by_nodes",
        jobs=jobs,
        summary=safe(
            f"{listed(names)} take{'s' * (len(names) == 1)} no jobs: {'on each, ' * (len(names) > 1)}{refusal.reason}. "
            f"That leaves {plural(cores, 'core')} unused"
            + (f" while {plural(jobs, 'job')} could use them." if jobs else ".")
        ),
        evidence=_facts(pool, refusal.evidence),
        advice=refusal.advice,
        cause=safe(refusal.cause),
        whose=refusal.whose,
        since=idle_since and max(idle_since, min((group.since for group in waiting), default=0)),
        cpus=int(cores),
        nodes=names[:MAX_NAMED],
    )


def about_node(host: str, pool: Pool, idle: IdleJobs) -> Answer:
    slots = pool.slots_of(host) & pool.lasting
    claims, free = idle.usage.claims.get(host, []), slots & pool.unclaimed
    left = listed(quantity(key, pool.total(key, free)) for key in ("cpus", "memory", "disk"))
    facts = [f"{host} runs {plural(len(claims), 'job')}, and has {left} free", idle.usage.holders("cpus", slots)]

    def answer(verdict: Verdict, words: str, jobs: int = 0, advice: str = "") -> Answer:
        details = {"jobs": jobs, "nodes": [host], "advice": [advice] if advice else [], "evidence": _facts(pool, facts)}
        return Answer.model_validate({"verdict": verdict, "summary": safe(f"{host} {words}."), **details})

    if not pool.can_match:
        return answer(
            "unknown", f"cannot be judged: {'its ads lack Requirements' if has_evaluator() else NO_EVALUATOR}"
        )
    fitting = [(group, match) for group, match, _ in idle.matches if match.fitting & slots]
    willing = [(group, match) for group, match in fitting if match.willing & slots]
    if not willing:
        by_cause: dict[str, list[Refusal]] = defaultdict(list)
        for match in [match for _, match in fitting] or [Match(ANY_JOB, pool)]:
            for test in _failed(match, slots):
                refusal = refusal_of(test, match, slots & ~test.met)
                by_cause[refusal.cause] += [refusal] * (bool(fitting) or refusal.whose != "user")
        if refusals := max(by_cause.values(), key=len, default=[]):
            return _refusing(pool, idle, refusals[0], slots)
    if starting := sum(group.count for group, match in willing if match.now & slots):
        return answer("waiting_turn", f"has room, and would take one of {plural(starting, 'idle job')} now", starting)
    cores, waiting = pool.total("cpus", free), sum(group.count for group, _ in willing)
    if cores and willing:
        resource = idle.usage.shortage(willing[0][1], slots)
        if resource != "cpus":
            words = f"has {plural(cores, 'core')} free but only {quantity(resource, pool.total(resource, free))}"
            words += f", too little for the {plural(waiting, 'job')} waiting ({idle.usage.holders(resource, slots)})"
            return answer(
                "refused_by_nodes", words, waiting, f"Jobs that ask for less {noun(resource)} would use the cores."
            )
    if claims:
        return answer("running", f"runs {plural(len(claims), 'job')}, with {plural(cores, 'core')} free", waiting)
    return answer("not_offered", f"is idle, since {'no idle job fits it' if idle.matches else 'no job is waiting'}")


def _failed(match: Match, slots: int) -> list[TestedCondition]:
    return [test for test in match.policy_tests if slots & ~test.met][:1]


def _facts(pool: Pool, lines: list[str]) -> list[Evidence]:
    return [
        Evidence(type="attribute", time=moment(pool.now), text=safe(line), file=pool.path) for line in lines if line
    ]

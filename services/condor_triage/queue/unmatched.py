"""Idle jobs that no node would take even if it were empty: what stands in the way, and what would do."""

from collections.abc import Iterator
from typing import NamedTuple

from condor_triage.diagnosis.evidence import plural
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import NO_NODE_WANTED, Answer
from condor_triage.queue import mending
from condor_triage.queue.ads import as_number, as_text, spelled, text
from condor_triage.queue.expressions import references
from condor_triage.queue.groups import Group
from condor_triage.queue.match import Match, TestedCondition, obstacles
from condor_triage.queue.refusals import Refusal, refusal_of
from condor_triage.queue.wording import listed, noun, quantity, short, size

MAX_REASONS = 5
_CONTAINERS = (
    "hascontainer",
    "hasdocker",
    "hassingularity",
    "hasapptainer",
    "hassif",
    "hassandboximage",
    "hasdockerurl",
)


class Shortfall(NamedTuple):
    """What some slots lack."""

    cause: str
    need: str
    """Follows `they need`."""
    offer: str = ""
    """What those slots have instead."""
    advice: str = ""


def never(group: Group, match: Match) -> Answer:
    pool = match.pool
    blocking, slots = obstacles(match.fit_tests, pool.lasting)
    lacks = list({lack.cause: lack for lack in (_lack(test, group, match, slots) for test in blocking)}.values())
    needs = listed(lack.need for lack in lacks)
    if partner := _partner(blocking[0], match):
        other = _lack(partner, group, match, pool.lasting)
        problem = f"{needs} together with {other.need}, and no node has both"
    else:
        offers = "; ".join(filter(None, (lack.offer for lack in lacks[:3]))).replace("; the largest node has", " and")
        problem = f"{needs}, and {offers or 'no node offers that'}"
    problem = f"{group.it} {group.verb('needs', 'need')} {problem}"
    evidence = [account_of_nodes(group, match), *_asked(group, blocking)]
    advice = [*(lack.advice for lack in lacks if lack.advice), *_edits(group, match, blocking, slots)]
    cause = " and ".join(sorted(lack.cause for lack in lacks))
    if elsewhere := pool.other_nodes(group.job):
        summary = f"{group.name} can run on no node that is here now: {problem}. Another may come, since {elsewhere}."
        advice = [f"If no such node comes: {step[0].lower()}{step[1:]}" for step in advice[:1]]
        return group.answer("unknown", summary, slots_now=0, evidence=evidence, advice=advice, cause=cause)
    if all(map(match.changes_by_itself, blocking)):
        summary = f"{group.name} cannot start at present: {problem}. That changes with the time or a node's state."
        return group.answer("waiting_turn", summary, slots_now=0, evidence=evidence, cause=cause)
    summary = f"{group.name} will never start: {problem}."
    advice = advice or [f"Submit again with other requirements, and remove these: {group.command('condor_rm')}."]
    return group.answer(
        "never_matches", summary, slots_now=0, evidence=evidence, advice=advice, cause=cause, whose="user"
    )


def refused(group: Group, match: Match) -> Answer:
    pool = match.pool
    blocking, slots = obstacles(match.policy_tests, match.fitting)
    reasons = refusals(match, match.fitting)
    refusal = reasons[0][0]
    count = pool.count_nodes(match.fitting)
    by = f"the one node that {group.it} would fit" if count == 1 else f"all {count:,} nodes that {group.it} would fit"
    reason = refusal.reason if len(reasons) == 1 else f"on {plural(reasons[0][1], 'node')}, {refusal.reason}"
    edits = list(_edits(group, match, blocking, slots))
    missing = [name for name in refusal.missing if refusal.whose == "user" and not edits]
    edits += [
        f"Give {group.verb('it', 'them')} the attribute: {group.command('condor_qedit', name, 'VALUE')}, "
        f"or `+{name} = VALUE` in the submit file. A string needs its own double quotes."
        for name in missing[:2]
    ]
    elsewhere = pool.other_nodes(group.job)
    return group.answer(
        "refused_by_nodes",
        f"{group.name} {group.verb('is', 'are')} refused by {by}: {reason}."
        + (f" Another may come, since {elsewhere}." if elsewhere else ""),
        slots_now=0,
        evidence=[
            account_of_nodes(group, match),
            *(group.fact(words, path=pool.path) for words in refusal.evidence),
        ],
        advice=edits + refusal.advice,
        cause=refusal.cause,
        whose="" if elsewhere else refusal.whose,
        nodes=pool.nodes(match.fitting)[:10],
    )


def account_of_nodes(group: Group, match: Match) -> Evidence:
    """One line that accounts for every node."""
    pool = match.pool
    left, parts = pool.lasting, []
    for test in sorted(match.fit_tests, key=lambda test: (test.met.bit_count(), test.condition.is_size)):
        if lost := pool.count_nodes(left) - pool.count_nodes(left & test.met):
            lack = _lack(test, group, match, left & ~test.met)
            verb = "lacks" if lost == 1 else "lack"
            parts.append((lost, f"{verb} {lack.need}" + (f" ({lack.offer})" if lack.offer else "")))
        left &= test.met
    for refusal, lost in refusals(match, left):
        parts.append((lost, f"{'refuses' if lost == 1 else 'refuse'} ({refusal.reason})"))
    willing = pool.count_nodes(match.willing)
    if busy := willing - pool.count_nodes(match.now & match.willing):
        parts.append((busy, f"{'is' if busy == 1 else 'are'} too busy now"))
    words = [f"{lost:,} {what}" for lost, what in parts[:MAX_REASONS]]
    if rest := sum(lost for lost, _ in parts[MAX_REASONS:]):
        words.append(f"{rest:,} for other reasons")
    free = pool.count_nodes(match.now)
    line = f"{free:,} of {plural(len(pool.node_slots), 'node')} can start {group.verb('it', 'one')} now"
    return group.fact(f"{line}: {', '.join(words)}" if words else line, path=pool.path)


def refusals(match: Match, left: int) -> list[tuple[Refusal, int]]:
    """With the number of nodes for which each is the first, the commonest first."""
    found = []
    for test in sorted(match.policy_tests, key=lambda test: (test.met & left).bit_count()):
        if lost := match.pool.count_nodes(left) - match.pool.count_nodes(left & test.met):
            found.append((refusal_of(test, match, left & ~test.met), lost))
        left &= test.met
    return found


def _partner(test: TestedCondition, match: Match) -> TestedCondition | None:
    """Another test that some nodes pass, but none of those that pass this one."""
    rivals = (other for other in match.fit_tests if test.met and other.met and not other.met & test.met)
    return next(rivals, None)


def _lack(test: TestedCondition, group: Group, match: Match, slots: int) -> Shortfall:
    pool, condition = match.pool, short(test.condition.text)
    resource = mending.resource_of(test)
    if mending.is_about_gpus(test):
        models = [as_text(value) for value in mending.gpu_values(pool, slots, "DeviceName")]
        best = {
            name: values[-1]
            for name in mending.GPU_MINIMA.values()
            if (values := mending.gpu_values(pool, slots, name))
        }
        limits = ", ".join(f"{name} {value}" for name, value in best.items())
        wanted = group.job.get("requiregpus", "")
        for key in mending.GPU_MINIMA.keys() & group.job.keys():
            wanted = wanted.replace(mending.written(key, wanted), group.job[key])
        offer = f"the GPUs here ({listed(models)}) reach {limits}" if best else "no node describes such a GPU"
        return Shortfall("GPU properties", f"{size('gpus', group.asks('gpus'))} with {short(wanted)}", offer)
    if resource and group.asks(resource):
        largest = pool.emptied.largest(resource, slots)
        if largest < group.asks(resource):
            which = "node" if slots == pool.lasting else "of those nodes"
            offer = f"the largest {which} has {size(resource, largest)}" if largest else "none has any"
            return Shortfall(
                noun(resource), quantity(resource, group.asks(resource)), offer, _unit_hint(group, resource, largest)
            )
    keys = [name.key for name in references(test.condition.text) if name.key in test.reads.slot]
    if "filesystemdomain" in keys:
        return Shortfall(
            "filesystem domain",
            f"a node that shares the filesystem domain {short(text(group.job, 'filesystemdomain'))}",
            _offer("filesystemdomain", match, slots),
            "Submit again with `should_transfer_files = YES`, or have FILESYSTEM_DOMAIN corrected if it is shared.",
        )
    if runtime := next((key for key in keys if key in _CONTAINERS), None):
        advice = "Use a kind of image that the nodes can run, or ask the administrator to install that runtime."
        able = listed(spelled(key) for key in _CONTAINERS if "true" in pool.slots.distinct(key))
        offer = f"the nodes have only {able}" if able else "no node can run containers"
        return Shortfall("containers", f"a container runtime ({mending.written(runtime, condition)})", offer, advice)
    if unknown := mending.unknown_names(test, match):
        meant = mending.likely_meant(unknown[0], pool)
        offer = f"no node defines {unknown[0]}" + (f", which is probably {meant} misspelt" if meant else "")
        return Shortfall(unknown[0], f"`{condition}`", offer)
    if not keys:
        advice = "If a job router should take such jobs, see JobRouterLog."
        return Shortfall(NO_NODE_WANTED, f"`{condition}`", "that is false whatever the node", advice)
    return Shortfall(spelled(keys[0]), f"`{condition}`", _offer(keys[0], match, slots))


def _offer(key: str, match: Match, slots: int) -> str:
    values = match.pool.emptied.values_among(key, slots)
    if len(values) > 3 and as_number(values[0]) is not None:
        return f"{spelled(key)} ranges from {values[0]} to {values[-1]}"
    shown = [short(value, 40) for value in values[:3]] + [""] * (len(values) - 3)
    return f"the nodes have {spelled(key)} = {listed(shown)}" if values else ""


def _unit_hint(group: Group, resource: str, largest: float) -> str:
    """Such as GB for MB."""
    meant = group.asks(resource) / 1024
    if resource not in ("memory", "disk") or not (meant.is_integer() and 100 <= meant <= largest):
        return ""
    edit = group.command("condor_qedit", spelled(f"request{resource}"), f"{meant:.0f}")
    return f"If {size(resource, meant)} was meant: {edit}."


def _asked(group: Group, blocking: list[TestedCondition]) -> list[Evidence]:
    keys = dict.fromkeys(key for test in blocking for key in test.reads.job)
    return group.shown(*keys) + group.shown("requirements")


def _edits(group: Group, match: Match, blocking: list[TestedCondition], slots: int) -> Iterator[str]:
    edits, willing = mending.nearest(match, blocking, slots)
    if edits:
        command = group.command(
            "condor_qedit", *(word for key, value in edits.items() for word in (spelled(key), value))
        )
        nodes = plural(match.pool.count_nodes(willing), "node")
        result = f"{nodes} would take" if willing else "fits, though nodes refuse for other reasons too"
        yield f"The nearest request that {result}: {command}."

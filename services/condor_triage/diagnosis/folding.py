"""One fault, one incident; two faults, two incidents. Merges findings, replaces guesses, and explains symptoms."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from condor_triage.diagnosis.explaining import Roles, explains
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.guesses import may_be_replaced, replaces
from condor_triage.diagnosis.merging import REOPEN_WITHIN, SAME_OCCURRENCE, merged, same_faults, same_origins, spanning
from condor_triage.messages.incident import CONFIDENCE_RANK

LONGEST_QUIET = 1800
"""How long a rule may wait for more evidence before it ends a finding."""


class Symptom(NamedTuple):
    cause: str
    """The kind that led to it."""
    finding: Finding


@dataclass
class Fault:
    cause: Finding
    """All its occurrences as one."""
    occurrences: list[Finding]
    symptoms: list[Symptom]
    members: list[Finding]
    """Every finding that it accounts for, as the rules gave them."""

    def expired(self, before: int) -> list[Finding]:
        """Members that can be let go: all if it is long over, else old ones that a later occurrence outlives."""
        old = [member for member in self.members if member.until < before]
        if len(old) == len(self.members):
            return old
        if self.cause.until < before:
            return []
        causes_left = min(item.started for item in self.members if item.until >= before)
        return [member for member in old if member.until < causes_left]


def fold(findings: Iterable[Finding], roles: Roles, now: int = 0) -> list[Fault]:
    """With the live time, a symptom that stays open long after its cause is a fault of its own, even if silent."""
    faults = [Fault(one := merged(group), [one], [], group) for group in same_faults(findings, SAME_OCCURRENCE)]
    faults.sort(key=lambda fault: fault.cause.started)
    causes = [fault.cause for fault in faults]
    surest_first = sorted(range(len(causes)), key=lambda index: -CONFIDENCE_RANK[causes[index].confidence])
    parents: dict[int, int] = {}

    def root(index: int) -> int:
        return root(parents[index]) if index in parents else index

    for index, guess in enumerate(causes):
        for other in surest_first if may_be_replaced(guess) else ():
            if replaces(causes[other], guess, roles) and root(other) != index:
                parents[index] = other
                break
    # A guess that has been replaced still shows what is broken, on behalf of what replaced it.
    names = [causes[root(index)].kind for index in range(len(causes))]
    replaced = set(parents)
    index_of = {id(cause): index for index, cause in enumerate(causes) if index not in replaced}
    for leader, *others in same_origins(causes[index] for index in index_of.values()):
        index = index_of[id(leader)]
        parents |= {index_of[id(other)]: index for other in others}
        causes[index] = faults[index].cause = spanning(leader, [leader, *others])
    harmful = [index for index in surest_first if causes[index].breaks]
    for index, effect in enumerate(causes):
        if effect.ended is None and effect.last_seen < now - LONGEST_QUIET:
            effect = replace(effect, last_seen=now - LONGEST_QUIET)
        for other in harmful if effect.needs and index not in parents else ():
            if explains(causes[other], effect, roles) and root(other) != index:
                parents[index] = other
                break
    for index, parent in sorted(parents.items()):
        faults[root(index)].members += faults[index].members
        if index not in replaced:
            faults[root(index)].symptoms.append(Symptom(names[parent], causes[index]))
    return _with_recurrences([fault for index, fault in enumerate(faults) if index not in parents])


def _with_recurrences(faults: list[Fault]) -> list[Fault]:
    fault_of = {id(fault.cause): fault for fault in faults}
    return [
        Fault(
            merged(causes),
            causes,
            [symptom for cause in causes for symptom in fault_of[id(cause)].symptoms],
            [member for cause in causes for member in fault_of[id(cause)].members],
        )
        for causes in same_faults((fault.cause for fault in faults), REOPEN_WITHIN)
    ]

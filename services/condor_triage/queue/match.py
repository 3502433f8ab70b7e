"""One job against the pool's slots, condition by condition."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

from condor_triage.queue.ads import Ad, is_literal
from condor_triage.queue.expressions import CLOCK, bare, conditions
from condor_triage.queue.pool import Pool
from condor_triage.queue.slots import AttributesRead, Condition

PASSING = frozenset(
    {"keyboardidle", "consoleidle", "loadavg", "totalloadavg", "condorloadavg", "clockmin", "clockday", "currenttime"}
    | {"state", "activity", "enteredcurrentstate", "enteredcurrentactivity", "mycurrenttime", "cpubusytime"}
)
"""Attributes of a slot that change by themselves."""
_NEGOTIATORS = ("submitter", "remoteuser", "remotegroup", "remotenegotiating")
"""The negotiator adds attributes that begin so, which we cannot see."""


class TestedCondition(NamedTuple):
    condition: Condition
    met: int
    reads: AttributesRead


def job_conditions(job: Ad, expression: str = "MY.Requirements", path: tuple[str, ...] = ()) -> list[Condition]:
    name = bare(expression)
    if name and name.scope != "target" and name.key not in path and not is_literal(job.get(name.key, "true")):
        parts = conditions(job[name.key]) if len(path) < 3 else ()
        found = [found for part in parts for found in job_conditions(job, part, (*path, name.key))]
        return found or [Condition(expression, of_job=True)]
    return [Condition(expression, of_job=True)]


class Match:
    """Its methods raise Unparsable."""

    def __init__(self, job: Ad, pool: Pool) -> None:
        self.job, self.pool = job, pool
        self._conditions = [*dict.fromkeys(job_conditions(job)), *pool.slots.own_conditions]

    @cached_property
    def now(self) -> int:
        """The unclaimed slots that would do, as they stand."""
        left = self.pool.unclaimed
        for condition in self._conditions:
            left = left and left & self.pool.slots.meeting(condition, self.job)
        return left

    @cached_property
    def tests(self) -> list[TestedCondition]:
        """Against the slots as if they were empty."""
        slots, lasting = self.pool.emptied, self.pool.lasting
        read = ((one, slots.reads(one, self.job)) for one in self._conditions)
        tests = [TestedCondition(one, slots.meeting(one, self.job, reads) & lasting, reads) for one, reads in read]
        return [test for test in tests if test.met != lasting and not self._beyond_us(test)]

    @cached_property
    def fit_tests(self) -> list[TestedCondition]:
        """What the job asks for. A slot's own limits repeat that, so they count only if they add to it."""
        own = [test for test in self.tests if test.condition.of_job]
        sizes = (test for test in self.tests if test.condition.is_size)
        return own + [size for size in sizes if not any(_repeats(size, test) for test in own)]

    @cached_property
    def policy_tests(self) -> list[TestedCondition]:
        return [test for test in self.tests if not (test.condition.of_job or test.condition.is_size)]

    @cached_property
    def fitting(self) -> int:
        return self.passing(self.fit_tests)

    @cached_property
    def willing(self) -> int:
        return self.fitting & self.passing(self.policy_tests)

    def passing(self, tests: Iterable[TestedCondition]) -> int:
        return reduce(and_, (test.met for test in tests), self.pool.lasting)

    def changes_by_itself(self, test: TestedCondition) -> bool:
        texts = [test.condition.text, *(self.job.get(key, "") for key in test.reads.job)]
        texts += (policy for key in test.reads.slot for policy in self.pool.slots.policies(key))
        return not PASSING.isdisjoint(test.reads.slot) or any(map(CLOCK.search, texts))

    def _beyond_us(self, test: TestedCondition) -> bool:
        unseen = (key for key in test.reads.job if key not in self.job and key.startswith(_NEGOTIATORS))
        return "usermap" in test.condition.text.lower() or any(unseen)


def _repeats(size: TestedCondition, own: TestedCondition) -> bool:
    return not own.met & ~size.met and not set(own.reads.slot).isdisjoint(size.reads.slot)


def obstacles(tests: list[TestedCondition], among: int) -> tuple[list[TestedCondition], int]:
    """As few of the strictest tests as must go for some of these slots to pass, and those slots."""
    found = []
    for test in sorted(tests, key=lambda test: -(test.met & among).bit_count()):
        if among & test.met:
            among &= test.met
        else:
            found.append(test)
    return found[::-1], among

"""Which slots meet a condition. Sets of slots are the bits of an integer.

A condition is evaluated once for each distinct value of what it reads, and by bisection where that is a size.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, compress, repeat
from operator import eq, or_
from typing import Any, NamedTuple

from condor_triage.queue import expressions
from condor_triage.queue.ads import Ad, as_number, as_text, is_literal
from condor_triage.queue.expressions import STRING, bare, conditions, references

FEW = 8
"""With more distinct values of an attribute than this, it pays to look for a short cut."""
MAX_POLICIES = 50
STRIDE = 64
ANY_OTHER_NAME = '"a name that no job asks for"'
Values = tuple[str | None, ...]
_SCOPED = r"(?:my\.|target\.)?"
_INEQUALITY = r"(?:^|[(&|,]|\? )\s*{0}\s*[<>]=?(?![<>])|(?<![<>])[<>]=?\s*{0}\s*(?:$|[)&|,?])"
_EQUALITY = rf"(?:^|[(&|,])\s*{{0}}\s*(?:[=!]=|=[?!]=|is|isnt)\s*({STRING})\s*(?=$|[)&|,?])"


class Condition(NamedTuple):
    text: str
    of_job: bool
    """It is part of the job's Requirements, and not of a slot's."""
    applies: int = -1
    """The slots that have it."""
    is_size: bool = False
    """Part of a slot's WithinResourceLimits, and not of its policy."""


class AttributesRead(NamedTuple):
    """The attributes on which a condition depends, however indirectly."""

    job: tuple[str, ...]
    slot: tuple[str, ...]
    direct: tuple[str, ...]
    """Those of the slot that only the condition itself names."""


@dataclass
class _AlikeSlots:
    """Slots that a condition cannot tell apart, but for one size, by which they are sorted."""

    values: Values
    members: list[int]
    sizes: list[str | None]

    @cached_property
    def _strides(self) -> list[int]:
        starts = range(0, len(self.members), STRIDE)
        return list(accumulate((set_of(self.members[start : start + STRIDE]) for start in starts), or_, initial=0))

    def switch(self, accepts: Callable[[Values], bool], guesses: list[float]) -> tuple[bool, int]:
        """Whether the smallest is accepted, and how many fare alike. It often changes at a number in the job."""

        def fares(place: int) -> bool:
            return accepts((*self.values, self.sizes[place]))

        low, count = fares(0), len(self.sizes)
        if fares(-1) == low:
            return low, count
        for guess in guesses:
            place = bisect_left(self.sizes, guess, key=lambda size: as_number(size) or 0)
            if 0 < place < count and fares(place - 1) == low != fares(place):
                return low, place
        return low, bisect_left(range(count), True, key=lambda place: fares(place) != low)

    def first(self, count: int) -> int:
        if count == len(self.members):
            return self._strides[-1]
        return self._strides[count // STRIDE] | set_of(self.members[count - count % STRIDE : count])


def set_of(numbers: Iterable[int]) -> int:
    numbers = list(numbers)
    bits = bytearray(max(numbers, default=0) // 8 + 1)
    for number in numbers:
        bits[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(bits, "little")


@lru_cache(10_000)
def _shape(expression: str | None) -> str | None:
    return expression and ("" if is_literal(expression) else expression)


def members(slots: int) -> Iterator[int]:
    return (found.start() for found in re.finditer("1", f"{slots:b}"[::-1]))


class Slots:
    def __init__(self, ads: list[Ad], now: int, changes: Sequence[Ad] = (), unchanged: "Slots | None" = None) -> None:
        """`changes` holds, for each ad, attributes to take in place of its own. `unchanged` answers all else."""
        self.ads, self.now, self._changes, self._unchanged = ads, now, changes, unchanged
        self._changed = {key for change in self._changes for key in change}
        self.all = (1 << len(ads)) - 1
        # Caches that live as long as this table does.
        self.column, self.distinct, self._named_by = cache(self._column), cache(self._distinct), cache(self._names)
        self._ranked, self.largest, self.policies = cache(self._rank), cache(self._largest), cache(self._policies)
        self.having, self.values_among = cache(self._having), cache(self._values_among)
        self._judge, self._alike, self._ad = cache(self._judge_once), cache(self._sort), cache(self._build)
        self._short_cut, self._by_text = cache(self._find_short_cut), cache(self._index_texts)
        self._reads: dict[tuple[object, ...], dict[tuple[str, ...], dict[Values, AttributesRead]]] = {}

    def _column(self, key: str) -> list[str | None]:
        if key in self._changed:
            return [change.get(key) or ad.get(key) for ad, change in zip(self.ads, self._changes, strict=True)]
        return self._unchanged.column(key) if self._unchanged else [ad.get(key) for ad in self.ads]

    def _distinct(self, key: str) -> frozenset[str | None]:
        return frozenset(self.column(key))

    def has(self, key: str) -> bool:
        return len(values := self.distinct(key)) > (None in values)

    def _having(self, key: str, value: str | None) -> int:
        return set_of(compress(range(len(self.ads)), map(eq, self.column(key), repeat(value))))

    def _values_among(self, key: str, slots: int) -> tuple[str, ...]:
        """Distinct and sorted, numbers by size."""
        if len(self.distinct(key)) <= MAX_POLICIES:
            return tuple(value for value in self._ranked(key) if self.having(key, value) & slots)
        present = set(compress(self.column(key), map("1".__eq__, f"{slots:b}"[::-1])))
        return tuple(filter(present.__contains__, self._ranked(key)))

    def _rank(self, key: str) -> list[str]:
        return sorted(filter(None, self.distinct(key)), key=lambda value: (as_number(value) or 0, value))

    def _largest(self, key: str, slots: int) -> float:
        """0 if none of these slots has a number."""
        for alike in self._alike((), key, ""):
            if as_number(alike.sizes[0]) is not None and (present := slots & alike.first(len(alike.members))):
                count = bisect_left(range(len(alike.members)), True, key=lambda n: not present & ~alike.first(n + 1))
                return as_number(alike.sizes[count]) or 0
        return 0

    def _names(self, key: str) -> frozenset[expressions.Reference]:
        return frozenset(name for policy in self.policies(key) for name in references(policy))

    def _policies(self, key: str) -> list[str]:
        """Its distinct values that are expressions."""
        return sorted(value for value in self.distinct(key) if value and not is_literal(value))

    @cached_property
    def own_conditions(self) -> list[Condition]:
        """The slots' Requirements, with START and the like taken apart."""
        found: dict[tuple[str, bool], int] = defaultdict(int)

        def expand(text: str, slots: int, path: tuple[str, ...]) -> None:
            name = bare(text)
            if name and name.scope != "target" and name.key not in path and len(path) < FEW:
                policies = self.policies(name.key)
                for policy in policies if len(policies) <= MAX_POLICIES else ():
                    if theirs := slots & self.having(name.key, policy):
                        slots ^= theirs
                        for part in conditions(policy):
                            expand(part, theirs, (*path, name.key))
            if slots:
                found[text, "withinresourcelimits" in path] |= slots

        expand("MY.Requirements", self.all, ())
        return [Condition(text, False, slots, is_size) for (text, is_size), slots in found.items()]

    def reads(self, condition: Condition, job: Ad) -> AttributesRead:
        """Jobs that agree in what it read of an earlier one, but for the numbers, are not followed again."""
        known = self._reads.setdefault(condition[:2], {})
        for keys, by_shape in known.items():
            if reads := by_shape.get(tuple(map(_shape, map(job.get, keys)))):
                return reads
        reads = self._follow(condition, job)
        if len(known) < FEW:
            known.setdefault(reads.job, {})[tuple(map(_shape, map(job.get, reads.job)))] = reads
        return reads

    def _follow(self, condition: Condition, job: Ad) -> AttributesRead:
        of_job: dict[str, None] = {}
        of_slot: dict[str, bool] = {}
        pending = [(condition.of_job, True, name) for name in references(condition.text)]
        for in_job, direct, (scope, key) in pending:
            if scope:
                to_job = in_job == (scope == "my")
                to_slot = not to_job
            elif in_job:
                to_job, to_slot = True, key not in job
            else:
                to_job, to_slot = None in self.distinct(key), True
            if to_job and key not in of_job:
                of_job[key] = None
                if key in job:
                    pending += [(True, False, name) for name in references(job[key])]
            if to_slot:
                if key not in of_slot:
                    pending += [(False, False, name) for name in sorted(self._named_by(key))]
                of_slot[key] = direct and of_slot.get(key, True)
        return AttributesRead(tuple(of_job), tuple(of_slot), tuple(key for key, direct in of_slot.items() if direct))

    def meeting(self, condition: Condition, job: Ad, reads: AttributesRead | None = None) -> int:
        """Slots that do not have the condition meet it. Raises Unparsable for a job's, but not for a slot's."""
        reads = reads or self.reads(condition, job)
        table = self._unchanged if self._unchanged and self._changed.isdisjoint(reads.slot) else self
        met = table._judge(condition.text, condition.of_job, reads, tuple(map(job.get, reads.job)))
        return self.all & (met | ~condition.applies)

    def _judge_once(self, text: str, of_job: bool, reads: AttributesRead, job_values: Values) -> int:
        try:
            tree = expressions.parsed(text, self.now)
        except expressions.Unparsable:
            if of_job:
                raise
            return 0
        job = self._ad(reads.job, job_values)
        size, name, literals = self._short_cut(text, reads.direct)
        keys = (*(key for key in reads.slot if key != size), size or "none")

        @cache
        def accepts(values: Values) -> bool:
            slot = self._ad(keys, values)
            return expressions.is_true(tree, job, slot) if of_job else expressions.is_true(tree, slot, job)

        met, lone, guesses = 0, [], list(filter(None, map(as_number, job_values)))
        for alike in self._alike(keys[:-1], size, name):
            count, (low, switch) = len(alike.members), alike.switch(accepts, guesses)
            if count <= FEW:
                lone += alike.members[:switch] if low else alike.members[switch:]
            else:
                met |= alike.first(switch) if low else alike.first(count) ^ alike.first(switch)
        named = [number for literal in literals for number in self._by_text(name).get(literal, ())]
        accepted = (number for number in named if accepts(tuple(self.column(key)[number] for key in keys)))
        return (met | set_of(lone)) & ~set_of(named) | set_of(accepted)

    def _index_texts(self, key: str) -> dict[str, list[int]]:
        index = defaultdict(list)
        for number, value in enumerate(self.column(key)):
            index[as_text(value).lower()].append(number)
        return index

    def _build(self, keys: tuple[str, ...], values: Values) -> Any:
        return expressions.class_ad(tuple(zip(keys, values, strict=True)), self.now)

    def _find_short_cut(self, text: str, direct: tuple[str, ...]) -> tuple[str, str, frozenset[str]]:
        """A size that is named once, in an inequality; and a name that is only compared with literal strings."""
        size, name, literals = "", "", frozenset[str]()
        for key in sorted(direct, key=lambda key: len(self.distinct(key))):
            if len(self.distinct(key)) > FEW:
                times, operand = [known.key for known in references(text)].count(key), _SCOPED + key
                compared = re.findall(_EQUALITY.format(operand), text, re.IGNORECASE)
                if times == 1 and re.search(_INEQUALITY.format(operand), text, re.IGNORECASE):
                    size = key
                elif times == len(compared):
                    name, literals = key, frozenset(as_text(literal).lower() for literal in compared)
        return size, name, literals

    def _sort(self, keys: tuple[str, ...], size: str, name: str) -> list[_AlikeSlots]:
        columns = {key: self.column(key) for key in keys}
        if name:
            columns[name] = [ANY_OTHER_NAME if as_text(value) else value for value in columns[name]]
        sizes = self.column(size or "none")
        numbers = {value: as_number(value) for value in set(sizes)}
        unordered = [value if numbers[value] is None else "" for value in sizes]
        groups: dict[Values, list[int]] = defaultdict(list)
        for number, values in enumerate(zip(*columns.values(), unordered, strict=True)):
            groups[values].append(number)
        for group in groups.values() if size else ():
            group.sort(key=lambda number: numbers[sizes[number]] or 0)
        return [
            _AlikeSlots(values[:-1], group, [sizes[number] for number in group]) for values, group in groups.items()
        ]

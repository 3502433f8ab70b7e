"""Which slots meet a condition. Sets of slots are the bits of an integer.

A condition is evaluated once for each distinct value of what it reads, and by bisection where that is a size.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from condor_triage.queue import expressions
from condor_triage.queue.ads import Ad, as_number, as_text, is_literal
from condor_triage.queue.expressions import STRING, bare, conditions, references

FEW = 8
"""With more distinct values of an attribute than this, it pays to look for a short cut."""
MAX_POLICIES = 50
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


class Reads(NamedTuple):
    """The attributes on which a condition depends, however indirectly."""

    job: tuple[str, ...]
    slot: tuple[str, ...]
    direct: tuple[str, ...]
    """Those of the slot that only the condition itself names."""


@dataclass
class _Alike:
    """Slots that a condition cannot tell apart, but for one size, by which they are sorted."""

    values: Values
    members: list[int]
    sizes: list[str | None]
    heads: dict[int, int] = field(default_factory=dict)

    def first(self, count: int) -> int:
        if count not in self.heads:
            self.heads[count] = set_of(self.members[:count])
        return self.heads[count]


def set_of(numbers: Iterable[int]) -> int:
    numbers = list(numbers)
    bits = bytearray(max(numbers, default=0) // 8 + 1)
    for number in numbers:
        bits[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(bits, "little")


def members(slots: int) -> Iterator[int]:
    return (found.start() for found in re.finditer("1", f"{slots:b}"[::-1]))


class Slots:
    def __init__(self, ads: list[Ad], now: int, changes: list[Ad] | None = None) -> None:
        """`changes` holds, for each ad, the attributes to take in place of its own."""
        self.ads, self.now, self._changes = ads, now, changes or []
        self._changed = {key for change in self._changes for key in change}
        self.all = (1 << len(ads)) - 1
        # Caches that live as long as this table does.
        self.column, self.distinct, self._named_by = cache(self._column), cache(self._distinct), cache(self._names)
        self.having, self.values_among = cache(self._having), cache(self._values_among)
        self._judge, self._alike, self._ad = cache(self._judge_once), cache(self._sort), cache(self._build)
        self._short_cut = cache(self._find_short_cut)

    def _column(self, key: str) -> list[str | None]:
        if key in self._changed:
            return [change.get(key) or ad.get(key) for ad, change in zip(self.ads, self._changes, strict=True)]
        return [ad.get(key) for ad in self.ads]

    def _distinct(self, key: str) -> frozenset[str | None]:
        return frozenset(self.column(key))

    def has(self, key: str) -> bool:
        return len(values := self.distinct(key)) > (None in values)

    def _having(self, key: str, value: str | None) -> int:
        return set_of(number for number, own in enumerate(self.column(key)) if own == value)

    def _values_among(self, key: str, slots: int) -> tuple[str, ...]:
        """Distinct and sorted, numbers by size."""
        values = self.distinct(key) if slots == self.all else set(map(self.column(key).__getitem__, members(slots)))
        return tuple(sorted(filter(None, values), key=lambda value: (as_number(value) or 0, value)))

    def _names(self, key: str) -> frozenset[expressions.Reference]:
        return frozenset(name for value in self.distinct(key) if value for name in references(value))

    @cached_property
    def own_conditions(self) -> list[Condition]:
        """The slots' Requirements, with START and the like taken apart."""
        found: dict[tuple[str, bool], int] = defaultdict(int)

        def expand(text: str, slots: int, path: tuple[str, ...]) -> None:
            name = bare(text)
            if name and name.scope != "target" and name.key not in path and len(path) < FEW:
                policies = [value for value in self.distinct(name.key) if value and not is_literal(value)]
                for policy in sorted(policies) if len(policies) <= MAX_POLICIES else ():
                    if theirs := slots & self.having(name.key, policy):
                        slots ^= theirs
                        for part in conditions(policy):
                            expand(part, theirs, (*path, name.key))
            if slots:
                found[text, "withinresourcelimits" in path] |= slots

        expand("MY.Requirements", self.all, ())
        return [Condition(text, False, slots, is_size) for (text, is_size), slots in found.items()]

    def reads(self, condition: Condition, job: Ad) -> Reads:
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
        return Reads(tuple(of_job), tuple(of_slot), tuple(key for key, direct in of_slot.items() if direct))

    def meeting(self, condition: Condition, job: Ad) -> int:
        """Slots that do not have the condition meet it. Raises Unparsable for a job's, but not for a slot's."""
        reads = self.reads(condition, job)
        met = self._judge(condition.text, condition.of_job, reads, tuple(map(job.get, reads.job)))
        return self.all & (met | ~condition.applies)

    def _judge_once(self, text: str, of_job: bool, reads: Reads, job_values: Values) -> int:
        try:
            tree = expressions.parsed(text, self.now)
        except expressions.Unparsable:
            if of_job:
                raise
            return 0
        job = self._ad(reads.job, job_values)
        size, name, literals = self._short_cut(text, reads.direct)
        keys = (*(key for key in reads.slot if key != size), size or "none")

        def accepts(values: Values) -> bool:
            slot = self._ad(keys, values)
            return expressions.is_true(tree, job, slot) if of_job else expressions.is_true(tree, slot, job)

        met, lone = 0, []
        for alike in self._alike(keys[:-1], size, name, literals):
            count = len(alike.members)
            low = accepts((*alike.values, alike.sizes[0]))
            switch = count
            if alike.sizes[0] != alike.sizes[-1] and accepts((*alike.values, alike.sizes[-1])) != low:
                switch = bisect_left(alike.sizes, True, key=lambda value: accepts((*alike.values, value)) != low)
            if count <= FEW:
                lone += alike.members[:switch] if low else alike.members[switch:]
            else:
                met |= alike.first(switch) if low else alike.first(count) ^ alike.first(switch)
        return met | set_of(lone)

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

    def _sort(self, keys: tuple[str, ...], size: str, name: str, literals: frozenset[str]) -> list[_Alike]:
        columns = {key: self.column(key) for key in keys}
        if name:
            others = {value for value in self.distinct(name) if (own := as_text(value)) and own.lower() not in literals}
            stand_in = min(filter(None, others), default=None)
            columns[name] = [stand_in if value in others else value for value in columns[name]]
        sizes = self.column(size or "none")
        numbers = {value: as_number(value) for value in set(sizes)}
        unordered = [value if numbers[value] is None else "" for value in sizes]
        groups: dict[Values, list[int]] = defaultdict(list)
        for number, values in enumerate(zip(*columns.values(), unordered, strict=True)):
            groups[values].append(number)
        for group in groups.values() if size else ():
            group.sort(key=lambda number: numbers[sizes[number]] or 0)
        return [_Alike(values[:-1], group, [sizes[number] for number in group]) for values, group in groups.items()]

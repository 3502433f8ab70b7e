"""Lists of names, as people type them and as they are shown."""

import itertools
import re
from collections.abc import Iterable

from condor_triage.errors import UserError

MAX_NAMES = 5000
_ITEM = re.compile(r"(?:\[[^]]*]|\{[^}]*}|[^\s,;])+")
_GROUP = re.compile(r"(\[\d{1,9}(?:-\d{1,9})?(?:, *\d{1,9}(?:-\d{1,9})?)*]|\{[^}]*})")
_RANGE = re.compile(r"(\d{1,9})(?:-|\.\.)(\d{1,9})")


def listed(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")


def names_in(text: str) -> list[str]:
    """Of `a, b c`, `ep[01-12,15]` or `ep{1..4}`."""
    names: list[str] = []
    for item in _ITEM.findall(text):
        parts = _GROUP.split(item.strip("'\""))
        choices = [_choices(part) if number % 2 else [part] for number, part in enumerate(parts)]
        names += itertools.islice(map("".join, itertools.product(*choices)), MAX_NAMES + 1)
        if len(names) > MAX_NAMES:
            raise UserError(f"{item[:80]!r} makes over {MAX_NAMES:,} names: use a pattern such as 'ep*'")
    return list(filter(None, names))


def host_in(name: str) -> str:
    """Of `slot1@ep7.example.org.` or `cm.example.org:9618`."""
    return re.sub(r"^([^:]*):\d+$", r"\1", name.rpartition("@")[2]).rstrip(".")


def _choices(group: str) -> list[str]:
    choices = []
    for choice in map(str.strip, group[1:-1].split(",")):
        if bounds := _RANGE.fullmatch(choice):
            first, last = sorted(map(int, bounds.groups()))
            choices += [f"{number:0{len(bounds[1])}}" for number in range(first, last + 1)[: MAX_NAMES + 1]]
        else:
            choices.append(choice)
    # The shell's `ep[12]` is ep1 and ep2.
    return [group] if group[0] == "[" and group[1:-1].isdecimal() else choices

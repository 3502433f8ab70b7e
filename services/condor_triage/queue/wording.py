"""Words that several answers share."""

from collections.abc import Iterable

from condor_triage.diagnosis.evidence import plural
from condor_triage.queue.ads import spelled

NOUNS = {"cpus": "cores", "memory": "memory", "disk": "disk", "gpus": "GPUs"}
_UNITS = ("KB", "MB", "GB", "TB")
MAX_QUOTED = 160


def size(resource: str, value: float) -> str:
    """In HTCondor's own units, which are powers of 1024."""
    if resource not in ("memory", "disk"):
        return plural(value, {"cpus": "core", "gpus": "GPU"}.get(resource, spelled(resource)), noun(resource))
    unit = 1 if resource == "memory" else 0
    while value >= 1024 and unit < len(_UNITS) - 1:
        value, unit = value / 1024, unit + 1
    return f"{value:,.1f}".removesuffix(".0") + f" {_UNITS[unit]}"


def quantity(resource: str, value: float) -> str:
    return size(resource, value) + (f" of {resource}" if resource in ("memory", "disk") else "")


def noun(resource: str) -> str:
    return NOUNS.get(resource, spelled(resource))


def listed(names: Iterable[str], limit: int = 3) -> str:
    names = list(names)
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def short(words: str, limit: int = MAX_QUOTED) -> str:
    return words if len(words) <= limit else f"{words[: limit - 3]}..."


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")

"""The nearest thing to what a job asks for that some slots would meet. Each edit is tried before it is offered."""

import difflib
import re
from collections.abc import Iterator

from condor_triage.queue.ads import Ad, as_number, as_text, spelled
from condor_triage.queue.expressions import STRING, Unparsable, conditions, references
from condor_triage.queue.match import Match, TestedCondition
from condor_triage.queue.pool import Pool

Edit = dict[str, str]
"""New values of a job's attributes."""
GPU_MINIMA = {
    "gpusmincapability": "Capability",
    "gpusminmemory": "GlobalMemoryMb",
    "gpusminruntime": "MaxSupportedVersion",
}
MAX_COMPARED = 500
DISK_MARGIN = 0.95
"""Free disk changes all the time."""
COMPARISON = re.compile(
    rf"(?:(?i:target|my)\.)?(?P<name>[A-Za-z_]\w*)\s*(?P<sign>[<>]=?|==|=\?=|is)\s*(?P<value>-?[\d.]+(?:E[-+]\d+)?|{STRING})"
)


def resource_of(test: TestedCondition) -> str:
    """Such as `memory`, if the test compares it with the job's request."""
    return next((key for key in test.reads.slot if f"request{key}" in test.reads.job), "")


def is_about_gpus(test: TestedCondition) -> bool:
    return "requiregpus" in test.reads.job


def unknown_names(test: TestedCondition, match: Match) -> list[str]:
    """Names in a job's condition that neither it nor any slot defines, as they were written."""
    named = (name.key for name in references(test.condition.text) if name.scope != "my")
    unknown = [key for key in dict.fromkeys(named) if key not in match.job and not match.pool.slots.has(key)]
    return [written(key, test.condition.text) for key in unknown]


def written(key: str, expression: str) -> str:
    found = re.search(rf"\b{key}\b", expression, re.IGNORECASE)
    return found[0] if found else spelled(key)


def likely_meant(name: str, pool: Pool) -> str:
    close = difflib.get_close_matches(name.lower(), pool.attribute_names, 1, cutoff=0.86)
    return spelled(close[0]) if close else ""


def gpu_values(pool: Pool, slots: int, name: str) -> list[str]:
    """A property's distinct values among the GPUs of these slots, the greatest last."""
    values = (value for value, theirs in pool.gpu_properties.get(name.lower(), {}).items() if theirs & slots)
    return sorted(values, key=lambda value: (as_number(value) or 0, value))


def nearest(match: Match, blocking: list[TestedCondition], slots: int) -> tuple[Edit, int]:
    """The edits that get past these tests on some of these slots, and the slots that would then do."""
    edits: Edit = {}
    for test in blocking:
        job = match.job | edits
        if slots & match.pool.emptied.meeting(test.condition, job):
            slots &= match.pool.emptied.meeting(test.condition, job)
            continue
        for edit in _candidates(test, match, job, slots):
            if met := slots & _meeting(test, match.pool, job, edit):
                edits, slots = edits | edit, met
                break
        else:
            return {}, 0
    return edits, Match(match.job | edits, match.pool).willing


def _meeting(test: TestedCondition, pool: Pool, job: Ad, edit: Edit) -> int:
    try:
        if "requirements" not in edit:
            return pool.emptied.meeting(test.condition, job | edit)
        met = pool.lasting
        for part in set(conditions(edit["requirements"])).difference(conditions(job["requirements"])):
            met &= pool.emptied.meeting(test.condition._replace(text=part), job)
        return met
    except Unparsable:
        return 0


def _candidates(test: TestedCondition, match: Match, job: Ad, slots: int) -> Iterator[Edit]:
    pool, text = match.pool, test.condition.text
    if is_about_gpus(test):
        yield from _lesser_gpus(job, pool, slots)
    if resource := resource_of(test):
        largest = pool.emptied.largest(resource, slots)
        yield {f"request{resource}": str(int(largest * DISK_MARGIN) if resource == "disk" else int(largest))}
        return
    compared = COMPARISON.fullmatch(text)
    if not test.condition.of_job:
        if compared and compared["name"].lower() in job and compared["sign"] in ("<=", ">="):
            yield {compared["name"].lower(): compared["value"]}
        return
    parts = conditions(job["requirements"])
    if text not in parts:
        return
    for replacement in (*_reworded(test, match, slots), "true"):
        kept = [f"({replacement if part == text else part})" for part in parts if part != text or replacement != "true"]
        # Without these, a job would start where its files or its container cannot be had.
        if replacement != "true" or not re.search(
            "FileSystemDomain|Docker|Singularity|Container|HasFileTr", text, re.I
        ):
            yield {"requirements": " && ".join(kept) or "true"}


def _reworded(test: TestedCondition, match: Match, slots: int) -> Iterator[str]:
    text = test.condition.text
    for name in unknown_names(test, match):
        if meant := likely_meant(name, match.pool):
            yield re.sub(rf"\b{name}\b", meant, text)
    if compared := COMPARISON.fullmatch(text):
        values = match.pool.emptied.values_among(compared["name"].lower(), slots)
        if value := _closest(compared["value"], values):
            yield f"TARGET.{compared['name']} {_or_equal(compared['sign'])} {value}"


def _or_equal(sign: str) -> str:
    return {"<": "<=", ">": ">="}.get(sign, sign)


def _closest(wanted: str, values: tuple[str, ...] | list[str]) -> str:
    if (number := as_number(wanted)) is not None:
        numbers = {value: own for value in values if (own := as_number(value)) is not None}
        return min(numbers, key=lambda value: abs(numbers[value] - number), default="")
    strings = [value for value in values[:MAX_COMPARED] if as_text(value)]
    return next(iter(difflib.get_close_matches(wanted, strings, 1, cutoff=0)), "")


def _lesser_gpus(job: Ad, pool: Pool, slots: int) -> Iterator[Edit]:
    edits: Edit = {}
    for key, name in GPU_MINIMA.items():
        best = gpu_values(pool, slots, name)[-1:] if key in job else []
        if best and (as_number(best[0]) or 0) < (as_number(job[key]) or 0):
            edits[key] = best[0]
    if edits:
        yield edits
    parts = []
    for part in conditions(job.get("requiregpus", "true")):
        compared = COMPARISON.fullmatch(part)
        values = gpu_values(pool, slots, compared["name"]) if compared else []
        if compared and values and not _some_meet(compared, values):
            part = f"{compared['name']} {_or_equal(compared['sign'])} {_closest(compared['value'], values)}"
        parts.append(f"({part})")
    yield edits | {"requiregpus": " && ".join(parts)}


def _some_meet(compared: re.Match[str], values: list[str]) -> bool:
    wanted, best = as_number(compared["value"]), as_number(values[-1])
    return compared["value"] in values or (">" in compared["sign"] and (best or 0) > (wanted or 0))

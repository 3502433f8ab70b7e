"""Whole ads as unevaluated text, read from `-long`, `-json` and history files. Needs no HTCondor."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TextIO

from condor_triage.ads import formats

Ad = dict[str, str]
"""Expressions in ClassAd syntax, by their names in lower case."""
OnDamage = Callable[[str], object]

MAX_REMEMBERED = 200_000
SPELLINGS: dict[str, str] = {}
"""How each name was first written."""
_PRIVATE = re.compile(r"(?:orig_?)?(?:args|arguments|env|environment)|.*(?:claimids?|password|secret\w*)|transferkey")
_BETWEEN_ADS = re.compile(r"\n(?=[\n \t*])(?:[ \t]*+|\*\*\* [^\n]*+)\n")
_REMARK = re.compile(r"\s*+(?:$|--|\*\*\*|#|(?:\[[^]]*+\]|\S*)[$#>%] )")
_LITERAL_BACKSLASH = re.compile(r'\\(?!"(?!$))')
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{0,20})?(?:[eE][-+]?\d{1,2})?", re.ASCII)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\0": ""})
_DROPPED, _BROKEN = "", " "


class _Lines(dict[str, tuple[str, str]]):
    """Most lines recur in many ads, which then share their strings."""

    def __missing__(self, line: str) -> tuple[str, str]:
        if len(self) > MAX_REMEMBERED:
            self.clear()
        name, _, value = line.partition("=")
        key, value = _key(name), value.strip()
        if key == _BROKEN or not value:
            key = _DROPPED if _REMARK.match(line) else _BROKEN
        elif "\\" in value:
            value = _LITERAL_BACKSLASH.sub(r"\\\\", value)
        pair = self[line] = (key, value if key else "")
        return pair


@lru_cache(10_000)
def _key(name: str) -> str:
    name = name.strip()
    if not (name.isascii() and name.isidentifier()):
        return _BROKEN
    key = name.lower()
    SPELLINGS.setdefault(key, name)
    return _DROPPED if is_private(key) else key


def is_private(key: str) -> bool:
    return bool(_PRIVATE.fullmatch(key))


def read_ads(stream: TextIO, on_damage: OnDamage) -> Iterator[Ad]:
    """Leaves out arguments, environments and claim ids."""
    head = stream.read(formats.CHUNK)
    try:
        if formats.JSON_START.search(head):
            yield from map(_from_json, formats.json_objects(head, stream, on_damage))
        else:
            yield from parse_long(_blocks(head, stream), on_damage)
    except formats.Damaged as damage:
        on_damage(str(damage))


def _blocks(text: str, stream: TextIO) -> Iterator[str]:
    while more := stream.read(formats.CHUNK):
        *whole, text = _BETWEEN_ADS.split(text)
        yield from whole
        if len(text) > formats.MAX_AD_CHARS:
            raise formats.Damaged(f"an ad is over the limit of {formats.MAX_AD_CHARS:,} characters")
        text += more
    yield from _BETWEEN_ADS.split(text)


def parse_long(blocks: Iterable[str], on_damage: OnDamage = lambda _: None) -> Iterator[Ad]:
    parse = _Lines().__getitem__
    for block in blocks:
        lines = block.split("\n")
        whole = dict(map(parse, lines))
        for ad in [whole] if len(lines) < 1.5 * len(whole) else _run_together(map(parse, lines)):
            ad.pop(_DROPPED, None)
            broken = ad.pop(_BROKEN, None) is not None
            if broken and ad:
                on_damage(f"the ad of {name_of(ad)} has a line that is no attribute, and may lack one")
            if ad:
                yield ad


def _run_together(pairs: Iterable[tuple[str, str]]) -> list[Ad]:
    """Pasting can lose the blank lines between ads."""
    ads: list[Ad] = [{}]
    for key, value in pairs:
        if key.strip() and key in ads[-1]:
            ads.append({})
        ads[-1][key] = value
    return ads


def _from_json(values: dict[str, object]) -> Ad:
    return {key: _expression(value) for name, value in values.items() if (key := _key(name)).strip()}


def _expression(value: object, depth: int = 0) -> str:
    if isinstance(value, str):
        return _from_json_string(value)
    if isinstance(value, int | float):
        return str(value).lower()
    if isinstance(value, list) and depth < 20:
        return "{ " + ",".join(_expression(item, depth + 1) for item in value) + " }"
    if isinstance(value, dict) and depth < 20:
        return "[ " + "; ".join(f"{name} = {_expression(item, depth + 1)}" for name, item in value.items()) + " ]"
    return "undefined"


@lru_cache(10_000)
def _from_json_string(value: str) -> str:
    return value[6:-2] if value.startswith("/Expr(") and value.endswith(")/") else quote(value)


def long_text(ads: Iterable[Ad]) -> str:
    """As `-long` prints them."""
    lines = (f"{spelled(key)} = {value}\n" if key else "\n" for ad in ads for key, value in (*ad.items(), ("", "")))
    return "".join(lines).replace("\\\\", "\\")


def spelled(key: str) -> str:
    return SPELLINGS.get(key, key)


def quote(value: str) -> str:
    return f'"{value.encode(errors="replace").decode().translate(_ESCAPES)}"'


@lru_cache(50_000)
def as_number(expression: str | None) -> float | None:
    return float(expression) if expression and _NUMBER.fullmatch(expression) else None


@lru_cache(10_000)
def as_text(expression: str | None) -> str:
    """Empty unless it is a string."""
    found = _STRING.fullmatch(expression or "")
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], found[1]) if found else ""


def is_literal(expression: str) -> bool:
    simple = expression.lower() in ("true", "false", "undefined") or as_number(expression) is not None
    return simple or bool(_STRING.fullmatch(expression))


def whole(ad: Ad, key: str, default: int = 0) -> int:
    value = as_number(ad.get(key))
    return default if value is None else int(value)


def text(ad: Ad, key: str) -> str:
    return as_text(ad.get(key))


def flag(ad: Ad, key: str) -> bool:
    return ad.get(key, "").lower() == "true"


def time_of(ad: Ad, *keys: str) -> int:
    """The first of these that is a plausible time, or 0."""
    return next((time for key in keys if 0 < (time := whole(ad, key)) < 2**32), 0)


def job_id(job: Ad) -> str:
    return f"{whole(job, 'clusterid')}.{whole(job, 'procid')}"


def name_of(ad: Ad) -> str:
    return f"job {job_id(ad)}" if "clusterid" in ad else text(ad, "name")[:100] or "something without a name"
